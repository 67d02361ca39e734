#include "sched/polling.h"

#include "sched/worker.h"

#define POLL_PERIOD (250 * TWILL_US)
/* However long a batch takes, since pinned fibers and rings do not queue behind it. */
#define BACKLOG_POLL_PERIOD (2 * TWILL_MS)
/* About the least that it takes to serve an event. */
#define EVENT_TIME (2 * TWILL_US)

static void poll_for_batch(struct worker *worker, struct poller *poller, twill_time now,
                           twill_time deadline, size_t room)
{
    const uint32_t batch_start = deque_end(&worker->ready.deque);
    const bool is_full = poller->poll(poller, worker, deadline, room);
    const uint32_t batch_end = deque_end(&worker->ready.deque);
    worker->pace = (struct poll_pace){.polled_at = now,
                                      .longest_before = worker->pace.longest_round,
                                      .batch_end = batch_end,
                                      .is_serving = batch_end != batch_start,
                                      .has_backlog = is_full};
}

HOT void polling_wait(struct worker *worker, struct poller *poller, twill_time now,
                      twill_time deadline)
{
    poll_for_batch(worker, poller, now, deadline, FEWEST_EVENTS);
}

static uint32_t left_of_batch(struct worker *worker)
{
    struct poll_pace *const pace = &worker->pace;
    const uint32_t left =
        pace->is_serving ? deque_length_before(&worker->ready.deque, pace->batch_end) : 0;
    pace->is_serving = left > 0;
    return left;
}

/*
 * Enough to match a long turn that recurs: one that does not is more likely an interrupt. And half
 * the queue; not the whole, since the last batch may be in it again for a second turn.
 */
static size_t fair_room(struct worker *worker)
{
    const struct poll_pace *const pace = &worker->pace;
    const size_t for_time = (size_t)(MIN(pace->longest_round, pace->longest_before) / EVENT_TIME);
    const size_t for_queue = run_queue_length(&worker->ready) / 2;
    return MAX(MAX(for_time, for_queue), FEWEST_EVENTS);
}

static void poll_if_due(struct worker *worker, struct poller *poller, twill_time now)
{
    struct poll_pace *const pace = &worker->pace;
    const int64_t age = now - pace->polled_at;
    if (left_of_batch(worker) == 0 && (pace->has_backlog || age >= POLL_PERIOD)) {
        poll_for_batch(worker, poller, now, TWILL_NOWAIT, fair_room(worker));
    } else if (age >= BACKLOG_POLL_PERIOD) {
        /* The batch keeps its end, or a slow one would never be over. */
        pace->polled_at = now;
        (void)poller->poll(poller, worker, TWILL_NOWAIT, FEWEST_EVENTS);
    }
}

HOT void polling_attend(struct worker *worker, twill_time now, int64_t elapsed)
{
    struct poller *const poller = scheduler_poller(worker->scheduler);
    if (!poller)
        return;
    poller->flush(poller, worker);
    struct poll_pace *const pace = &worker->pace;
    if (load_relaxed(&worker->scheduler->poller_attended)) {
        pace->is_serving = pace->has_backlog = false;
        return;
    }
    pace->longest_round = MAX(pace->longest_round, elapsed);
    poll_if_due(worker, poller, now);
    if (pace->has_backlog)
        worker->rounds_turn =
            MIN(worker->rounds_turn, load_relaxed(&worker->turns) + left_of_batch(worker));
}
