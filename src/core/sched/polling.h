/*
 * When a worker polls for I/O, and how many events it takes.
 *
 * While a woken fiber waits in the queue, its stack and its socket drop out of the cache. So a
 * worker takes a small batch, and the next only once that has been served. The kernel's own queue
 * knows no priorities, so a worker that has met any takes all that there is, at every maintenance.
 */
#ifndef TWILL_CORE_SCHED_POLLING_H
#define TWILL_CORE_SCHED_POLLING_H

#include <stdbool.h>
#include <stdint.h>

#include <twill/time.h>

struct poller;
struct worker;

struct poll_pace {
    twill_time polled_at;
    uint32_t batch_end; /* a place in the deque of fibers woken by events */
    bool has_backlog;   /* the last poll may have left events behind */
};

/* For an idle worker that attends to the poller. */
void polling_wait(struct worker *worker, struct poller *poller, twill_time now,
                  twill_time deadline);

/* Submits what this worker's fibers have queued. */
void polling_flush(struct worker *worker);

void polling_maintain(struct worker *worker, twill_time now);

/* Whether a backlog's next batch is due, without waiting for the time slice to end. */
bool polling_wants_more(struct worker *worker);

#endif
