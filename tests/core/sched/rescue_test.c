/*
 * Another worker takes over from one that is stuck. The stuck fiber stays so until the work behind
 * it has run, and there are no spares, so without a rescue the test hangs.
 */
#include <semaphore.h>

#include "core/sched/loads.h"

struct drill {
    sem_t rescued;
    twill_chan *chan;
    atomic_bool other_held;
    atomic_bool other_released;
    atomic_bool stuck;
};

static int hold_other_worker(void *arg)
{
    struct drill *drill = arg;
    drill->other_held = true;
    SPIN_UNTIL(drill->other_released);
    return 0;
}

static int report(void *arg)
{
    struct drill *drill = arg;
    return sem_post(&drill->rescued);
}

static int report_when_woken(void *arg)
{
    struct drill *drill = arg;
    CHECK_EQ(recv_int(drill->chan), 1);
    return report(drill);
}

static int report_after_yielding(void *arg)
{
    struct drill *drill = arg;
    while (!drill->stuck)
        CHECK_OK(twill_yield());
    return report(drill);
}

static int report_after_sleeping(void *arg)
{
    struct drill *drill = arg;
    while (!drill->stuck)
        CHECK_OK(twill_sleep(3 * TWILL_MS));
    return report(drill);
}

static void get_stuck(struct drill *drill, bool in_kernel)
{
    drill->stuck = true;
    if (in_kernel) {
        while (sem_wait(&drill->rescued) != 0)
            CHECK_EQ(errno, EINTR);
    } else {
        SPIN_UNTIL(sem_trywait(&drill->rescued) == 0);
    }
}

/* While the other worker is held, the victim can only settle on this one. */
static void run_drill(twill_fn fn, bool in_kernel, int64_t calm)
{
    struct drill drill = {.chan = must_make_chan(sizeof(int), 1)};
    CHECK_OK(sem_init(&drill.rescued, 0, 0));
    twill_fiber *holder = must_spawn(hold_other_worker, &drill);
    SPIN_UNTIL(drill.other_held);
    twill_fiber *victim = fn != report ? spawn_until_blocked(fn, &drill) : NULL;
    drill.other_released = true;

    /* Given time, the other worker falls asleep, and after a sleep the whole runtime was idle. */
    if (calm > 0)
        compute_for(calm);
    else if (calm < 0)
        CHECK_OK(twill_sleep(-calm));

    if (victim == NULL)
        victim = must_spawn(fn, &drill);
    CHECK_OK(twill_chan_send(drill.chan, &(int){1}, TWILL_NOWAIT));
    get_stuck(&drill, in_kernel);

    CHECK_OK(must_join(victim));
    CHECK_OK(must_join(holder));
    CHECK_OK(sem_destroy(&drill.rescued));
    twill_chan_free(drill.chan);
}

static void run_drills(twill_fn fn)
{
    static const int64_t calms[] = {0, 20 * TWILL_US, 2 * TWILL_MS, -5 * TWILL_MS};
    for (int lap = 0; lap < 6; lap++) {
        for (size_t i = 0; i < COUNT_OF(calms); i++)
            run_drill(fn, lap % 2, calms[i]);
    }
}

static void a_fiber_woken_by_a_stuck_one_runs(void)
{
    run_drills(report_when_woken);
}

static void a_fiber_spawned_by_a_stuck_one_runs(void)
{
    run_drills(report);
}

static void a_fiber_that_yielded_to_a_stuck_one_runs(void)
{
    run_drills(report_after_yielding);
}

static void a_timer_of_a_stuck_worker_fires(void)
{
    run_drills(report_after_sleeping);
}

static int hold_other_worker_then_nap(void *arg)
{
    struct drill *drill = arg;
    drill->other_held = true;
    SPIN_UNTIL(drill->stuck);
    twill_fiber *const other = must_spawn(compute_and_nap_until_set, &drill->other_released);
    CHECK_OK(compute_and_nap_until_set(&drill->other_released));
    return must_join(other);
}

static void a_worker_that_its_own_timers_keep_up_fires_a_stuck_ones(void)
{
    struct drill drill = {0};
    CHECK_OK(sem_init(&drill.rescued, 0, 0));
    twill_fiber *const holder = must_spawn(hold_other_worker_then_nap, &drill);
    SPIN_UNTIL(drill.other_held);
    twill_fiber *const victim = spawn_until_blocked(report_after_sleeping, &drill);
    get_stuck(&drill, true);
    drill.other_released = true;
    CHECK_OK(must_join(victim));
    CHECK_OK(must_join(holder));
    CHECK_OK(sem_destroy(&drill.rescued));
}

static twill_fn rescuers_load;

static int load_other_worker(void *arg)
{
    struct drill *drill = arg;
    drill->other_held = true;
    SPIN_UNTIL(drill->other_released);
    for (int i = 0; i < LOAD_WIDTH; i++)
        start_load(rescuers_load);
    return 0;
}

static void a_worker_with_a_backlog_of_its_own_rescues_too(void)
{
    const twill_fn kinds[] = {compute_and_yield, play_rally, spawn_chains, fork_and_join};
    const twill_fn victims[] = {report, report_when_woken, report_after_yielding,
                                report_after_sleeping};
    for (size_t i = 0; i < COUNT_OF(kinds) * COUNT_OF(victims); i++) {
        struct drill drill = {.chan = must_make_chan(sizeof(int), 1)};
        const twill_fn fn = victims[i % COUNT_OF(victims)];
        rescuers_load = kinds[i / COUNT_OF(victims)];
        CHECK_OK(sem_init(&drill.rescued, 0, 0));
        begin_loads();
        twill_fiber *const holder = must_spawn(load_other_worker, &drill);
        SPIN_UNTIL(drill.other_held);
        twill_fiber *victim = fn != report ? spawn_until_blocked(fn, &drill) : NULL;
        drill.other_released = true;
        compute_for(100 * TWILL_US);
        victim = victim ? victim : must_spawn(fn, &drill);
        CHECK_OK(twill_chan_send(drill.chan, &(int){1}, TWILL_NOWAIT));
        get_stuck(&drill, true);
        CHECK_OK(must_join(holder));
        stop_loads();
        CHECK_OK(must_join(victim));
        CHECK_OK(sem_destroy(&drill.rescued));
        twill_chan_free(drill.chan);
    }
}

static int wait_for_item_beside_a_holder(void *arg)
{
    struct drill *drill = arg;
    CHECK_OK(twill_spawn(NULL, hold_other_worker, drill));
    return recv_int(drill->chan);
}

/* The main fiber's first turn is part of no visit, and no thief is there to hide a loss. */
static void a_fiber_that_is_woken_in_the_very_first_turn_runs(void)
{
    static struct drill drill;
    drill.chan = must_make_chan(sizeof(int), 1);
    twill_fiber *const waiter = must_spawn(wait_for_item_beside_a_holder, &drill);
    SPIN_UNTIL(drill.other_held);
    CHECK_OK(twill_chan_send(drill.chan, &(int){1}, TWILL_NOWAIT));
    CHECK_EQ(must_join(waiter), 1);
    drill.other_released = true;
    twill_chan_free(drill.chan);
}

enum { CHAIN = 4 };

struct chain {
    twill_sem turn;
    atomic_int running;
};

static int wake_next_and_get_stuck(void *arg)
{
    struct chain *chain = arg;
    CHECK_OK(twill_sem_acquire(&chain->turn, 1, TWILL_FOREVER));
    chain->running++;
    twill_sem_release(&chain->turn, 1);
    SPIN_UNTIL(chain->running == CHAIN);
    return 0;
}

static void a_rescuer_that_gets_stuck_is_rescued_in_turn(void)
{
    for (int lap = 0; lap < 20; lap++) {
        struct chain chain = {0};
        twill_fiber *links[CHAIN];
        for (int i = 0; i < CHAIN; i++)
            links[i] = must_spawn(wake_next_and_get_stuck, &chain);
        CHECK_OK(twill_sleep(2 * TWILL_MS));
        twill_sem_release(&chain.turn, 1);
        for (int i = 0; i < CHAIN; i++)
            CHECK_OK(must_join(links[i]));
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST_WITHOUT_SPARES(a_fiber_woken_by_a_stuck_one_runs, 2),
        TEST_WITHOUT_SPARES(a_fiber_spawned_by_a_stuck_one_runs, 2),
        TEST_WITHOUT_SPARES(a_fiber_that_yielded_to_a_stuck_one_runs, 2),
        TEST_WITHOUT_SPARES(a_timer_of_a_stuck_worker_fires, 2),
        TEST_WITHOUT_SPARES(a_worker_that_its_own_timers_keep_up_fires_a_stuck_ones, 2),
        TEST_WITHOUT_SPARES(a_worker_with_a_backlog_of_its_own_rescues_too, 2),
        TEST_WITHOUT_SPARES(a_fiber_that_is_woken_in_the_very_first_turn_runs, 2),
        TEST_WITHOUT_SPARES(a_rescuer_that_gets_stuck_is_rescued_in_turn, 4),
    };
    return RUN_TESTS(tests);
}
