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

static bool seems_short(const struct scheduler *scheduler, const struct twill_fiber *fiber)
{
    return fiber && !spare_seems_long(scheduler, activity_function(fiber));
}

static void pass_on(struct twill_fiber *fiber)
{
    fiber_pass_on(fiber, &fiber->scheduler->inbox);
}

static void pass_on_oldest(struct deque *deque, uint32_t most)
{
    void *fibers[DEQUE_BATCH];
    const uint32_t count = deque_steal(deque, fibers, most);
    for (uint32_t i = 0; i < count; i++)
        pass_on(fibers[i]);
}

static bool is_event(enum source source)
{
    return source == SOURCE_TIMERS || source == SOURCE_EVENTS;
}

/* A fork-join is a batch whatever its functions, and each fiber passed on would open a branch. */
static bool pass_on_from_tier(const struct scheduler *scheduler, struct tier *tier,
                              bool moves_others)
{
    bool has_others = false;
    for (enum source source = 0; source < DEQUES; source++) {
        struct deque *const deque = tier_deque(tier, source);
        if (is_event(source) && deque_length(deque) > 0)
            pass_on_oldest(deque, DEQUE_BATCH);
        if (is_event(source) || source == SOURCE_FORKS ||
            (source == SOURCE_FRESH && load_relaxed(&tier->branches.fresh_forks)))
            continue;
        for (unsigned i = 0; i < DEQUE_BATCH && seems_short(scheduler, deque_peek(deque)); i++) {
            has_others = true;
            if (!moves_others)
                break;
            pass_on_oldest(deque, 1);
        }
    }
    return has_others;
}

static bool pass_on_orphans(struct scheduler *scheduler, bool moves_others)
{
    bool has_others = false;
    for (struct inbox_node *link = inbox_take_in_order(&scheduler->orphans); link;) {
        struct twill_fiber *const fiber = fiber_of_link(link);
        const enum source source = (enum source)fiber->orphan_source;
        link = link->next;
        const bool is_other =
            !is_event(source) && source != SOURCE_FORKS && !spare_seems_long(scheduler, fiber->fn);
        has_others |= is_other;
        const bool moves = is_event(source) || (is_other && moves_others);
        fiber_pass_on(fiber, moves ? &scheduler->inbox : &scheduler->orphans);
    }
    return has_others;
}

bool census_pass_on_short_work(const struct census *census, bool moves_others)
{
    if (!census_finds_queued_fibers(census))
        return false;
    bool has_others = pass_on_orphans(census->scheduler, moves_others);
    for (uint32_t i = 0; i < census->slots; i++) {
        struct run_queue *const queue = &census->scheduler->workers[i]->queue;
        if (census->standings[i] != STANDING_COMPUTING && census->standings[i] != STANDING_BLOCKED)
            continue;
        FOR_EACH_TIER (tier, queue)
            has_others |= pass_on_from_tier(census->scheduler, tier, moves_others);
        if (!seems_short(census->scheduler, next_slot_peek(&queue->next)))
            continue;
        has_others = true;
        struct twill_fiber *const next = moves_others ? next_slot_steal(&queue->next) : NULL;
        if (next)
            pass_on(next);
    }
    return has_others;
}
