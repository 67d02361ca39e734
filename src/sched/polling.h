/*
 * When a worker polls for I/O, and how many events it takes.
 *
 * A fiber whose event has been taken goes cold while it queues, and so does its socket. So a worker
 * takes few events, and leaves a backlog in the kernel until it has served those. It takes more as
 * other work competes, so that a backlog keeps its share of the worker.
 */
#ifndef TWILL_SCHED_POLLING_H
#define TWILL_SCHED_POLLING_H

#include <stdbool.h>
#include <stdint.h>

#include <twill/time.h>

struct poller;
struct worker;

enum { FEWEST_EVENTS = 32 };

struct poll_pace {
    twill_time polled_at;
    int64_t longest_round;  /* since the last batch was taken */
    int64_t longest_before; /* the same, for the batch before */
    uint32_t batch_end;     /* the place in the ready queue just past the last batch */
    bool is_serving;        /* the last batch may still be in the queue */
    bool has_backlog;       /* the kernel may have had more than there was room for */
};

/* For an idle worker that attends to the poller. */
void polling_wait(struct worker *worker, struct poller *poller, twill_time now,
                  twill_time deadline);

/* For the end of a round that took `elapsed`. It may bring the next one forward. */
void polling_attend(struct worker *worker, twill_time now, int64_t elapsed);

#endif
