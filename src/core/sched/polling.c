#include "core/sched/polling.h"

#include "core/sched/worker.h"

static struct deque *events_of(struct worker *worker)
{
    return tier_deque(&worker->queue.normal, SOURCE_EVENTS);
}

/* By this worker, or by thieves. */
static bool batch_is_served(struct worker *worker)
{
    return deque_has_passed(events_of(worker), worker->pace.batch_end);
}

static HOT void poll_for_batch(struct worker *worker, struct poller *poller, twill_time now,
                               twill_time deadline, size_t room)
{
    const bool has_backlog = poller->poll(poller, worker, deadline, room);
    worker->pace = (struct poll_pace){now, deque_end(events_of(worker)), has_backlog};
}

HOT void polling_wait(struct worker *worker, struct poller *poller, twill_time now,
                      twill_time deadline)
{
    poll_for_batch(worker, poller, now, deadline, EVENTS_IN_A_BATCH);
}

HOT bool polling_wants_more(struct worker *worker)
{
    return worker->pace.has_backlog && batch_is_served(worker);
}

HOT void polling_flush(struct worker *worker)
{
    struct poller *const poller = scheduler_poller(worker->scheduler);
    if (poller)
        poller->flush(poller, worker);
}

HOT void polling_maintain(struct worker *worker, twill_time now)
{
    struct poller *const poller = scheduler_poller(worker->scheduler);
    if (!poller)
        return;
    poller->flush(poller, worker);
    struct poll_pace *const pace = &worker->pace;
    const int64_t age = now - pace->polled_at;
    if (load_relaxed(&worker->scheduler->poller_attended))
        pace->has_backlog = false;
    else if (run_queue_has_priorities(&worker->queue))
        poll_for_batch(worker, poller, now, TWILL_NOWAIT, MOST_EVENTS);
    else if (batch_is_served(worker) ? pace->has_backlog || age >= POLL_PERIOD
                                     : age >= LONGEST_POLL_PERIOD)
        poll_for_batch(worker, poller, now, TWILL_NOWAIT, EVENTS_IN_A_BATCH);
}
