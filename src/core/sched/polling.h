/*
 * When a worker polls for I/O, and how many events it takes.
 *
 * A fiber whose event has been taken goes cold while it queues, and so does its socket. So a worker
 * takes few events, and leaves the rest in the kernel until it has made a turn for each, and a few
 * more. Any fiber's turn counts. Beside other ready fibers the events in the queue therefore build
 * up, until they have most of the turns; and without, those few more turns empty the queue again.
 */
#ifndef TWILL_CORE_SCHED_POLLING_H
#define TWILL_CORE_SCHED_POLLING_H

#include <stdbool.h>
#include <stdint.h>

#include <twill/time.h>

struct poller;
struct worker;

enum { FEWEST_EVENTS = 32, EVENTS_FOR_A_SPARE_TURN = 16 };

struct poll_pace {
    twill_time polled_at;
    uint64_t due_turn;      /* no poll comes before this turn, unless it is overdue */
    int64_t longest_round;  /* since the last poll */
    int64_t longest_before; /* of earlier ones, halved at each poll */
    uint32_t replies_expected;
    bool has_backlog; /* the last poll may have left events behind */
};

/* For an idle worker that attends to the poller. */
void polling_wait(struct worker *worker, struct poller *poller, twill_time now,
                  twill_time deadline);

/* For the end of a round that took `elapsed`. It may bring the next one forward. */
void polling_attend(struct worker *worker, twill_time now, int64_t elapsed);

#endif
