/* The C library's locks, held while fibers wait. No test has spare workers to rescue it. */
#include <fpu_control.h>
#include <sys/wait.h>
#include <threads.h>

#include "locking.h"

enum kind { PLAIN, RECURSIVE, CHECKED, ROBUST, C11, READERS_FIRST, WRITERS_FIRST, KINDS };

static const char *const kind_names[KINDS] = {"plain", "recursive",     "error-checking", "robust",
                                              "C11",   "readers first", "writers first"};

struct lock {
    enum kind kind;
    pthread_mutex_t mutex;
    mtx_t mtx;
    pthread_rwlock_t rwlock;
    /* Atomic, since ThreadSanitizer does not know C11's locks. */
    atomic_int writers;
    atomic_int readers;
    atomic_int turns;
    twill_sem go;
};

static bool is_rwlock(const struct lock *lock)
{
    return lock->kind >= READERS_FIRST;
}

static void lock_init(struct lock *lock, enum kind kind)
{
    test_set_detail(kind_names[kind]);
    *lock = (struct lock){.kind = kind};
    pthread_mutexattr_t attributes;
    CHECK_OK(pthread_mutexattr_init(&attributes));
    if (kind == RECURSIVE || kind == CHECKED)
        CHECK_OK(pthread_mutexattr_settype(
            &attributes, kind == RECURSIVE ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_ERRORCHECK));
    if (kind == ROBUST)
        CHECK_OK(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST));
    CHECK_OK(pthread_mutex_init(&lock->mutex, &attributes));
    CHECK_EQ(mtx_init(&lock->mtx, mtx_timed | mtx_recursive), thrd_success);
    pthread_rwlockattr_t preference;
    CHECK_OK(pthread_rwlockattr_init(&preference));
    if (kind == WRITERS_FIRST)
        CHECK_OK(pthread_rwlockattr_setkind_np(&preference,
                                               PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP));
    CHECK_OK(pthread_rwlock_init(&lock->rwlock, &preference));
}

static void lock_destroy(struct lock *lock)
{
    CHECK_OK(pthread_mutex_destroy(&lock->mutex));
    mtx_destroy(&lock->mtx);
    CHECK_OK(pthread_rwlock_destroy(&lock->rwlock));
}

static int error_of(int status)
{
    CHECK_NE(status, thrd_error);
    return status == thrd_success ? 0 : status == thrd_busy ? EBUSY : ETIMEDOUT;
}

static int take(struct lock *lock)
{
    if (lock->kind == C11)
        return error_of(mtx_lock(&lock->mtx));
    return is_rwlock(lock) ? pthread_rwlock_wrlock(&lock->rwlock)
                           : pthread_mutex_lock(&lock->mutex);
}

static int try_to_take(struct lock *lock)
{
    if (lock->kind == C11)
        return error_of(mtx_trylock(&lock->mtx));
    return is_rwlock(lock) ? pthread_rwlock_trywrlock(&lock->rwlock)
                           : pthread_mutex_trylock(&lock->mutex);
}

static int take_within(struct lock *lock, int64_t ns)
{
    const struct timespec when = time_after(CLOCK_REALTIME, ns);
    const int error = lock->kind == C11 ? error_of(mtx_timedlock(&lock->mtx, &when))
                      : is_rwlock(lock) ? pthread_rwlock_timedwrlock(&lock->rwlock, &when)
                                        : pthread_mutex_timedlock(&lock->mutex, &when);
    CHECK(error != ETIMEDOUT || has_passed(CLOCK_REALTIME, when));
    return error;
}

static int release(struct lock *lock)
{
    if (lock->kind == C11)
        return mtx_unlock(&lock->mtx) == thrd_success ? 0 : EPERM;
    return is_rwlock(lock) ? pthread_rwlock_unlock(&lock->rwlock)
                           : pthread_mutex_unlock(&lock->mutex);
}

static void enter(struct lock *lock)
{
    CHECK_EQ(lock->writers++, 0);
    CHECK_EQ(lock->readers, 0);
}

static void leave(struct lock *lock)
{
    CHECK_EQ(lock->writers--, 1);
    CHECK_OK(release(lock));
}

static void await_go(struct lock *lock)
{
    CHECK_OK(twill_sem_acquire(&lock->go, 1, TWILL_FOREVER));
}

/* These return how many had a turn before them. */
static int take_one_turn(void *arg)
{
    struct lock *const lock = arg;
    CHECK_OK(take(lock));
    enter(lock);
    const int turn = lock->turns++;
    leave(lock);
    return turn;
}

static int hold_until_go(void *arg)
{
    struct lock *const lock = arg;
    CHECK_OK(take(lock));
    enter(lock);
    const int turn = lock->turns++;
    const pid_t thread = gettid();
    await_go(lock);
    CHECK_EQ(gettid(), thread);
    leave(lock);
    return turn;
}

static int read_once(void *arg)
{
    struct lock *const lock = arg;
    CHECK_OK(pthread_rwlock_rdlock(&lock->rwlock));
    CHECK_EQ(lock->writers, 0);
    const int turn = lock->turns++;
    CHECK_OK(release(lock));
    return turn;
}

static int read_until_go(void *arg)
{
    struct lock *const lock = arg;
    CHECK_OK(pthread_rwlock_rdlock(&lock->rwlock));
    lock->readers++;
    const int turn = lock->turns++;
    await_go(lock);
    lock->readers--;
    CHECK_OK(release(lock));
    return turn;
}

static int hold_across_every_wait(void *arg)
{
    struct lock *const lock = arg;
    for (size_t way = 0; way < WAYS_TO_SWITCH * test_scaled(4); way++) {
        CHECK_OK(take(lock));
        enter(lock);
        switch_in_place(way);
        leave(lock);
        CHECK_OK(twill_yield());
    }
    return 0;
}

static void a_holder_keeps_its_thread_and_keeps_others_out(void)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct lock lock;
        lock_init(&lock, kind);
        twill_fiber *fibers[6];
        for (size_t i = 0; i < COUNT_OF(fibers); i++)
            fibers[i] = must_spawn(hold_across_every_wait, &lock);
        join_each(fibers, COUNT_OF(fibers));
        lock_destroy(&lock);
    }
}

static void tries_and_timed_forms_fail_while_the_holder_waits(void)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct lock lock;
        lock_init(&lock, kind);
        twill_fiber *const holder = must_spawn(hold_until_go, &lock);
        await_waiting_fibers(twill_runtime_self(), 1);
        errno = EDOM;
        CHECK_EQ(try_to_take(&lock), EBUSY);
        CHECK_EQ(take_within(&lock, 0), ETIMEDOUT);
        CHECK_EQ(take_within(&lock, 2 * TWILL_MS), ETIMEDOUT);
        const struct timespec when = time_after(CLOCK_MONOTONIC, TWILL_MS);
        if (is_rwlock(&lock)) {
            CHECK_EQ(pthread_rwlock_tryrdlock(&lock.rwlock), EBUSY);
            CHECK_EQ(pthread_rwlock_clockrdlock(&lock.rwlock, CLOCK_MONOTONIC, &when), ETIMEDOUT);
        } else if (kind != C11) {
            CHECK_EQ(pthread_mutex_timedlock(&lock.mutex, &(struct timespec){0, -1}), EINVAL);
            CHECK_EQ(pthread_mutex_clocklock(&lock.mutex, CLOCK_MONOTONIC, &when), ETIMEDOUT);
        }
        CHECK_EQ(errno, EDOM);
        twill_sem_release(&lock.go, 1);
        CHECK_OK(take_within(&lock, 3600 * TWILL_SEC));
        CHECK_OK(release(&lock));
        CHECK_OK(must_join(holder));
        lock_destroy(&lock);
    }
}

static void another_fiber_on_the_owners_thread_cannot_unlock(void)
{
    SKIP_IF(test_under_tsan(), "it reports the attempt");
    for (enum kind kind = RECURSIVE; kind <= C11; kind++) {
        struct lock lock;
        lock_init(&lock, kind);
        twill_fiber *const holder = spawn_until_blocked(hold_until_go, &lock);
        CHECK_EQ(release(&lock), EPERM);
        twill_sem_release(&lock.go, 1);
        CHECK_OK(must_join(holder));
        lock_destroy(&lock);
    }
}

static void the_holder_relocks_ahead_of_those_in_line(void)
{
    static const enum kind kinds[] = {RECURSIVE, C11, CHECKED, READERS_FIRST};
    for (size_t i = 0; i < (test_under_tsan() ? 2 : COUNT_OF(kinds)); i++) {
        struct lock lock;
        lock_init(&lock, kinds[i]);
        CHECK_OK(take(&lock));
        twill_fiber *const waiter = spawn_until_blocked(take_one_turn, &lock);
        const bool nests = i < 2;
        CHECK_EQ(take(&lock), nests ? 0 : EDEADLK);
        CHECK_BLOCKED(waiter);
        if (nests)
            CHECK_OK(release(&lock));
        CHECK_BLOCKED(waiter);
        CHECK_OK(release(&lock));
        CHECK_OK(must_join(waiter));
        lock_destroy(&lock);
    }
}

static void waiters_go_in_order_and_before_a_holder_that_comes_back(void)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct lock lock;
        lock_init(&lock, kind);
        CHECK_OK(take(&lock));
        twill_fiber *waiters[4];
        for (size_t i = 0; i < COUNT_OF(waiters); i++)
            waiters[i] = spawn_until_blocked(take_one_turn, &lock);
        /* A lock has no error with which to say so. */
        twill_cancel(waiters[1]);
        twill_interrupt(waiters[2]);
        CHECK_OK(release(&lock));
        CHECK_EQ(take_one_turn(&lock), COUNT_OF(waiters));
        for (size_t i = 0; i < COUNT_OF(waiters); i++)
            CHECK_EQ(must_join(waiters[i]), i);
        lock_destroy(&lock);
    }
}

static void a_loop_of_tries_lets_the_holder_run(void)
{
    struct lock lock;
    lock_init(&lock, PLAIN);
    twill_fiber *const holder = spawn_until_blocked(hold_until_go, &lock);
    twill_sem_release(&lock.go, 1);
    SPIN_UNTIL(try_to_take(&lock) == 0);
    CHECK_OK(release(&lock));
    CHECK_OK(must_join(holder));
    lock_destroy(&lock);
}

static int hold_own_lock_and_queue(void *shared)
{
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    CHECK_OK(pthread_mutex_lock(&own));
    const pid_t thread = gettid();
    CHECK_GE(take_one_turn(shared), 0);
    CHECK_EQ(gettid(), thread);
    CHECK_OK(pthread_mutex_unlock(&own));
    return pthread_mutex_destroy(&own);
}

static void thousands_hold_and_wait_with_no_more_threads(void)
{
    static twill_fiber *fibers[3000];
    const size_t count = test_scaled_fibers(test_scaled(COUNT_OF(fibers)));
    const int64_t threads = test_threads();
    struct lock lock;
    lock_init(&lock, RECURSIVE);
    CHECK_OK(take(&lock));
    for (size_t i = 0; i < count; i++)
        fibers[i] = must_spawn(hold_own_lock_and_queue, &lock);
    await_waiting_fibers(twill_runtime_self(), count);
    /* ThreadSanitizer starts one of its own at some time. */
    CHECK_LE(test_threads(), threads + test_under_tsan());
    CHECK_OK(release(&lock));
    join_each(fibers, count);
    CHECK_EQ(lock.turns, count);
    lock_destroy(&lock);
}

static void readers_pass_a_waiting_writer_by_default(void)
{
    struct lock lock;
    lock_init(&lock, READERS_FIRST);
    CHECK_OK(take(&lock));
    twill_fiber *const first = spawn_until_blocked(read_until_go, &lock);
    twill_fiber *const writer = spawn_until_blocked(take_one_turn, &lock);
    twill_fiber *const second = spawn_until_blocked(read_once, &lock);
    CHECK_OK(release(&lock));
    CHECK_LE(must_join(second), 1);
    CHECK_LE(read_once(&lock), 2);
    CHECK_BLOCKED(writer);
    twill_sem_release(&lock.go, 1);
    CHECK_EQ(must_join(writer), 3);
    CHECK_LE(must_join(first), 2);
    lock_destroy(&lock);
}

static void readers_queue_behind_a_writer_if_the_lock_prefers_it(void)
{
    struct lock lock;
    lock_init(&lock, WRITERS_FIRST);
    twill_fiber *const reader = spawn_until_blocked(read_until_go, &lock);
    CHECK_EQ(read_once(&lock), 1);
    twill_fiber *const writer = spawn_until_blocked(take_one_turn, &lock);
    CHECK_EQ(pthread_rwlock_tryrdlock(&lock.rwlock), EBUSY);
    twill_sem_release(&lock.go, 1);
    CHECK_EQ(read_once(&lock), 3);
    CHECK_EQ(must_join(writer), 2);
    CHECK_OK(must_join(reader));
    lock_destroy(&lock);
}

static int time_out_writing(void *lock)
{
    return take_within(lock, 20 * TWILL_MS);
}

static void a_writer_that_gives_up_lets_readers_in(void)
{
    struct lock lock;
    lock_init(&lock, WRITERS_FIRST);
    twill_fiber *const reader = spawn_until_blocked(read_until_go, &lock);
    twill_fiber *const writer = spawn_until_blocked(time_out_writing, &lock);
    CHECK_EQ(read_once(&lock), 1);
    CHECK_EQ(must_join(writer), ETIMEDOUT);
    twill_sem_release(&lock.go, 1);
    CHECK_OK(must_join(reader));
    lock_destroy(&lock);
}

static void a_reader_behind_a_thread_lets_earlier_readers_finish(void)
{
    struct lock lock;
    lock_init(&lock, WRITERS_FIRST);
    twill_fiber *const reader = spawn_until_blocked(read_until_go, &lock);
    struct test_thread writer;
    must_start_thread(&writer, take_one_turn, &lock);
    while (pthread_rwlock_tryrdlock(&lock.rwlock) == 0) {
        CHECK_OK(release(&lock));
        sched_yield();
    }
    twill_sem_release(&lock.go, 1);
    CHECK_EQ(read_once(&lock), 2);
    CHECK_EQ(must_join_thread(&writer), 1);
    CHECK_OK(must_join(reader));
    lock_destroy(&lock);
}

/* Takes the first of two locks, and then the second. */
static int nest(void *arg)
{
    struct lock *const locks = arg;
    CHECK_OK(take(&locks[0]));
    enter(&locks[0]);
    CHECK_GE(take_one_turn(&locks[1]), 1);
    leave(&locks[0]);
    return 0;
}

/* The locks are in one order, so threads would not deadlock. Nor may a fiber block the worker. */
static void a_fiber_waits_for_threads_that_wait_for_a_fiber(void)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct lock locks[3];
        struct test_thread threads[2];
        for (size_t i = 0; i < COUNT_OF(locks); i++)
            lock_init(&locks[i], kind);
        twill_fiber *const innermost = spawn_until_blocked(hold_until_go, &locks[2]);
        for (size_t i = COUNT_OF(threads); i-- > 0;) {
            must_start_thread(&threads[i], nest, &locks[i]);
            SPIN_UNTIL(locks[i].writers == 1);
        }
        locks[1].turns = 1;
        twill_sem_release(&locks[2].go, 1);
        CHECK_OK(take_one_turn(&locks[0]));
        CHECK_OK(must_join(innermost));
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            CHECK_OK(must_join_thread(&threads[i]));
        for (size_t i = 0; i < COUNT_OF(locks); i++)
            lock_destroy(&locks[i]);
    }
}

static int read_a_byte_on_worker_0(void *fd)
{
    CHECK_OK(twill_pin(0));
    return read(*(const int *)fd, &(char){0}, 1) == 1 ? 0 : -errno;
}

static int take_a_turn_on_worker_0(void *lock)
{
    CHECK_OK(twill_pin(0));
    return take_one_turn(lock);
}

static void the_holder_waits_for_a_call_on_the_thread_of_a_waiter(void)
{
    for (int worker = 0; worker < (int)twill_runtime_workers(twill_runtime_self()); worker++) {
        struct lock lock;
        int ends[2];
        lock_init(&lock, PLAIN);
        CHECK_OK(pipe(ends));
        CHECK_OK(twill_pin(worker));
        twill_unpin();
        CHECK_OK(take(&lock));
        twill_fiber *const fibers[] = {must_spawn(read_a_byte_on_worker_0, &ends[0]),
                                       must_spawn(take_a_turn_on_worker_0, &lock)};
        await_waiting_fibers(twill_runtime_self(), 2);
        CHECK_EQ(write(ends[1], "", 1), 1);
        CHECK_OK(must_join(fibers[0]));
        CHECK_OK(release(&lock));
        CHECK_OK(must_join(fibers[1]));
        CHECK_OK(close(ends[0]) | close(ends[1]));
        lock_destroy(&lock);
    }
}

static int give_go_and_keep_the_worker_awake(void *arg)
{
    struct lock *const lock = arg;
    CHECK_OK(twill_pin(0));
    await_waiting_fibers(twill_runtime_self(), 1);
    twill_sem_release(&lock->go, 1);
    YIELD_UNTIL(lock->turns > 0);
    return 0;
}

/* In the x87 control word, or in AArch64's. */
enum { ROUND_UPWARD = sizeof(fpu_control_t) == 2 ? 0x800 : 0x400000 };

/* Returns whether it was upward before. */
static bool flip_rounding(void)
{
    fpu_control_t before;
    _FPU_GETCW(before);
    const fpu_control_t after = before ^ ROUND_UPWARD;
    _FPU_SETCW(after);
    return before & ROUND_UPWARD;
}

/* A waker queues the fiber on its own worker, which has to send it home. */
static void a_holder_woken_elsewhere_comes_home_with_its_errno_and_modes(void)
{
    for (size_t round = test_scaled(50); round > 0; round--) {
        struct lock lock;
        lock_init(&lock, CHECKED);
        CHECK_OK(twill_pin(1));
        twill_unpin();
        CHECK_OK(take(&lock));
        CHECK_EQ(twill_pin(0), -EBUSY);
        const pid_t thread = gettid();
        twill_fiber *const waker = must_spawn(give_go_and_keep_the_worker_awake, &lock);
        CHECK(!flip_rounding());
        errno = EDOM;
        await_go(&lock);
        CHECK_EQ(errno, EDOM);
        CHECK(flip_rounding());
        CHECK_EQ(gettid(), thread);
        lock.turns++;
        CHECK_OK(release(&lock));
        CHECK_OK(must_join(waker));
        lock_destroy(&lock);
    }
}

static int spend_budget_until_told(void *arg)
{
    struct lock *const lock = arg;
    CHECK_OK(take(lock));
    enter(lock);
    for (twill_mutex other = {0}; lock->turns == 0; twill_mutex_unlock(&other))
        twill_mutex_lock(&other);
    leave(lock);
    return 0;
}

static void a_holder_that_is_preempted_keeps_others_out(void)
{
    struct lock lock;
    lock_init(&lock, RECURSIVE);
    twill_fiber *const holder = must_spawn(spend_budget_until_told, &lock);
    YIELD_UNTIL(lock.writers == 1);
    CHECK_EQ(try_to_take(&lock), EBUSY);
    lock.turns++;
    CHECK_EQ(take_one_turn(&lock), 1);
    CHECK_OK(must_join(holder));
    lock_destroy(&lock);
}

static void a_worker_that_is_to_retire_stays_for_a_holder(void)
{
    struct lock lock;
    lock_init(&lock, CHECKED);
    CHECK_OK(twill_pin(1));
    twill_unpin();
    CHECK_OK(take(&lock));
    CHECK_OK(twill_runtime_resize(twill_runtime_self(), 1));
    for (size_t way = 0; way < 10 * WAYS_TO_SWITCH; way++)
        switch_in_place(way);
    CHECK_OK(release(&lock));
    lock_destroy(&lock);
}

static int occupy_worker(void *lock)
{
    ((struct lock *)lock)->readers++;
    SPIN_UNTIL(((struct lock *)lock)->turns > 0);
    return 0;
}

static int hold_for_longer_than_a_spare_stays(void *arg)
{
    struct lock *const lock = arg;
    CHECK_OK(take(lock));
    lock->turns++;
    const twill_time end = twill_after(150 * TWILL_MS);
    for (size_t way = 0; twill_now() < end; way++) {
        switch_in_place(way);
        CHECK_OK(twill_sleep(2 * TWILL_MS));
    }
    return release(lock);
}

static void a_spare_that_is_dismissed_stays_for_a_holder(void)
{
    struct lock lock;
    lock_init(&lock, CHECKED);
    twill_runtime *const rt = must_start_runtime(2);
    for (int busy = 1; busy <= 2; busy++) {
        CHECK_OK(twill_post(rt, occupy_worker, &lock, TWILL_FOREVER));
        SPIN_UNTIL(lock.readers == busy);
    }
    CHECK_OK(twill_call(rt, hold_for_longer_than_a_spare_stays, &lock));
    CHECK_OK(twill_runtime_free(rt));
    lock_destroy(&lock);
}

static void waiters_in_a_paused_runtime_hold_up_nobody(void)
{
    struct lock lock;
    lock_init(&lock, PLAIN);
    twill_runtime *const other = must_start_runtime(1);
    CHECK_OK(take(&lock));
    let_others_block();
    twill_fiber *const waiter = must_spawn_on(other, take_one_turn, &lock);
    await_waiting_fibers(other, 1);
    CHECK_OK(twill_runtime_pause(other, TWILL_FOREVER));
    CHECK_OK(release(&lock));
    CHECK_EQ(take_one_turn(&lock), 0);
    CHECK_OK(twill_runtime_resume(other));
    CHECK_EQ(must_join(waiter), 1);
    CHECK_OK(twill_runtime_free(other));
    lock_destroy(&lock);
}

static int end_holding(void *lock)
{
    CHECK_OK(take(lock));
    await_go(lock);
    return 0;
}

static void a_fiber_that_ends_leaves_its_lock_to_the_thread(void)
{
    SKIP_IF(test_under_tsan(), "it reports the unlock");
    struct lock lock;
    lock_init(&lock, CHECKED);
    twill_fiber *const holder = spawn_until_blocked(end_holding, &lock);
    twill_sem_release(&lock.go, 1);
    CHECK_OK(must_join(holder));
    CHECK_OK(release(&lock));
    CHECK_OK(must_join(must_spawn(take_one_turn, &lock)));
    lock_destroy(&lock);
}

static int take_and_return(void *lock)
{
    return take(lock);
}

static void a_fiber_recovers_a_robust_mutex_from_a_thread_that_died(void)
{
    SKIP_IF(test_under_qemu() || test_under_tsan(), "the tool does not follow a robust list");
    struct lock lock;
    lock_init(&lock, ROBUST);
    struct test_thread thread;
    must_start_thread(&thread, take_and_return, &lock);
    CHECK_OK(must_join_thread(&thread));
    CHECK_EQ(take(&lock), EOWNERDEAD);
    twill_fiber *const waiter = spawn_until_blocked(take_one_turn, &lock);
    CHECK_OK(pthread_mutex_consistent(&lock.mutex));
    CHECK_OK(release(&lock));
    CHECK_OK(must_join(waiter));
    lock_destroy(&lock);
}

static void a_child_can_unlock_what_fibers_of_its_parent_wait_for(void)
{
    SKIP_IF(test_is_slowed(), "the tool allows no runtime after a fork");
    struct lock lock;
    lock_init(&lock, PLAIN);
    CHECK_OK(take(&lock));
    twill_fiber *const waiter = spawn_until_blocked(take_one_turn, &lock);
    const pid_t child = fork();
    if (child == 0)
        _exit(release(&lock) || twill_run(take_one_turn, &lock, TWILL_OPTIONS(.workers = 1)));
    int status = -1;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_OK(status);
    CHECK_OK(release(&lock));
    CHECK_OK(must_join(waiter));
    lock_destroy(&lock);
}

static struct {
    struct lock locks[KINDS];
    atomic_uint streams;
} mix;

static void dawdle(struct test_rng *rng)
{
    if (!test_rng_one_in(rng, 4))
        return;
    if (twill_runtime_self())
        switch_in_place(test_rng_below(rng, WAYS_TO_SWITCH));
    else
        sched_yield();
}

/* Nests only upwards, so there is no deadlock but one that twill has added. */
static void use_locks(struct test_rng *rng, unsigned lowest)
{
    const unsigned index = lowest + test_rng_below(rng, KINDS - lowest);
    struct lock *const lock = &mix.locks[index];
    const uint32_t way = test_rng_below(rng, 6);
    const bool reads = is_rwlock(lock) && way >= 3;
    const int error = reads      ? pthread_rwlock_rdlock(&lock->rwlock)
                      : way == 0 ? try_to_take(lock)
                      : way == 1 ? take_within(lock, test_rng_below(rng, 200) * TWILL_US)
                                 : take(lock);
    if (error) {
        CHECK(!reads && way < 2 && error == (way == 0 ? EBUSY : ETIMEDOUT));
        return;
    }
    if (reads)
        lock->readers++;
    else
        enter(lock);
    dawdle(rng);
    if (index + 1 < KINDS && test_rng_one_in(rng, 3))
        use_locks(rng, index + 1);
    CHECK_EQ(lock->writers, !reads);
    if (reads) {
        lock->readers--;
        CHECK_OK(release(lock));
    } else {
        leave(lock);
    }
}

static int use_locks_at_random(void *unused)
{
    (void)unused;
    struct test_rng rng = test_rng_new(mix.streams++);
    for (size_t round = test_scaled(300); round > 0; round--) {
        use_locks(&rng, 0);
        if (test_rng_one_in(&rng, 8))
            CHECK_OK(twill_yield());
    }
    return 0;
}

static int run_the_mix_as_a_job(void *unused)
{
    return twill_blocking(use_locks_at_random, unused);
}

static void fibers_and_threads_share_nested_locks_at_random(void)
{
    for (enum kind kind = 0; kind < KINDS; kind++)
        lock_init(&mix.locks[kind], kind);
    test_set_detail("");
    struct test_thread thread;
    twill_fiber *fibers[12];
    must_start_thread(&thread, use_locks_at_random, NULL);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(i ? use_locks_at_random : run_the_mix_as_a_job, NULL);
    join_each(fibers, COUNT_OF(fibers));
    CHECK_OK(must_join_thread(&thread));
    for (enum kind kind = 0; kind < KINDS; kind++)
        lock_destroy(&mix.locks[kind]);
}

int main(void)
{
    const struct test tests[] = {
        ON_1_2_AND_4(a_holder_keeps_its_thread_and_keeps_others_out),
        ON_1_2_AND_4(tries_and_timed_forms_fail_while_the_holder_waits),
        FIBER_TEST(another_fiber_on_the_owners_thread_cannot_unlock, 1),
        FIBER_TEST(the_holder_relocks_ahead_of_those_in_line, 1),
        FIBER_TEST(waiters_go_in_order_and_before_a_holder_that_comes_back, 1),
        FIBER_TEST(a_loop_of_tries_lets_the_holder_run, 1),
        ON_1_2_AND_4(thousands_hold_and_wait_with_no_more_threads),
        FIBER_TEST(readers_pass_a_waiting_writer_by_default, 1),
        FIBER_TEST(readers_queue_behind_a_writer_if_the_lock_prefers_it, 1),
        FIBER_TEST(a_writer_that_gives_up_lets_readers_in, 1),
        FIBER_TEST(a_reader_behind_a_thread_lets_earlier_readers_finish, 1),
        FIBER_TEST(a_fiber_waits_for_threads_that_wait_for_a_fiber, 1),
        ON_1_2_AND_4(the_holder_waits_for_a_call_on_the_thread_of_a_waiter),
        TEST_WITHOUT_SPARES(a_holder_woken_elsewhere_comes_home_with_its_errno_and_modes, 2),
        FIBER_TEST(a_holder_that_is_preempted_keeps_others_out, 1),
        TEST_WITHOUT_SPARES(a_worker_that_is_to_retire_stays_for_a_holder, 2),
        TEST(a_spare_that_is_dismissed_stays_for_a_holder),
        FIBER_TEST(waiters_in_a_paused_runtime_hold_up_nobody, 1),
        FIBER_TEST(a_fiber_that_ends_leaves_its_lock_to_the_thread, 1),
        FIBER_TEST(a_fiber_recovers_a_robust_mutex_from_a_thread_that_died, 1),
        FIBER_TEST(a_child_can_unlock_what_fibers_of_its_parent_wait_for, 1),
        ON_1_2_AND_4(fibers_and_threads_share_nested_locks_at_random),
    };
    return RUN_TESTS(tests);
}
