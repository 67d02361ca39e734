#include "core/sched/polling.h"

#include "core/sched/worker.h"

#define POLL_PERIOD (250 * TWILL_US)
/* However slow the turns are, since pinned fibers and rings do not queue behind them. */
#define LONGEST_POLL_PERIOD (2 * TWILL_MS)
/* About the least that it takes to serve an event. */
#define EVENT_TIME (2 * TWILL_US)

/* Since the queue was `queued` long. Thieves can make it fewer. */
static uint32_t count_woken(struct worker *worker, uint32_t queued)
{
    const uint32_t length = fiber_deque_length(&worker->ready);
    return length > queued ? length - queued : 0;
}

static void put_off_next_poll(struct worker *worker, uint32_t woken)
{
    const uint64_t turn = load_relaxed(&worker->turns);
    const uint64_t due = MAX(worker->pace.due_turn, turn) + woken + woken / EVENTS_FOR_A_SPARE_TURN;
    /* A shorter queue has been stolen from, or needs no spare turns to empty. */
    worker->pace.due_turn = MIN(due, turn + fiber_deque_length(&worker->ready));
}

/* A reply that goes through a ring takes its fiber a second turn, which is allowed for once. */
static void flush(struct worker *worker, struct poller *poller)
{
    const uint32_t queued = fiber_deque_length(&worker->ready);
    poller->flush(poller, worker);
    const uint32_t replies = MIN(count_woken(worker, queued), worker->pace.replies_expected);
    worker->pace.replies_expected -= replies;
    put_off_next_poll(worker, replies);
}

static HOT void poll_for_batch(struct worker *worker, struct poller *poller, twill_time now,
                               twill_time deadline, size_t room)
{
    struct poll_pace *const pace = &worker->pace;
    const uint32_t queued = fiber_deque_length(&worker->ready);
    pace->has_backlog = poller->poll(poller, worker, deadline, room);
    pace->polled_at = now;
    pace->longest_before = MAX(pace->longest_round, pace->longest_before / 2);
    pace->longest_round = 0;
    const uint32_t woken = count_woken(worker, queued);
    pace->replies_expected = pace->has_backlog ? woken : 0;
    put_off_next_poll(worker, woken);
}

HOT void polling_wait(struct worker *worker, struct poller *poller, twill_time now,
                      twill_time deadline)
{
    poll_for_batch(worker, poller, now, deadline, FEWEST_EVENTS);
}

/* Enough to match a long turn that recurs. One that does not is more likely an interrupt. */
static size_t room_for_time(const struct poll_pace *pace)
{
    const int64_t long_turn = MIN(pace->longest_round, pace->longest_before);
    return MAX((size_t)(long_turn / EVENT_TIME), FEWEST_EVENTS);
}

static void poll_if_due(struct worker *worker, struct poller *poller, twill_time now)
{
    const struct poll_pace *const pace = &worker->pace;
    const int64_t age = now - pace->polled_at;
    if (load_relaxed(&worker->turns) >= pace->due_turn && (pace->has_backlog || age >= POLL_PERIOD))
        poll_for_batch(worker, poller, now, TWILL_NOWAIT,
                       MAX(room_for_time(pace), fiber_deque_length(&worker->ready)));
    else if (age >= LONGEST_POLL_PERIOD)
        poll_for_batch(worker, poller, now, TWILL_NOWAIT, room_for_time(pace));
}

HOT void polling_attend(struct worker *worker, twill_time now, int64_t elapsed)
{
    struct poller *const poller = scheduler_poller(worker->scheduler);
    if (!poller)
        return;
    flush(worker, poller);
    if (load_relaxed(&worker->scheduler->poller_attended))
        return;
    struct poll_pace *const pace = &worker->pace;
    pace->longest_round = MAX(pace->longest_round, elapsed);
    poll_if_due(worker, poller, now);
    if (pace->has_backlog)
        worker->rounds_turn = MIN(worker->rounds_turn, pace->due_turn);
}
