#include "runtime/census.h"

#include "core/sched/control.h"
#include "core/sched/index_lease.h"
#include "core/sched/spare.h"
#include "core/sched/wake.h"
#include "io/reactor/poller.h"

/* A spare may be long in its start hook, or behind the last thread's stop hook. */
static enum standing standing_of_starter(const struct worker *worker, twill_time now)
{
    if (!spare_is_on_duty(worker))
        return worker_duty(worker) == DUTY_REGULAR ? STANDING_LIVELY : STANDING_ABSENT;
    return now - worker->thread.called_at > SLOW_START ? STANDING_BLOCKED : STANDING_IDLE;
}

static enum standing standing_of(struct worker *worker, struct activity *activity, twill_time now)
{
    const enum worker_life life = worker->thread.life;
    const bool is_idle = life != WORKER_SERVING || load_relaxed(&worker->heartbeat) == 0;
    /* One that makes many short blocking calls is seldom seen stuck, so it stays under watch. */
    if (!is_idle && (activity->is_blocked || worker_is_stuck(worker, now)))
        activity_update(activity, worker, now);
    else
        activity->is_blocked = false;

    if (life == WORKER_ABSENT || life == WORKER_ON_STANDBY)
        return STANDING_ABSENT;
    if (life != WORKER_SERVING)
        return standing_of_starter(worker, now);
    /* More spares would only make that line longer. */
    if (index_lease_is_coming(worker, now))
        return STANDING_COMPUTING;
    if (activity->is_blocked)
        return STANDING_BLOCKED;
    if (!is_idle && worker_held_for(worker, now) > LONG_COMPUTATION)
        return STANDING_COMPUTING;
    if (control_retires(worker) || worker_duty(worker) == DUTY_DISMISSED)
        return STANDING_ABSENT;
    return is_idle ? STANDING_IDLE : STANDING_LIVELY;
}

void census_take(struct census *census, twill_time now)
{
    census->slots = scheduler_worker_slots(census->scheduler);
    census->extra = NULL;
    census->spares_on_duty = 0;
    for (enum standing standing = 0; standing < STANDINGS; standing++)
        census->counts[standing] = 0;
    for (uint32_t i = 0; i < census->slots; i++) {
        struct worker *const worker = census->scheduler->workers[i];
        const enum standing standing = standing_of(worker, &census->activities[i], now);
        census->standings[i] = (uint8_t)standing;
        census->spares_on_duty += standing != STANDING_ABSENT && spare_is_on_duty(worker);
        const bool is_available = standing == STANDING_IDLE || standing == STANDING_LIVELY;
        if (is_available && spare_leaves_queues(worker) && !census->extra)
            census->extra = worker;
        else
            census->counts[standing]++;
    }
}

bool census_finds_events(const struct census *census, twill_time now)
{
    for (uint32_t i = 0; i < census->slots; i++) {
        if (timer_wheel_earliest(&census->scheduler->workers[i]->timers) <= now)
            return true;
    }
    return !inbox_is_empty(&census->scheduler->inbox) || io_poller_has_work(census->scheduler);
}

bool census_finds_queued_fibers(const struct census *census)
{
    for (uint32_t i = 0; i < census->slots; i++) {
        if (worker_has_queued(census->scheduler->workers[i]))
            return true;
    }
    return !inbox_is_empty(&census->scheduler->orphans);
}

bool census_finds_standstill(const struct census *census, twill_time now)
{
    for (uint32_t i = 0; i < census->slots; i++) {
        if (census->standings[i] == STANDING_COMPUTING &&
            worker_held_for(census->scheduler->workers[i], now) < STANDSTILL_AFTER)
            return false;
    }
    return true;
}

bool census_note_long_functions(const struct census *census)
{
    twill_fn found[MOST_LONG_FUNCTIONS] = {NULL};
    size_t count = 0;
    for (uint32_t i = 0; i < census->slots && count < MOST_LONG_FUNCTIONS; i++) {
        if (census->standings[i] != STANDING_COMPUTING)
            continue;
        found[count] = activity_running_function(census->scheduler->workers[i]);
        size_t first = 0;
        while (found[first] != found[count])
            first++;
        count += first == count;
    }
    for (size_t i = 0; i < MOST_LONG_FUNCTIONS; i++)
        store_relaxed(&census->scheduler->spares.long_functions[i], found[i]);
    return count < MOST_LONG_FUNCTIONS;
}

/* No extra takes orphans, so those that it may run go to the inbox. Returns whether any seem short.
 */
static bool pass_on_orphans(struct scheduler *scheduler, bool moves_others)
{
    bool has_others = false;
    for (struct inbox_node *link = inbox_take_in_order(&scheduler->orphans); link;) {
        struct twill_fiber *const fiber = fiber_of_link(link);
        const enum source source = run_queue_source_of_orphan(fiber);
        link = link->next;
        const bool is_event = source_is_event(source);
        const bool is_other =
            !is_event && source != SOURCE_FORKS && !spare_seems_long(scheduler, fiber->fn);
        has_others |= is_other;
        const bool moves = is_event || (is_other && moves_others);
        /* It leaves its stack of new fibers, and goes on as one from outside. */
        if (moves && (TIER_STACKS >> source & 1))
            fiber->orphan_source = 0;
        fiber_pass_on(fiber, moves ? &scheduler->inbox : &scheduler->orphans);
    }
    return has_others;
}

struct short_work census_find_short_work(const struct census *census, bool moves_others)
{
    struct short_work all = {.has_others = pass_on_orphans(census->scheduler, moves_others)};
    for (uint32_t i = 0; i < census->slots; i++) {
        if (census->standings[i] != STANDING_COMPUTING && census->standings[i] != STANDING_BLOCKED)
            continue;
        const struct short_work found = short_work_find(census->scheduler->workers[i]);
        all.has_events |= found.has_events;
        all.has_others |= found.has_others;
    }
    return all;
}
