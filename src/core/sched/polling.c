#include "core/sched/polling.h"

#include "core/sched/worker.h"

/* The next poll waits for no more turns than there are fibers ready, since some may be stolen. */
static void limit_wait_to_queue(struct worker *worker)
{
    const uint64_t emptied = worker_turns(worker) + worker_ready_count(worker);
    worker->pace.due_turn = MIN(worker->pace.due_turn, emptied);
}

static HOT void poll_for_batch(struct worker *worker, struct poller *poller, twill_time now,
                               twill_time deadline, size_t room)
{
    struct poll_pace *const pace = &worker->pace;
    const uint32_t queued = worker_ready_count(worker);
    pace->has_backlog = poller->poll(poller, worker, deadline, room);
    pace->polled_at = now;
    pace->longest_before = MAX(pace->longest_slice, pace->longest_before / 2);
    pace->longest_slice = 0;

    /* Thieves may have taken some meanwhile. */
    const uint32_t length = worker_ready_count(worker);
    const uint32_t woken = length > queued ? length - queued : 0;
    pace->due_turn =
        MAX(pace->due_turn, worker_turns(worker)) + woken + woken / EVENTS_FOR_A_SPARE_TURN;
    limit_wait_to_queue(worker);
}

HOT void polling_wait(struct worker *worker, struct poller *poller, twill_time now,
                      twill_time deadline)
{
    poll_for_batch(worker, poller, now, deadline, FEWEST_EVENTS);
}

/* Enough events to last as long as a long turn that recurs, so that I/O gets half the worker. */
static size_t room_for_time(const struct poll_pace *pace)
{
    const int64_t long_turn = MIN(pace->longest_slice, pace->longest_before);
    return MAX((size_t)(long_turn / EVENT_TIME), FEWEST_EVENTS);
}

static void poll_if_due(struct worker *worker, struct poller *poller, twill_time now)
{
    const struct poll_pace *const pace = &worker->pace;
    const int64_t age = now - pace->polled_at;
    if (worker_turns(worker) >= pace->due_turn && (pace->has_backlog || age >= POLL_PERIOD))
        poll_for_batch(worker, poller, now, TWILL_NOWAIT,
                       MAX(room_for_time(pace), worker_ready_count(worker)));
    else if (age >= LONGEST_POLL_PERIOD)
        poll_for_batch(worker, poller, now, TWILL_NOWAIT, room_for_time(pace));
}

HOT uint64_t polling_maintain(struct worker *worker, twill_time now, int64_t elapsed)
{
    struct poller *const poller = scheduler_poller(worker->scheduler);
    if (!poller)
        return UINT64_MAX;
    poller->flush(poller, worker);
    if (load_relaxed(&worker->scheduler->poller_attended))
        return UINT64_MAX;
    struct poll_pace *const pace = &worker->pace;
    pace->longest_slice = MAX(pace->longest_slice, elapsed);
    limit_wait_to_queue(worker);
    poll_if_due(worker, poller, now);
    const uint64_t turn = worker_turns(worker);
    return pace->has_backlog ? MAX(pace->due_turn, turn) - turn : UINT64_MAX;
}
