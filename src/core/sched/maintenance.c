#include "core/sched/maintenance.h"

#include "core/sched/steal.h"
#include "core/sched/switch.h"
#include "core/sched/trim.h"
#include "core/sched/wake.h"
#include "os/clock.h"

#define TIME_SLICE (50 * TWILL_US)
#define BALANCE_PERIOD TWILL_MS
#define LONGEST_AGING_PERIOD (128 * TWILL_MS)

/* The upper limits bound how late rounds come when short turns suddenly give way to long ones. */
enum { MIN_TURNS = 1, FIRST_TURNS = 16, MAX_TURNS = 256 };
enum { MIN_BUDGET = 4, FIRST_BUDGET = 64, MAX_BUDGET = 512 };
enum { MAX_POSTS_IN_A_ROW = 32 };

enum queue_kind { QUEUE_READY, QUEUE_FRESH, QUEUE_POSTS, QUEUE_PINNED, QUEUE_KINDS };

/* How many steps fit a time slice, given that `count` of them took `elapsed`. */
static uint32_t fit_to_slice(uint32_t count, int64_t elapsed, uint32_t least, uint32_t most)
{
    if (elapsed < TIME_SLICE / 2)
        return MIN(2 * count, most);
    return (uint32_t)MIN(MAX(count * TIME_SLICE / elapsed, least), most);
}

/* A round that was cut short may show that turns are long, but not that more of them would fit. */
static uint32_t fit_round(const struct worker *worker, int64_t elapsed)
{
    const uint32_t fitted = fit_to_slice(worker->turns_in_round, elapsed, MIN_TURNS, MAX_TURNS);
    return elapsed < TIME_SLICE ? MAX(fitted, worker->turns_per_round) : fitted;
}

static void renew_budget(struct worker *worker, twill_time now)
{
    worker->budget = worker->budget_size;
    worker->budget_given_at = now;
}

void rounds_restart(struct worker *worker, twill_time now)
{
    store_relaxed(&worker->heartbeat, now);
    worker->turns_per_round = FIRST_TURNS;
    worker->turns_in_round = FIRST_TURNS;
    /* Never later, or a worker that finds work at every search would neither sleep nor poll. */
    worker->rounds_turn = MIN(worker->rounds_turn, load_relaxed(&worker->turns) + FIRST_TURNS);
    worker->budget_size = FIRST_BUDGET;
    worker->budget = worker->controlled ? 0 : FIRST_BUDGET;
    worker->budget_given_at = now;
}

/*
 * Newest-first would starve old fibers, so now and then the oldest goes. In fork-join that opens
 * another branch while the last is unfinished, so it is done less often while the queue grows.
 */
static struct twill_fiber *take_fresh(struct worker *worker, twill_time now)
{
    const uint32_t length = fiber_deque_length(&worker->fresh);
    if (length == 0 || now - worker->aged_at < worker->aging_period)
        return deque_pop(&worker->fresh.deque);
    const bool grew = length >= worker->fresh_at_aging;
    worker->aging_period = grew ? MIN(2 * worker->aging_period + TIME_SLICE, LONGEST_AGING_PERIOD)
                                : worker->aging_period / 4;
    worker->aged_at = now;
    worker->fresh_at_aging = length;
    return deque_shift(&worker->fresh.deque);
}

static struct twill_fiber *take_from(struct worker *worker, enum queue_kind kind, twill_time now)
{
    switch (kind) {
    case QUEUE_READY:
        return deque_shift(&worker->ready.deque);
    case QUEUE_FRESH:
        return take_fresh(worker, now);
    case QUEUE_POSTS: {
        struct twill_fiber *const post = worker_take_post(worker);
        const size_t behind = post ? worker->scheduler->hooks.count_posts(worker->scheduler) : 0;
        worker->posts_in_a_row = (uint32_t)MIN(behind, MAX_POSTS_IN_A_ROW);
        return post;
    }
    default:
        return worker_take_pinned(worker);
    }
}

/* Ends the run-next slot's streak, and serves each kind of queue in turn. */
static struct twill_fiber *take_fairly(struct worker *worker, twill_time now)
{
    struct twill_fiber *fiber = worker_take_next(worker);
    if (fiber)
        fiber_requeue(worker, fiber);
    fiber = NULL;
    for (unsigned tried = 0; !fiber && tried < QUEUE_KINDS; tried++)
        fiber = take_from(worker, (enum queue_kind)(worker->rotation++ % QUEUE_KINDS), now);
    return fiber;
}

struct twill_fiber *rounds_make(struct worker *worker)
{
    const twill_time now = clock_now();
    const int64_t elapsed = now - load_relaxed(&worker->heartbeat);
    store_relaxed(&worker->heartbeat, now);
    const uint64_t turn = load_relaxed(&worker->turns);
    worker->turns_per_round = fit_round(worker, elapsed);
    worker->rounds_turn = turn + worker->turns_per_round;

    /* Or a fiber would yield in the middle of a request, for what others had spent. */
    if (!worker->controlled)
        renew_budget(worker, now);
    if (load_relaxed(&worker->credit) > 2 * worker->scheduler->credit_batch)
        worker_return_credit(worker, worker->scheduler->credit_batch);
    timer_wheel_fire(&worker->timers, now);
    (void)worker_take_inbox(worker);
    polling_attend(worker, now, elapsed);
    worker->turns_in_round = (uint32_t)MAX(worker->rounds_turn - turn, MIN_TURNS);
    if (now - worker->balanced_at >= BALANCE_PERIOD) {
        worker->balanced_at = now;
        steal_to_balance(worker, now);
        slab_collect(worker->slab);
        trim_if_due(worker, now);
    }
    return take_fairly(worker, now);
}

NOINLINE struct worker *budget_spend_slow(struct worker *worker)
{
    if (unlikely(worker->controlled)) {
        worker->budget = 0;
        return scheduling_point();
    }
    const twill_time now = clock_now();
    worker->budget_size =
        fit_to_slice(worker->budget_size, now - worker->budget_given_at, MIN_BUDGET, MAX_BUDGET);
    renew_budget(worker, now);
    if (now - load_relaxed(&worker->heartbeat) < TIME_SLICE ||
        worker->current == &worker->scheduler_fiber)
        return worker;
    owner_add(&worker->turns, 1);
    worker->rounds_turn = 0;
    return switch_yield_to_scheduler(worker);
}
