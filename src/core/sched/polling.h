/*
 * When a worker polls for I/O, and how many events it takes.
 *
 * While a woken fiber waits in the queue, its stack and its socket drop out of the cache. So a
 * worker takes a small batch, and polls again only after one turn for each event, plus a few spare
 * turns. Any fiber's turn counts. Beside busy fibers the queue therefore grows until I/O has most
 * of the turns, and without them the spare turns shrink it again.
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
    uint64_t due_turn;      /* no poll comes before this turn, unless it is overdue */
    int64_t longest_slice;  /* since the last poll */
    int64_t longest_before; /* of earlier ones, halved at each poll */
    bool has_backlog;       /* the last poll may have left events behind */
};

/* For an idle worker that attends to the poller. */
void polling_wait(struct worker *worker, struct poller *poller, twill_time now,
                  twill_time deadline);

/* For a maintenance, `elapsed` after the last. Returns the most turns that may pass to the next. */
uint64_t polling_maintain(struct worker *worker, twill_time now, int64_t elapsed);

#endif
