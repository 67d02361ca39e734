/* Correct code, in which plain data passes along every kind of order that twill gives. */
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "user.h"

enum { ROUNDS = 10 };

__attribute__((weak)) void __tsan_acquire(void *address);

struct shared {
    twill_mutex mutex;
    twill_cond cond;
    twill_rwlock rwlock;
    twill_sem sem;
    twill_once once;
    twill_waitgroup group;
    twill_chan *chan;
    twill_broadcast *broadcast;
    twill_runtime *runtime;
    int count;
};

static int count_one(void *arg)
{
    ((struct shared *)arg)->count++;
    return 0;
}

static int under_mutex(void *arg)
{
    struct shared *shared = arg;
    twill_mutex_lock(&shared->mutex);
    shared->count++;
    twill_cond_broadcast(&shared->cond);
    while (shared->count % 4 != 0)
        MUST(twill_cond_wait(&shared->cond, &shared->mutex, TWILL_FOREVER) == 0);
    twill_mutex_unlock(&shared->mutex);
    return 0;
}

static int under_rwlock(void *arg)
{
    struct shared *shared = arg;
    twill_rwlock_read(&shared->rwlock);
    MUST(twill_yield() == 0 && shared->count >= 0);
    twill_rwlock_read_unlock(&shared->rwlock);
    twill_rwlock_write(&shared->rwlock);
    shared->count++;
    twill_rwlock_write_unlock(&shared->rwlock);
    return 0;
}

static int under_sem(void *arg)
{
    struct shared *shared = arg;
    MUST(twill_sem_acquire(&shared->sem, 1, TWILL_FOREVER) == 0 && twill_yield() == 0);
    shared->count++;
    twill_sem_release(&shared->sem, 1);
    return 0;
}

static int after_once(void *arg)
{
    struct shared *shared = arg;
    MUST(twill_once_run(&shared->once, count_one, shared) == 0 && shared->count > 0);
    return 0;
}

static int while_pinned(void *arg)
{
    MUST(twill_pin(1) == 0);
    count_one(arg);
    MUST(twill_yield() == 0);
    count_one(arg);
    twill_unpin();
    return 0;
}

static int with_thread_locals(void *unused)
{
    static _Thread_local int uses;
    errno = ++uses;
    (void)unused;
    return 0;
}

static void jump_from_below(jmp_buf *target, int depth)
{
    char padding[200] = {0};
    MUST(twill_yield() == padding[depth]);
    if (depth == 0)
        longjmp(*target, 1);
    if (depth > 0)
        jump_from_below(target, depth - 1);
}

static int jump_across_waits(void *unused)
{
    jmp_buf target;
    if (setjmp(target) == 0)
        jump_from_below(&target, 5);
    char over_the_abandoned_frames[4000];
    memset(over_the_abandoned_frames, 1, sizeof over_the_abandoned_frames);
    (void)unused;
    return 0;
}

static int send_blocks(void *chan)
{
    for (int i = 0; i < ROUNDS; i++) {
        int *block = malloc(sizeof *block);
        MUST(block != NULL);
        *block = i;
        MUST(twill_chan_send(chan, (void *)&block, TWILL_FOREVER) == 0);
    }
    return 0;
}

static void *send_from_thread(void *chan)
{
    MUST(send_blocks(chan) == 0);
    return NULL;
}

static void use_channel(size_t capacity)
{
    twill_chan *chan;
    pthread_t thread;
    MUST(twill_chan_new(&chan, sizeof(int *), capacity) == 0);
    MUST(twill_spawn(NULL, send_blocks, chan) == 0);
    MUST(pthread_create(&thread, NULL, send_from_thread, chan) == 0);
    for (int i = 0; i < 2 * ROUNDS; i++) {
        int *block;
        twill_case receive = {.chan = chan, .op = TWILL_RECV, .item = (void *)&block};
        MUST((i % 2 ? twill_select(&receive, 1, TWILL_FOREVER)
                    : twill_chan_recv(chan, (void *)&block, TWILL_FOREVER)) == 0);
        MUST(*block < ROUNDS);
        free(block);
    }
    twill_chan_free(chan);
    MUST(pthread_join(thread, NULL) == 0);
}

static int count_and_close(void *arg)
{
    count_one(arg);
    return twill_chan_close(((struct shared *)arg)->chan);
}

static int count_and_be_done(void *arg)
{
    count_one(arg);
    twill_waitgroup_done(&((struct shared *)arg)->group);
    return 0;
}

static int count_once_signalled(void *arg)
{
    MUST(twill_sleep_until(TWILL_FOREVER) < 0);
    return count_one(arg);
}

static void hand_over_by_events(struct shared *shared)
{
    MUST(twill_chan_new(&shared->chan, 1, 1) == 0);
    MUST(twill_spawn_with(NULL, count_and_close, shared, TWILL_FIBER_OPTIONS(.name = "named")) ==
         0);
    MUST(twill_chan_recv(shared->chan, &(char){0}, TWILL_FOREVER) == -EPIPE);
    twill_chan_free(shared->chan);

    count_one(shared);
    twill_waitgroup_add(&shared->group, 1);
    MUST(twill_spawn(NULL, count_and_be_done, shared) == 0);
    MUST(twill_waitgroup_wait(&shared->group, TWILL_FOREVER) == 0);

    for (int cancels = 0; cancels < 2; cancels++) {
        twill_fiber *sleeper = start(count_once_signalled, shared);
        count_one(shared);
        (cancels ? twill_cancel : twill_interrupt)(sleeper);
        finish(sleeper);
    }

    twill_scope *scope;
    MUST(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.deadline = twill_after(TWILL_MS))) == 0);
    (void)twill_scope_spawn(scope, count_once_signalled, shared, TWILL_FOREVER);
    MUST(twill_scope_close(scope) == -ETIMEDOUT);
    count_one(shared);
}

static int count_and_broadcast(void *arg)
{
    count_one(arg);
    return twill_broadcast_send(((struct shared *)arg)->broadcast, "news");
}

static int count_and_fail(void *arg)
{
    return count_one(arg) - EIO;
}

static int square_each(void *numbers, size_t begin, size_t end)
{
    for (size_t i = begin; i < end; i++)
        ((int *)numbers)[i] *= ((int *)numbers)[i];
    return 0;
}

static void hand_over_by_broadcasts_and_ends(struct shared *shared)
{
    twill_subscriber *subscriber;
    MUST(twill_broadcast_new(&shared->broadcast, 5, 1) == 0);
    MUST(twill_subscribe(&subscriber, shared->broadcast, 0) == 0);
    MUST(twill_spawn(NULL, count_and_broadcast, shared) == 0);
    MUST(twill_subscriber_recv(subscriber, (char[5]){0}, TWILL_FOREVER) == 0);
    twill_broadcast_free(shared->broadcast);
    twill_unsubscribe(subscriber);
    count_one(shared);

    twill_case end = {.fiber = start(count_one, shared), .op = TWILL_FIBER_ENDS};
    MUST(twill_select(&end, 1, TWILL_FOREVER) == 0);
    count_one(shared);
    finish(end.fiber);

    end.op = TWILL_SCOPE_ENDS;
    MUST(twill_scope_open(&end.scope, TWILL_SCOPE_OPTIONS(.name = "child")) == 0);
    MUST(twill_scope_spawn(end.scope, count_and_fail, shared, TWILL_FOREVER) == 0);
    MUST(twill_select(&end, 1, TWILL_FOREVER) == 0 && end.result == -EIO);
    count_one(shared);
    MUST(twill_scope_close(end.scope) == -EIO);

    int numbers[] = {1, 2, 3, 4};
    MUST(twill_parallel_for(4, square_each, numbers, NULL) == 0 && numbers[3] == 16);
}

static int dump_and_tell(void *has_dumped)
{
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    MUST(twill_dump(twill_runtime_self(), nowhere) == 0 && close(nowhere) == 0);
    /* Relaxed, so that only twill orders the dump before the end of the fiber that it has named. */
    atomic_store_explicit((atomic_bool *)has_dumped, true, memory_order_relaxed);
    return 0;
}

static int end_after_the_dump(void *has_dumped)
{
    while (!atomic_load_explicit((atomic_bool *)has_dumped, memory_order_relaxed))
        MUST(twill_sleep(TWILL_MS) == 0);
    return 0;
}

static void dump_a_named_fiber(void)
{
    atomic_bool has_dumped = false;
    twill_fiber *named;
    twill_fiber *dumper;
    MUST(twill_spawn_with(&named, end_after_the_dump, &has_dumped,
                          TWILL_FIBER_OPTIONS(.name = "named")) == 0);
    MUST(twill_spawn_with(&dumper, dump_and_tell, &has_dumped,
                          TWILL_FIBER_OPTIONS(.own_thread = 1)) == 0);
    finish(named);
    finish(dumper);
}

static int run_a_child(void *unused)
{
    twill_process_result result;
    MUST(twill_process_run(
             &result, (const char *const[]){"cat", NULL},
             TWILL_PROCESS_OPTIONS(.input_data = "x", .input_size = 1, .directory = "/"),
             TWILL_FOREVER) == 0);
    MUST(strcmp(result.output, "x") == 0 && result.status == 0);
    free(result.output);
    free(result.errors);
    return unused != NULL;
}

static int post_one(void *arg)
{
    return twill_post(((struct shared *)arg)->runtime, count_one, arg, TWILL_FOREVER);
}

static void use_executor(struct shared *shared)
{
    MUST(twill_runtime_new(&shared->runtime, TWILL_OPTIONS(.workers = 1)) == 0);
    crowd(post_one, shared);
    MUST(twill_call(shared->runtime, count_one, shared) == 0);
    count_one(shared);

    MUST(post_one(shared) == 0);
    MUST(twill_runtime_pause(shared->runtime, TWILL_FOREVER) == 0 && post_one(shared) == 0);
    count_one(shared);
    MUST(twill_runtime_resume(shared->runtime) == 0);

    MUST(twill_runtime_drain(shared->runtime, TWILL_FOREVER) == 0);
    count_one(shared);
    MUST(twill_runtime_free(shared->runtime) == 0);
}

static int wait_for_nothing(void *unused)
{
    twill_sem empty = {0};
    return twill_sem_acquire(&empty, 1, TWILL_FOREVER) + (unused != NULL);
}

static int deadlock(void *unused)
{
    crowd(wait_for_nothing, unused);
    return 0;
}

static void say_nothing(const char *text, void *unused)
{
    (void)text, (void)unused;
}

/* Each run abandons its fibers where they stand, and the next may get the same addresses. */
static int simulate_deadlocks(void *unused)
{
    twill_set_log_hook(say_nothing, NULL);
    for (uint64_t seed = 0; seed < 3; seed++)
        MUST(twill_simulate(deadlock, unused, seed) == -EDEADLK);
    twill_set_log_hook(NULL, NULL);
    return 0;
}

int sound(void *unused)
{
    static const twill_fn bodies[] = {under_mutex,       under_rwlock,      under_sem,
                                      after_once,        while_pinned,      with_thread_locals,
                                      jump_across_waits, throw_across_waits};
    struct shared shared = {0};
    twill_sem_release(&shared.sem, 1);
    for (size_t i = 0; i < sizeof bodies / sizeof bodies[0]; i++)
        crowd(bodies[i], &shared);
    for (size_t capacity = 0; capacity < 3; capacity++)
        use_channel(capacity);
    hand_over_by_events(&shared);
    hand_over_by_broadcasts_and_ends(&shared);
    crowd(run_a_child, NULL);
    if (__tsan_acquire)
        dump_a_named_fiber();
    use_executor(&shared);
    use_each_backend();
    MUST(twill_blocking(simulate_deadlocks, NULL) == 0);
    return unused != NULL;
}

static int park_with_blocks(void *parked)
{
    static twill_key key;
    static twill_mutex lock;
    twill_mutex_lock(&lock);
    MUST(key != 0 || twill_key_new(&key, free) == 0);
    twill_mutex_unlock(&lock);
    MUST(twill_key_set(key, malloc(1)) == 0);
    twill_chan *own;
    MUST(twill_chan_new(&own, 1, 0) == 0);
    void *volatile block = malloc(1);
    twill_waitgroup_done(parked);
    MUST(twill_sleep_until(TWILL_FOREVER) < 0);
    free(block);
    twill_chan_free(own);
    return 0;
}

int keep_channels(void *unused)
{
    (void)unused;
    static twill_chan *kept[8];
    for (size_t i = 0; i < sizeof kept / sizeof kept[0]; i++)
        MUST(twill_chan_new(&kept[i], 1, i) == 0);
    return 0;
}

int exit_with_fibers_parked(void *unused)
{
    twill_waitgroup parked = {0};
    enum { FIBERS = 40 }; /* enough for stacks to be made in batches */
    twill_waitgroup_add(&parked, FIBERS);
    for (int i = 0; i < FIBERS; i++)
        MUST(twill_spawn_with(NULL, park_with_blocks, &parked, TWILL_FIBER_OPTIONS(.name = "x")) ==
             0);
    MUST(twill_waitgroup_wait(&parked, TWILL_FOREVER) == 0);
    /* Once this fiber has been on every worker, the others have all reached their sleep. */
    for (int worker = 2; worker >= 0; worker--) {
        MUST(twill_pin(worker) == 0);
        twill_unpin();
    }
    exit(unused != NULL);
}
