#include "core/sched/idle.h"

#include "core/sched/control.h"
#include "core/sched/lifecycle.h"
#include "core/sched/maintenance.h"
#include "core/sched/slice.h"
#include "core/sched/spare.h"
#include "core/sched/stack_wait.h"
#include "core/sched/steal.h"
#include "core/sched/trim.h"
#include "core/sched/visit.h"
#include "os/backoff.h"
#include "os/clock.h"

struct roles {
    bool watches;
    struct poller *poller;
};

static void unpark(struct worker *worker)
{
    if (parker_unpark(&worker->idle.parker))
        worker->scheduler->hooks.poller->interrupt(worker->scheduler->hooks.poller);
}

static void unpark_each(struct park_slot *slot)
{
    while (slot) {
        struct worker *const worker = container_of(slot, struct worker, idle.slot);
        slot = slot->next;
        unpark(worker);
    }
}

HOT NOINLINE void idle_wake_one(struct scheduler *scheduler)
{
    unpark_each(idle_set_wake_one(&scheduler->idle));
}

void idle_wake_worker(struct worker *worker)
{
    /* Pairs with the fence in idle_set_park. */
    fence_seq_cst();
    if (verdict_is_open(&worker->idle.verdict) &&
        idle_set_choose(&worker->scheduler->idle, &worker->idle.verdict))
        unpark(worker);
    else if (load_relaxed(&worker->idle.sleeps_apart))
        (void)parker_unpark(&worker->thread.recall);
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
        idle_notify(scheduler);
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
    if (!inbox_is_empty(&scheduler->inbox) ||
        (!inbox_is_empty(&scheduler->orphans) && !spare_leaves_queues(worker)))
        return true;
    return !worker->queue.post_lacks_memory && !spare_leaves_posts(worker) &&
           !stack_wait_blocks_posts(scheduler) && scheduler->hooks.count_posts(scheduler) > 0;
}

/* For something that no other worker can do. */
static bool is_needed(struct worker *worker)
{
    return run_queue_has_pinned(&worker->queue) || control_concerns(worker) ||
           spare_lingers(worker);
}

/* The last searcher wakes another if work is left, and otherwise sees that it is watched. */
static HOT void stop_searching(struct worker *worker, twill_time now)
{
    struct scheduler *const scheduler = worker->scheduler;
    if (!idle_set_stop_searching(&scheduler->idle, 1))
        return;
    if (park_stack_is_empty(&scheduler->idle.sleepers))
        alarm_raise(&scheduler->all_busy);
    else if (has_outside_work(worker) || steal_is_possible(worker, now))
        idle_wake_one(scheduler);
    else if (load_relaxed(&scheduler->awake) > 1)
        ask_for_watcher(scheduler);
    else
        idle_ensure_watched(worker);
}

static HOT void mark_awake(struct worker *worker)
{
    spin_lock(&worker->slab->owner_lock);
    /* This lock belongs to the worker, whichever fiber it runs. */
    no_switch_end();
    awake_set_add(&worker->scheduler->awake_set, worker->index);
    fetch_add(&worker->scheduler->awake, 1, RELAXED);
    /* Pairs with the fences in idle_set_park and pause_begin: they see us, or we see them. */
    fence_after_rmw();
}

static void mark_asleep(struct worker *worker)
{
    maintenance_suspend(worker);
    steal_end_backoff(worker);
    awake_set_remove(&worker->scheduler->awake_set, worker->index);
    /* Pairs with pause_begin, whose caller then sees what this worker's fibers did. */
    fetch_sub(&worker->scheduler->awake, 1, RELEASE);
    no_switch_begin();
    spin_unlock(&worker->slab->owner_lock);
}

void idle_activate(struct worker *worker)
{
    worker->idle.timer_slack = clock_slack();
    mark_awake(worker);
    const twill_time now = clock_now();
    maintenance_resume(worker, now);
    maintenance_request(worker);
    idle_set_start_searching(&worker->scheduler->idle);
    stop_searching(worker, now);
}

HOT void idle_deactivate(struct worker *worker)
{
    credit_return_all(worker);
    mark_asleep(worker);
}

/*
 * After the fence in idle_set_park. A watcher that was lately wanted stays on for one more period,
 * so that a steady trickle of work does not have to wake one each time.
 */
static bool take_watch(struct scheduler *scheduler, bool has_worked)
{
    if (load_relaxed(&scheduler->has_watcher))
        return false;
    const bool stays_on = !has_worked && load_relaxed(&scheduler->watch_wanted);
    if (stays_on)
        store_relaxed(&scheduler->watch_wanted, false);
    return (stays_on || load_relaxed(&scheduler->awake) > 0) &&
           !exchange(&scheduler->has_watcher, true, RELAXED);
}

static struct roles take_roles(struct scheduler *scheduler, bool has_worked)
{
    struct roles roles = {take_watch(scheduler, has_worked), scheduler_poller(scheduler)};
    /* Pairs with drop_roles, which hands the poller over. */
    if (roles.poller && exchange(&scheduler->poller_attended, true, ACQUIRE))
        roles.poller = NULL;
    return roles;
}

/* If the caller finds work, its stop_searching wakes another sleeper to take these on. */
static void drop_roles(struct scheduler *scheduler, struct roles roles)
{
    if (roles.watches)
        store_relaxed(&scheduler->has_watcher, false);
    if (roles.poller)
        store_release(&scheduler->poller_attended, false);
}

/* True if another thread woke this worker, false after a deadline or an I/O event. */
static bool park_until(struct worker *worker, struct poller *poller, twill_time now,
                       twill_time deadline)
{
    if (!poller)
        return parker_park(&worker->idle.parker, deadline);
    if (parker_begin(&worker->idle.parker, PARKER_ELSEWHERE))
        polling_wait(worker, poller, now, deadline);
    return parker_end(&worker->idle.parker);
}

/*
 * The thread keeps the program's timer slack, which its children inherit. So that no timer or
 * watch is late by that much, the sleep aims that much early. Only a shorter one drops the slack.
 */
static bool park(struct worker *worker, struct roles roles, twill_time now)
{
    twill_time due = timer_wheel_earliest(&worker->timers);
    if (roles.watches)
        due = MIN(due, now + (spare_leaves_queues(worker) ? LONGEST_WATCH_PERIOD : WATCH_PERIOD));
    const bool is_near = due <= now + worker->idle.timer_slack;
    const twill_time aim = is_near || due == TWILL_FOREVER ? due : due - worker->idle.timer_slack;
    twill_time deadline = MIN(aim, worker->trim_at);
    if (worker->queue.post_lacks_memory || stack_wait_has_any(worker->scheduler))
        deadline = MIN(deadline, now + MEMORY_RETRY_PERIOD);
    owner_add(&worker->idle.sleeps, 1);
    if (is_near)
        worker->idle.timer_slack = clock_drop_slack();
    const bool was_chosen = park_until(worker, roles.poller, now, deadline);
    if (is_near)
        clock_restore_slack(worker->idle.timer_slack);
    return was_chosen;
}

static void leave_sleepers(struct worker *worker, bool was_chosen)
{
    struct idle_set *const idle = &worker->scheduler->idle;
    if (was_chosen)
        owner_add(&worker->idle.wakes, 1);
    else if (!idle_set_choose(idle, &worker->idle.verdict))
        (void)parker_park(&worker->idle.parker, TWILL_FOREVER);
    struct backoff backoff = {0};
    for (;;) {
        struct park_wakes wakes;
        const bool left = park_stack_try_leave(&idle->sleepers, &worker->idle.slot, &wakes);
        unpark_each(idle_set_settle(idle, wakes, false));
        if (left)
            return;
        backoff_wait(&backoff);
    }
}

enum sleep_result { NEVER_SLEPT, SLEPT, SLEPT_AS_WATCHER };

/* The worker is a searcher before and after. */
static enum sleep_result sleep_once(struct worker *worker, twill_time now, bool has_worked)
{
    struct scheduler *const scheduler = worker->scheduler;
    trim_if_due(worker, now);
    idle_deactivate(worker);
    idle_set_park(&scheduler->idle, &worker->idle.slot, &worker->idle.verdict);

    struct roles roles = {false, NULL};
    bool was_chosen = false;
    const bool sleeps = !is_needed(worker) && !worker_has_queued(worker) &&
                        !has_outside_work(worker) && !steal_is_possible(worker, now);
    if (sleeps) {
        roles = take_roles(scheduler, has_worked);
        was_chosen = park(worker, roles, now);
    }
    leave_sleepers(worker, was_chosen);
    drop_roles(scheduler, roles);
    mark_awake(worker);
    if (!sleeps)
        return NEVER_SLEPT;
    return roles.watches ? SLEPT_AS_WATCHER : SLEPT;
}

static bool may_spin(const struct worker *worker)
{
    const struct scheduler *const scheduler = worker->scheduler;
    if (scheduler_poller(scheduler) && !load_relaxed(&scheduler->poller_attended))
        return false;
    /*
     * Two may always spin, since they yield the CPU. One then still searches while the other runs a
     * short job, so posting to a large pool wakes no more workers than posting to a small one.
     */
    const uint32_t searching = load_relaxed(&scheduler->idle.searching);
    return scheduler->cpus > 1 &&
           (searching <= 2 || (searching <= scheduler->cpus / 2 &&
                               load_relaxed(&scheduler->awake) <= scheduler->cpus));
}

static struct twill_fiber *search_once(struct worker *worker, twill_time now, bool ignores_backoff)
{
    maintenance_fire_timers(worker, &worker->timers, now);
    struct twill_fiber *fiber = visit_choose(&worker->queue);
    if (!fiber && steal_from_any(worker, now, ignores_backoff))
        fiber = visit_choose(&worker->queue);
    return fiber;
}

/* The worker is a searcher before and after. NULL once is_needed is true. */
static struct twill_fiber *search(struct worker *worker, twill_time *now)
{
    struct idle_spin spin = {NULL, 0, 0};
    if (!steal_judge_last(worker, *now) && may_spin(worker))
        spin = idle_spin_begin(&worker->idle.spins, *now);
    enum sleep_result last = SLEPT;
    bool slept_briefly = false;
    struct backoff backoff = {0};
    struct twill_fiber *fiber = NULL;
    for (bool has_worked = true; !is_needed(worker);) {
        if ((fiber = search_once(worker, *now, last == SLEPT_AS_WATCHER)))
            break;
        /* A wake that came so soon for nothing will recur, and each costs a busy thread a call. */
        if (slept_briefly && may_spin(worker))
            spin = idle_spin_restart(&worker->idle.spins, *now);
        slept_briefly = false;
        if (idle_spin_step(&spin, now))
            continue;
        /* We saw work but could not take it: another thread is part way through a push or pop. */
        if (last == NEVER_SLEPT)
            backoff_wait(&backoff);
        else
            backoff.step = 0;
        last = sleep_once(worker, *now, has_worked);
        /* Only after a sleep, or a worker that always finds work would never poll. */
        if (last != NEVER_SLEPT)
            slice_begin(worker);
        has_worked = false;
        const twill_time slept_from = *now;
        *now = clock_now();
        slept_briefly = last != NEVER_SLEPT && *now - slept_from < BRIEF_SLEEP;
    }
    idle_spin_end(&spin, *now);
    return fiber;
}

HOT struct twill_fiber *idle_find_work(struct worker *worker)
{
    ASSERT_IN_SCHEDULER(worker);
    twill_time now = clock_now();
    idle_set_start_searching(&worker->scheduler->idle);
    maintenance_suspend(worker);
    struct twill_fiber *const fiber = search(worker, &now);
    maintenance_resume(worker, now);
    if (!fiber)
        maintenance_request(worker);
    stop_searching(worker, now);
    return fiber;
}
