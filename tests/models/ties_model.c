/*
 * What libtwill-libc's locks and conditions rest on, and the threads that act for a fiber.
 *
 * In the exhaustive models each fiber is a thread with a worker's list of ties, and it publishes
 * them where it would switch. The random ones have real workers, and a lock that belongs to one.
 */
#include "base/memory.h"
#include "bridge/table.h"
#include "bridge/ties.h"
#include "bridge/wakes.h"
#include "core/sched/lifecycle.h"
#include "core/wait/wait.h"
#include "runtimes.h"
#include "sync/cancel.h"

/* Static, so that its bucket is the same in every execution. */
static struct {
    struct worker *holder;
    unsigned value;
    ATOMIC(uint32_t) has_ended;
    /* As the C library's recursive mutex, which takes the thread for the owner. */
    ATOMIC(struct worker *) owner;
    twill_mutex mutex;
    struct twill_fiber *fiber;
    struct scheduler *scheduler;
} shared;

static struct worker *new_worker(void)
{
    struct worker *const worker = memory_lines(sizeof *worker);
    worker->current = wait_self();
    return worker;
}

static void begin(void)
{
    memset(&shared, 0, sizeof shared);
}

static void begin_held(enum bridge_access access)
{
    begin();
    shared.holder = new_worker();
    EXPECT(ties_add(shared.holder, &shared, access) == TIE_MADE);
    ties_publish(shared.holder);
}

static void expect_empty_table(void)
{
    EXPECT(bucket_seems_empty(table_bucket((uintptr_t)&shared)));
    EXPECT(bucket_seems_empty(table_bucket((uintptr_t)&shared + 1)));
}

static void release(void)
{
    ties_remove(shared.holder, &shared);
}

static void take_a_turn(enum bridge_access access, twill_time deadline)
{
    struct worker *const worker = new_worker();
    if (ties_add(worker, &shared, access) == TIE_CONTESTED)
        EXPECT(ties_await_newest(worker, deadline) == 0 || deadline != TWILL_FOREVER);
    ties_remove(worker, &shared);
}

static void lock(void)
{
    take_a_turn(ACCESS_MUTEX, TWILL_FOREVER);
}

static void lock_or_time_out(void)
{
    take_a_turn(ACCESS_MUTEX, model_deadline());
}

static void a_turn_meets_a_timeout(void)
{
    begin_held(ACCESS_MUTEX);
    RUN_THREADS(lock_or_time_out, release);
    /* A resume that nobody took would end the waiter's next wait. */
    EXPECT(!parker_take(&model_descriptor(0)->parker));
    expect_empty_table();
}

static void a_turn_that_meets_a_timeout_is_passed_on(void)
{
    begin_held(ACCESS_MUTEX);
    RUN_THREADS(lock_or_time_out, lock, release);
    expect_empty_table();
}

static void read_after_writers(void)
{
    take_a_turn(ACCESS_READ_AFTER_WRITERS, TWILL_FOREVER);
}

/* The first reader stays, so only the writer's giving up can let the second in. */
static void a_writer_that_gives_up_lets_readers_in(void)
{
    begin_held(ACCESS_READ_AFTER_WRITERS);
    RUN_THREADS(lock_or_time_out, read_after_writers);
    release();
    expect_empty_table();
}

static bool is_under_way(void *unused)
{
    (void)unused;
    return !load_acquire(&shared.has_ended);
}

static void await_once(void)
{
    while (is_under_way(NULL))
        EXPECT(wakes_await(QUEUE_OF_ONCE, &shared, is_under_way, NULL, TWILL_FOREVER) == 0);
    EXPECT(shared.value == 1);
}

/* As `end` in lib/libc/once.c. */
static void end_once(void)
{
    shared.value = 1;
    store_release(&shared.has_ended, 1);
    fence_seq_cst();
    wakes_give(&shared, true);
}

static void a_once_ends_as_its_waiter_arrives(void)
{
    begin();
    RUN_THREADS(await_once, end_once);
    expect_empty_table();
}

static bool unlock(void *unused)
{
    (void)unused;
    twill_mutex_unlock(&shared.mutex);
    return true;
}

static int await_signal(twill_time deadline)
{
    const int error = wakes_await(QUEUE_OF_CONDITION, &shared, unlock, NULL, deadline);
    twill_mutex_lock(&shared.mutex);
    return error;
}

static void await_value(void)
{
    twill_mutex_lock(&shared.mutex);
    while (shared.value == 0)
        EXPECT(await_signal(TWILL_FOREVER) == 0);
    twill_mutex_unlock(&shared.mutex);
}

static void wait_and_pass_the_signal_on(void)
{
    twill_mutex_lock(&shared.mutex);
    if (await_signal(model_deadline()) == 0)
        wakes_give(&shared, false);
    twill_mutex_unlock(&shared.mutex);
}

static void set_value_and_signal(void)
{
    twill_mutex_lock(&shared.mutex);
    shared.value = 1;
    twill_mutex_unlock(&shared.mutex);
    wakes_give(&shared, false);
}

static void a_signal_that_meets_a_timeout_is_passed_on(void)
{
    begin();
    RUN_THREADS(wait_and_pass_the_signal_on, await_value, set_value_and_signal);
    expect_empty_table();
}

static void act_until_cancelled(void)
{
    struct agent agent = {.thread = wait_self()};
    cancel_attach_agent(shared.fiber, &agent);
    EXPECT(twill_sleep_until(TWILL_FOREVER) == -ECANCELED);
    cancel_detach_agent(shared.fiber, &agent);
    EXPECT(!twill_cancelled());
}

static void act_briefly(void)
{
    struct agent agent = {.thread = wait_self()};
    cancel_attach_agent(shared.fiber, &agent);
    cancel_detach_agent(shared.fiber, &agent);
}

static void cancel(void)
{
    cancel_fiber(shared.fiber);
}

static void a_cancellation_reaches_agents_only_while_they_act(void)
{
    begin();
    shared.fiber = memory_lines(sizeof *shared.fiber);
    RUN_THREADS(act_until_cancelled, act_briefly, cancel);
    EXPECT(!shared.fiber->agent && !wait_is_cancelled(model_descriptor(1)));
}

static void start_outside_the_workers(void)
{
    EXPECT(fiber_create(shared.scheduler, &(struct fiber_plan){0}, true, &shared.fiber) == 0);
    cancel_if_ending(shared.fiber);
}

static void end_scheduler(void)
{
    cancel_everything(shared.scheduler);
}

static void a_runtimes_end_finds_a_fiber_that_no_worker_starts(void)
{
    begin();
    shared.scheduler = memory_lines(sizeof *shared.scheduler);
    shared.scheduler->max_fibers = 8;
    shared.scheduler->outside_slab = slab_new();
    /* So that the second needs no new chunk, whose listing would take the lock of the walk. */
    start_outside_the_workers();
    RUN_THREADS(start_outside_the_workers, end_scheduler);
    EXPECT(wait_is_cancelled(shared.fiber));
}

static bool try_real_lock(struct worker *worker)
{
    struct worker *owner = NULL;
    if (cas(&shared.owner, &owner, worker, ACQUIRE))
        return true;
    /* The real one would let us in. */
    EXPECT(owner != worker);
    return false;
}

/* As `acquire` in lib/libc/locks.c. */
static void take_real_lock(struct worker *worker)
{
    if (ties_add(worker, &shared, ACCESS_MUTEX) == TIE_MADE && try_real_lock(worker))
        return;
    while (EXPECT(ties_await_newest(worker, TWILL_FOREVER) == 0), !try_real_lock(worker))
        model_spin();
}

static int hold_across_yields(void *unused)
{
    for (unsigned round = 0; round < 2; round++) {
        struct worker *const home = this_worker();
        take_real_lock(home);
        const unsigned before = shared.value;
        (void)twill_yield();
        EXPECT(this_worker() == home);
        shared.value = before + 1;
        store_release(&shared.owner, NULL);
        ties_remove(home, &shared);
    }
    return unused != NULL;
}

static void run_holders(void)
{
    twill_fiber *fibers[3];
    start_runtime(2, 4);
    for (size_t i = 0; i < ARRAY_LENGTH(fibers); i++)
        fibers[i] = spawn(hold_across_yields, NULL);
    for (size_t i = 0; i < ARRAY_LENGTH(fibers); i++)
        EXPECT(join(fibers[i]) == 0);
    EXPECT(shared.value == 2 * ARRAY_LENGTH(fibers));
    end_runtime();
}

static void holders_stay_on_their_workers_and_keep_others_out(void)
{
    begin();
    RUN_THREADS(run_holders);
    expect_empty_table();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_turn_meets_a_timeout, .threads = 2, .preemptions = 3, .runs = 1000),
        MODEL(a_turn_that_meets_a_timeout_is_passed_on, .threads = 3, .preemptions = 1,
              .runs = 2000),
        MODEL(a_writer_that_gives_up_lets_readers_in, .threads = 2, .preemptions = 2, .runs = 1000),
        MODEL(a_once_ends_as_its_waiter_arrives, .threads = 2, .preemptions = 3, .runs = 1000),
        MODEL(a_signal_that_meets_a_timeout_is_passed_on, .threads = 3, .preemptions = 1,
              .runs = 2000),
        MODEL(a_cancellation_reaches_agents_only_while_they_act, .threads = 3, .preemptions = 2,
              .runs = 1000),
        MODEL(a_runtimes_end_finds_a_fiber_that_no_worker_starts, .threads = 2, .preemptions = 3,
              .runs = 1000),
        MODEL(holders_stay_on_their_workers_and_keep_others_out, .threads = 3, .runs = 1000),
    };
    return RUN_MODELS(models);
}
