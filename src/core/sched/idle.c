#include "core/sched/idle.h"

#include "core/sched/control.h"
#include "core/sched/maintenance.h"
#include "core/sched/stack_wait.h"
#include "core/sched/steal.h"
#include "core/sched/trim.h"
#include "core/sched/wake.h"
#include "os/backoff.h"
#include "os/clock.h"

#define WATCH_PERIOD TWILL_MS
#define BRIEF_SLEEP (50 * TWILL_US)

struct duties {
    bool watches;
    struct poller *poller;
};

static void rouse(struct worker *worker)
{
    if (parker_unpark(&worker->parker))
        worker->scheduler->hooks.poller->interrupt(worker->scheduler->hooks.poller);
}

static void rouse_each(struct park_slot *slot)
{
    while (slot) {
        struct worker *const worker = container_of(slot, struct worker, slot);
        slot = slot->next;
        rouse(worker);
    }
}

HOT NOINLINE void idle_wake_one(struct scheduler *scheduler)
{
    rouse_each(idle_set_wake_one(&scheduler->idle));
}

void idle_wake_worker(struct worker *worker)
{
    /* Pairs with the fence in idle_set_park. */
    fence_seq_cst();
    if (verdict_is_open(&worker->verdict) &&
        idle_set_choose(&worker->scheduler->idle, &worker->verdict))
        rouse(worker);
}

void idle_wake_all(struct scheduler *scheduler)
{
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++)
        idle_wake_worker(scheduler->workers[i]);
}

static void ask_for_watcher(struct scheduler *scheduler)
{
    if (!load_relaxed(&scheduler->watch_wanted))
        store_relaxed(&scheduler->watch_wanted, true);
    if (!load_relaxed(&scheduler->has_watcher))
        idle_announce(scheduler);
}

void idle_ensure_watched(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    if (timer_wheel_earliest(&worker->timers) != TWILL_FOREVER || scheduler_poller(scheduler))
        ask_for_watcher(scheduler);
}

static bool has_outside_work(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    if (!inbox_is_empty(&scheduler->inbox))
        return true;
    return !worker->lacks_memory && !stack_wait_blocks_posts(scheduler) &&
           scheduler->hooks.count_posts(scheduler) > 0;
}

static bool is_called(struct worker *worker)
{
    return !inbox_is_empty(&worker->pinned_inbox) || control_concerns(worker);
}

/* The last searcher passes the search on, or at least sees to a watcher. */
static HOT void stop_searching(struct worker *worker, twill_time now)
{
    struct scheduler *const scheduler = worker->scheduler;
    if (!idle_set_stop_searching(&scheduler->idle, 1) ||
        park_stack_is_empty(&scheduler->idle.sleepers))
        return;
    if (has_outside_work(worker) || steal_is_possible(worker, now))
        idle_wake_one(scheduler);
    else if (load_relaxed(&scheduler->awake) > 1)
        ask_for_watcher(scheduler);
    else
        idle_ensure_watched(worker);
}

static HOT void get_up(struct worker *worker)
{
    spin_lock(&worker->slab->owner_lock);
    /* This lock belongs to the worker, whichever fiber it runs. */
    no_switch_end();
    awake_set_add(&worker->scheduler->awake_set, worker->index);
    fetch_add(&worker->scheduler->awake, 1, RELAXED);
    /* Pairs with the fences of lying down and of pause_begin: they see us, or we see them. */
    fence_after_rmw();
}

static void stand_down(struct worker *worker)
{
    store_relaxed(&worker->heartbeat, 0);
    store_relaxed(&worker->hushed_until, 0);
    awake_set_remove(&worker->scheduler->awake_set, worker->index);
    /* Pairs with pause_begin, whose caller then sees what this worker's fibers did. */
    fetch_sub(&worker->scheduler->awake, 1, RELEASE);
    no_switch_begin();
    spin_unlock(&worker->slab->owner_lock);
}

void idle_activate(struct worker *worker)
{
    get_up(worker);
    const twill_time now = clock_now();
    rounds_restart(worker, now);
    worker->rounds_turn = 0;
    idle_set_start_searching(&worker->scheduler->idle);
    stop_searching(worker, now);
}

HOT void idle_deactivate(struct worker *worker)
{
    worker_return_credit(worker, 0);
    stand_down(worker);
}

/*
 * After the fence of lying down. A watcher that was lately wanted stays on for one more period, so
 * that a steady trickle of work does not have to wake one each time.
 */
static bool take_watch(struct scheduler *scheduler, bool has_worked)
{
    if (load_relaxed(&scheduler->has_watcher))
        return false;
    const bool lingers = !has_worked && load_relaxed(&scheduler->watch_wanted);
    if (lingers)
        store_relaxed(&scheduler->watch_wanted, false);
    return (lingers || load_relaxed(&scheduler->awake) > 0) &&
           !exchange(&scheduler->has_watcher, true, RELAXED);
}

static struct duties take_duties(struct scheduler *scheduler, bool has_worked)
{
    struct duties duties = {take_watch(scheduler, has_worked), scheduler_poller(scheduler)};
    /* Pairs with drop_duties, which hands the poller over. */
    if (duties.poller && exchange(&scheduler->poller_attended, true, ACQUIRE))
        duties.poller = NULL;
    return duties;
}

/* Done as a searcher, whose way out of the search fences and fills whatever duty is left vacant. */
static void drop_duties(struct scheduler *scheduler, struct duties duties)
{
    if (duties.watches)
        store_relaxed(&scheduler->has_watcher, false);
    if (duties.poller)
        store_release(&scheduler->poller_attended, false);
}

/* True if another thread chose this worker, false if it is up for its own reasons. */
static bool doze_until(struct worker *worker, struct poller *poller, twill_time now,
                       twill_time deadline)
{
    if (!poller)
        return parker_park(&worker->parker, deadline);
    if (parker_begin(&worker->parker, PARKER_ELSEWHERE))
        polling_wait(worker, poller, now, deadline);
    return parker_end(&worker->parker);
}

/*
 * The thread keeps the program's timer slack, which its children inherit. So that no timer or
 * watch is late by that much, the sleep aims that much early. Only a shorter one drops the slack.
 */
static bool doze(struct worker *worker, struct duties duties, twill_time now)
{
    twill_time due = timer_wheel_earliest(&worker->timers);
    if (duties.watches)
        due = MIN(due, now + WATCH_PERIOD);
    const bool is_near = due <= now + worker->timer_slack;
    const twill_time aim = is_near || due == TWILL_FOREVER ? due : due - worker->timer_slack;
    twill_time deadline = MIN(aim, worker->tidy_at);
    if (worker->lacks_memory || load_relaxed(&worker->scheduler->starving))
        deadline = MIN(deadline, now + MEMORY_RETRY_PERIOD);
    owner_add(&worker->counters.sleeps, 1);
    if (is_near)
        worker->timer_slack = clock_drop_slack();
    const bool was_chosen = doze_until(worker, duties.poller, now, deadline);
    if (is_near)
        clock_restore_slack(worker->timer_slack);
    return was_chosen;
}

static void leave_sleepers(struct worker *worker, bool was_chosen)
{
    struct idle_set *const idle = &worker->scheduler->idle;
    if (was_chosen)
        owner_add(&worker->counters.wakes, 1);
    else if (!idle_set_choose(idle, &worker->verdict))
        (void)parker_park(&worker->parker, TWILL_FOREVER);
    struct backoff backoff = {0};
    for (;;) {
        struct park_wakes wakes;
        const bool left = park_stack_try_leave(&idle->sleepers, &worker->slot, &wakes);
        rouse_each(idle_set_settle(idle, wakes, false));
        if (left)
            return;
        backoff_wait(&backoff);
    }
}

enum slumber { NEVER_SLEPT, SLEPT, SLEPT_AS_WATCHER };

/* A searcher before and after. */
static enum slumber sleep_once(struct worker *worker, twill_time now, bool has_worked)
{
    struct scheduler *const scheduler = worker->scheduler;
    slab_collect(worker->slab);
    trim_if_due(worker, now);
    idle_deactivate(worker);
    idle_set_park(&scheduler->idle, &worker->slot, &worker->verdict);

    struct duties duties = {false, NULL};
    bool was_chosen = false;
    const bool sleeps =
        !is_called(worker) && !has_outside_work(worker) && !steal_is_possible(worker, now);
    if (sleeps) {
        duties = take_duties(scheduler, has_worked);
        was_chosen = doze(worker, duties, now);
    }
    leave_sleepers(worker, was_chosen);
    drop_duties(scheduler, duties);
    get_up(worker);
    if (!sleeps)
        return NEVER_SLEPT;
    return duties.watches ? SLEPT_AS_WATCHER : SLEPT;
}

static bool may_spin(const struct worker *worker)
{
    const struct scheduler *const scheduler = worker->scheduler;
    if (scheduler_poller(scheduler) && !load_relaxed(&scheduler->poller_attended))
        return false;
    /*
     * Two may however many are awake, since they yield the CPU: then one is still searching while
     * the other runs a short job, and a large pool's posters wake no more workers than a small
     * one's.
     */
    const uint32_t searching = load_relaxed(&scheduler->idle.searching);
    return scheduler->cpus > 1 &&
           (searching <= 2 || (searching <= scheduler->cpus / 2 &&
                               load_relaxed(&scheduler->awake) <= scheduler->cpus));
}

static struct twill_fiber *look_around(struct worker *worker, twill_time now, bool ignore_hush)
{
    timer_wheel_fire(&worker->timers, now);
    (void)worker_take_inbox(worker);
    struct twill_fiber *fiber = worker_pick(worker);
    if (!fiber)
        fiber = worker_take_post(worker);
    if (!fiber && steal_from_any(worker, now, ignore_hush))
        fiber = worker_pick(worker);
    return fiber;
}

/* A searcher before and after. NULL if the worker is called away. */
static struct twill_fiber *search(struct worker *worker, twill_time *now)
{
    struct idle_spin linger = {NULL, 0, 0};
    if (!steal_judge_loot(worker, *now) && may_spin(worker))
        linger = idle_spin_begin(&worker->habit, *now);
    enum slumber last = SLEPT;
    bool slept_briefly = false;
    struct backoff backoff = {0};
    struct twill_fiber *fiber = NULL;
    for (bool has_worked = true; !is_called(worker);) {
        if ((fiber = look_around(worker, *now, last == SLEPT_AS_WATCHER)))
            break;
        /* Woken so soon and in vain, it would be again, each time at a cost to a busy thread. */
        if (slept_briefly && may_spin(worker))
            linger = idle_spin_restart(&worker->habit, *now);
        slept_briefly = false;
        if (idle_spin_step(&linger, now))
            continue;
        /* Work that kept us up and is not there for the taking is in another thread's hands. */
        if (last == NEVER_SLEPT)
            backoff_wait(&backoff);
        else
            backoff.step = 0;
        last = sleep_once(worker, *now, has_worked);
        has_worked = false;
        const twill_time lay_down_at = *now;
        *now = clock_now();
        slept_briefly = last != NEVER_SLEPT && *now - lay_down_at < BRIEF_SLEEP;
    }
    idle_spin_end(&linger, *now);
    return fiber;
}

HOT struct twill_fiber *idle_find_work(struct worker *worker)
{
    struct poller *const poller = scheduler_poller(worker->scheduler);
    twill_time now = clock_now();
    idle_set_start_searching(&worker->scheduler->idle);
    store_relaxed(&worker->heartbeat, 0);
    if (poller)
        poller->flush(poller, worker);
    struct twill_fiber *const fiber = search(worker, &now);
    rounds_restart(worker, now);
    if (!fiber)
        worker->rounds_turn = 0;
    stop_searching(worker, now);
    return fiber;
}
