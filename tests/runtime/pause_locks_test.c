/* A fiber of a paused runtime that only waits for a lock, a signal or room holds up nobody. */
#include "support/pausing.h"
#include "sync/contention.h"

struct locks {
    const struct lock_kind *kind;
    twill_mutex mutex;
    twill_sem sem;
    twill_rwlock rwlock;
    twill_cond cond;
    int served;
};

struct lock_kind {
    const char *name;
    int (*take)(struct locks *locks, twill_time deadline);
    void (*give)(struct locks *locks);
};

static int take_mutex(struct locks *locks, twill_time deadline)
{
    return twill_mutex_lock_until(&locks->mutex, deadline);
}

static void give_mutex(struct locks *locks)
{
    twill_mutex_unlock(&locks->mutex);
}

static int take_permit(struct locks *locks, twill_time deadline)
{
    return twill_sem_acquire(&locks->sem, 1, deadline);
}

static void give_permit(struct locks *locks)
{
    twill_sem_release(&locks->sem, 1);
}

static int take_write_lock(struct locks *locks, twill_time deadline)
{
    return twill_rwlock_write_until(&locks->rwlock, deadline);
}

static void give_write_lock(struct locks *locks)
{
    twill_rwlock_write_unlock(&locks->rwlock);
}

static const struct lock_kind lock_kinds[] = {{"mutex", take_mutex, give_mutex},
                                              {"semaphore", take_permit, give_permit},
                                              {"write lock", take_write_lock, give_write_lock}};

/* Returns how many were served before it, or an error. */
static int take_and_give(void *arg)
{
    struct locks *locks = arg;
    const int error = locks->kind->take(locks, TWILL_FOREVER);
    if (error)
        return error;
    const int before = locks->served++;
    locks->kind->give(locks);
    return before;
}

/* Each scene starts with the lock taken, and has to leave it free. */
static void for_each_lock(void (*scene)(struct locks *, twill_runtime *, twill_runtime *))
{
    twill_runtime *paused = must_start_runtime(1);
    twill_runtime *other = must_start_runtime(1);
    for (size_t i = 0; i < COUNT_OF(lock_kinds); i++) {
        struct locks locks = {.kind = &lock_kinds[i]};
        test_set_detail(locks.kind->name);
        give_permit(&locks);
        CHECK_OK(locks.kind->take(&locks, TWILL_NOWAIT));
        scene(&locks, paused, other);
        CHECK_OK(locks.kind->take(&locks, TWILL_NOWAIT));
        CHECK_EQ(locks.kind->take(&locks, TWILL_NOWAIT), -ETIMEDOUT);
    }
    CHECK_OK(twill_runtime_free(paused));
    CHECK_OK(twill_runtime_free(other));
}

static void give_during_the_pause(struct locks *locks, twill_runtime *paused, twill_runtime *other)
{
    twill_fiber *first = spawn_waiter_on(paused, take_and_give, locks);
    twill_fiber *second = spawn_waiter_on(other, take_and_give, locks);
    CHECK_OK(twill_runtime_pause(paused, TWILL_FOREVER));
    locks->kind->give(locks);
    CHECK_EQ(must_join(second), 0);
    CHECK_EQ(fibers_waiting_in(paused), 1);
    CHECK_OK(twill_runtime_resume(paused));
    CHECK_EQ(must_join(first), 1);
}

static void a_lock_goes_past_a_paused_sleeper(void)
{
    for_each_lock(give_during_the_pause);
}

static void give_before_the_pause_to(twill_fiber *first, struct locks *locks, twill_runtime *paused,
                                     twill_runtime *other)
{
    struct plug plug;
    twill_fiber *second = spawn_waiter_on(other, take_and_give, locks);
    plug_insert(&plug, paused);
    locks->kind->give(locks);
    CHECK_OK(twill_runtime_pause(paused, TWILL_FOREVER));
    CHECK_EQ(must_join(second), 0);
    CHECK_OK(twill_runtime_resume(paused));
    plug_remove(&plug);
    CHECK_EQ(must_join(first), 1);
}

static void wake_before_the_pause(struct locks *locks, twill_runtime *paused, twill_runtime *other)
{
    give_before_the_pause_to(spawn_waiter_on(paused, take_and_give, locks), locks, paused, other);
}

static void a_wake_up_from_before_the_pause_is_passed_on(void)
{
    for_each_lock(wake_before_the_pause);
}

static void hand_over_before_the_pause(struct locks *locks, twill_runtime *paused,
                                       twill_runtime *other)
{
    struct plug plug;
    twill_fiber *first = spawn_waiter_on(paused, take_and_give, locks);
    plug_insert(&plug, paused);
    locks->kind->give(locks);
    CHECK_OK(locks->kind->take(locks, TWILL_NOWAIT));
    CHECK_OK(twill_sleep(2 * STARVING_AFTER));
    plug_remove(&plug);
    YIELD_UNTIL(fibers_waiting_in(paused) == 1);
    give_before_the_pause_to(first, locks, paused, other);
}

static void a_lock_that_was_handed_over_before_the_pause_is_passed_on(void)
{
    for_each_lock(hand_over_before_the_pause);
}

static void cancel_around_the_pause(struct locks *locks, twill_runtime *paused,
                                    twill_runtime *other)
{
    struct plug plug;
    twill_fiber *early = spawn_waiter_on(paused, take_and_give, locks);
    twill_fiber *late = spawn_waiter_on(paused, take_and_give, locks);
    twill_fiber *outsider = spawn_waiter_on(other, take_and_give, locks);
    plug_insert(&plug, paused);
    twill_cancel(early);
    CHECK_OK(twill_runtime_pause(paused, TWILL_FOREVER));
    twill_interrupt(late);
    CHECK_OK(twill_runtime_resume(paused));
    plug_remove(&plug);
    CHECK_EQ(must_join(early), -ECANCELED);
    CHECK_EQ(must_join(late), -EINTR);
    locks->kind->give(locks);
    CHECK_EQ(must_join(outsider), 0);
}

static void a_pause_loses_no_cancellation_or_interrupt(void)
{
    for_each_lock(cancel_around_the_pause);
}

static void queue_up_and_pause(struct locks *locks, twill_runtime *paused, twill_runtime *other)
{
    (void)other;
    twill_fiber *fibers[21];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = spawn_waiter_on(paused, take_and_give, locks);
    for (int round = 0; round < 3; round++) {
        CHECK_OK(twill_runtime_pause(paused, TWILL_FOREVER));
        CHECK_OK(twill_runtime_resume(paused));
        YIELD_UNTIL(fibers_waiting_in(paused) == COUNT_OF(fibers));
    }
    locks->kind->give(locks);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_EQ(must_join(fibers[i]), i);
}

static void waiters_keep_their_order_through_pauses(void)
{
    for_each_lock(queue_up_and_pause);
}

static int write_once(void *rwlock)
{
    twill_rwlock_write(rwlock);
    twill_rwlock_write_unlock(rwlock);
    return 0;
}

static int read_once(void *rwlock)
{
    twill_rwlock_read(rwlock);
    twill_rwlock_read_unlock(rwlock);
    return 0;
}

static void a_paused_writer_holds_back_no_reader(void)
{
    twill_rwlock rwlock = {0};
    twill_runtime *paused = must_start_runtime(1);
    twill_rwlock_read(&rwlock);
    twill_fiber *writer = spawn_waiter_on(paused, write_once, &rwlock);
    twill_fiber *reader = spawn_until_blocked(read_once, &rwlock);
    CHECK_OK(twill_runtime_pause(paused, TWILL_FOREVER));
    CHECK_OK(must_join(reader));
    CHECK_OK(twill_rwlock_read_until(&rwlock, TWILL_NOWAIT));
    twill_rwlock_read_unlock(&rwlock);
    CHECK_OK(twill_runtime_resume(paused));
    twill_rwlock_read_unlock(&rwlock);
    CHECK_OK(must_join(writer));
    CHECK_OK(twill_runtime_free(paused));
}

static int await_one_signal(void *arg)
{
    struct locks *locks = arg;
    twill_mutex_lock(&locks->mutex);
    const int error = twill_cond_wait(&locks->cond, &locks->mutex, TWILL_FOREVER);
    twill_mutex_unlock(&locks->mutex);
    return error;
}

enum moment { DURING_THE_PAUSE, BEFORE_IT_RUNS, BEFORE_IT_HAS_THE_MUTEX };

static void check_signal_at(enum moment moment)
{
    struct locks locks = {0};
    struct plug plug;
    twill_runtime *paused = must_start_runtime(1);
    twill_fiber *first = spawn_waiter_on(paused, await_one_signal, &locks);
    twill_fiber *second = spawn_waiter_on(paused, await_one_signal, &locks);
    twill_fiber *outsider = spawn_until_blocked(await_one_signal, &locks);
    twill_mutex_lock(&locks.mutex);
    if (moment == BEFORE_IT_HAS_THE_MUTEX) {
        twill_cond_signal(&locks.cond);
        YIELD_UNTIL(fibers_waiting_in(paused) == 2);
    }
    plug_insert(&plug, paused);
    if (moment == BEFORE_IT_RUNS)
        twill_cond_signal(&locks.cond);
    CHECK_OK(twill_runtime_pause(paused, TWILL_FOREVER));
    if (moment == DURING_THE_PAUSE)
        twill_cond_signal(&locks.cond);
    twill_mutex_unlock(&locks.mutex);
    CHECK_OK(must_join(outsider));
    CHECK_OK(twill_runtime_resume(paused));
    plug_remove(&plug);
    CHECK_OK(must_join(first));
    YIELD_UNTIL(fibers_waiting_in(paused) == 1);
    twill_cancel(second);
    CHECK_EQ(must_join(second), -ECANCELED);
    CHECK_OK(twill_runtime_free(paused));
}

static void a_signal_for_a_paused_waiter_also_wakes_one_that_can_run(void)
{
    check_signal_at(DURING_THE_PAUSE);
    check_signal_at(BEFORE_IT_RUNS);
    check_signal_at(BEFORE_IT_HAS_THE_MUTEX);
}

static void a_signal_reaches_each_of_two_paused_runtimes(void)
{
    struct locks locks = {0};
    twill_runtime *runtimes[2];
    twill_fiber *waiters[2];
    for (size_t i = 0; i < 2; i++) {
        runtimes[i] = must_start_runtime(1);
        waiters[i] = spawn_waiter_on(runtimes[i], await_one_signal, &locks);
        CHECK_OK(twill_runtime_pause(runtimes[i], TWILL_FOREVER));
    }
    twill_cond_signal(&locks.cond);
    for (size_t i = 2; i-- > 0;) {
        CHECK_OK(twill_runtime_resume(runtimes[i]));
        CHECK_OK(must_join(waiters[i]));
        CHECK_OK(twill_runtime_free(runtimes[i]));
    }
}

static int spawn_into(void *scope)
{
    return twill_scope_spawn(scope, do_nothing, NULL, TWILL_FOREVER);
}

static void check_room_made(bool before_the_pause)
{
    struct plug plug;
    twill_waitgroup go = {0};
    twill_scope *scope;
    twill_runtime *paused = must_start_runtime(1);
    twill_waitgroup_add(&go, 1);
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.limit = 1)));
    CHECK_OK(twill_scope_spawn(scope, wait_for_group, &go, TWILL_FOREVER));
    twill_fiber *first = spawn_waiter_on(paused, spawn_into, scope);
    twill_fiber *second = spawn_until_blocked(spawn_into, scope);
    plug_insert(&plug, paused);
    if (!before_the_pause)
        CHECK_OK(twill_runtime_pause(paused, TWILL_FOREVER));
    twill_waitgroup_done(&go);
    let_others_block();
    CHECK_OK(twill_runtime_pause(paused, TWILL_FOREVER));
    CHECK_OK(must_join(second));
    /* The scope is gone by the time that the first has another try. */
    if (before_the_pause)
        CHECK_OK(twill_scope_close(scope));
    CHECK_OK(twill_runtime_resume(paused));
    plug_remove(&plug);
    CHECK_EQ(must_join(first), before_the_pause ? -ECANCELED : 0);
    if (!before_the_pause)
        CHECK_OK(twill_scope_close(scope));
    CHECK_OK(twill_runtime_free(paused));
}

static void room_in_a_scope_goes_past_a_paused_spawner(void)
{
    check_room_made(false);
    check_room_made(true);
}

static int take_and_give_until_cancelled(void *arg)
{
    struct locks *locks = arg;
    for (int error; (error = locks->kind->take(locks, twill_after(TWILL_MS))) != -ECANCELED;) {
        if (!error)
            locks->kind->give(locks);
    }
    return 0;
}

/* Those fibers never switch while they hold the lock, so no pause catches one with it. */
static void pause_amid_a_crowd(struct locks *locks, twill_runtime *paused, twill_runtime *other)
{
    twill_fiber *fibers[8];
    CHECK_OK(twill_runtime_resize(paused, 2));
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn_on(i % 4 ? paused : other, take_and_give_until_cancelled, locks);
    for (size_t round = test_scaled(40); round > 0; round--) {
        locks->kind->give(locks);
        CHECK_OK(twill_runtime_pause(paused, TWILL_FOREVER));
        CHECK_OK(locks->kind->take(locks, TWILL_FOREVER));
        CHECK_OK(twill_runtime_resume(paused));
        CHECK_OK(twill_sleep((int64_t)(round % 4) * 400 * TWILL_US));
    }
    locks->kind->give(locks);
    for (size_t i = 0; i < COUNT_OF(fibers); i++) {
        twill_cancel(fibers[i]);
        CHECK_OK(must_join(fibers[i]));
    }
}

static void a_busy_lock_can_be_had_during_any_pause(void)
{
    for_each_lock(pause_amid_a_crowd);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_signal_reaches_each_of_two_paused_runtimes),
        TEST(a_lock_goes_past_a_paused_sleeper),
        TEST(a_wake_up_from_before_the_pause_is_passed_on),
        TEST(a_lock_that_was_handed_over_before_the_pause_is_passed_on),
        TEST(a_pause_loses_no_cancellation_or_interrupt),
        TEST(waiters_keep_their_order_through_pauses),
        FIBER_TEST(a_paused_writer_holds_back_no_reader, 1),
        FIBER_TEST(a_signal_for_a_paused_waiter_also_wakes_one_that_can_run, 1),
        FIBER_TEST(room_in_a_scope_goes_past_a_paused_spawner, 1),
        TEST(a_busy_lock_can_be_had_during_any_pause),
    };
    return RUN_TESTS(tests);
}
