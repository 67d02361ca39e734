/*
 * The one place that decides the order of turns.
 *
 * A worker serves one source at a time (tier.h), and that is a *visit*. It takes the fibers that
 * were there when it began, and those that they put in `next`, and ends with the time
 * slice at the latest. The next visit goes to the waiting source that has used least time, in the
 * tier that has used least of its share. A visit to `fresh` is open-ended instead, and follows the
 * plain order.
 */
#ifndef TWILL_CORE_SCHED_VISIT_H
#define TWILL_CORE_SCHED_VISIT_H

#include "core/sched/run_queue.h"

/* On the scheduler's stack: the next fiber from any source but other workers, or NULL. */
struct twill_fiber *visit_choose(struct run_queue *queue);

/* For the end of a time slice. */
void visit_end_pass(struct run_queue *queue);

/* Has the scheduler choose afresh after this turn. */
static inline void visit_cut_short(struct run_queue *queue)
{
    queue->visit.is_cut_short = true;
    queue->direct_until = 0;
}

/* Whether fibers may pick their own successors. */
static inline bool visit_is_direct(const struct run_queue *queue)
{
    return queue->visit.tier == &queue->normal && !queue->visit.is_cut_short;
}

/* Whether the plain order has every fiber of the tier, so that finding none means there is none. */
static inline bool visit_is_alone(const struct run_queue *queue)
{
    return !queue->gate && !queue->visit.has_rivals;
}

#endif
