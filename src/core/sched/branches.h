/*
 * Keeps new fibers from being buried. Newest first is what bounds the memory of a fork-join, but it
 * would leave other new fibers beneath one, or beneath an endless chain of spawns. So a visit to
 * any other source ends by taking the new fibers that it has not run back out of `fresh`. Those
 * that woken or posted fibers spawned go to `spawned`. Those of new fibers become a branch.
 *
 * A *branch* is a stack of new fibers that is put on top of `fresh` for one visit. Branches take
 * turns, so unrelated fork-joins share the worker, and each still goes depth first.
 *
 * Within a stack, *aging* starts the oldest fiber. If that *forks*, leaving several more, it has
 * opened another branch, which costs memory. Both stacks then go to `forks`, where they hold up no
 * others, and are aged only after a rest that grows each time. `fresh` has such a rest too. The
 * oldest fiber of all those stacks goes first, or the branches that aging opens would use up its
 * turns.
 *
 * Only *forkers* bear those rests: fibers whose function has been seen to fork. Any other that is
 * found among them is a *stray*, and goes to `branches`, which is aged with no rest. Strays may be
 * the tree's own leaves, so it sheds no more until they have started.
 */
#ifndef TWILL_CORE_SCHED_BRANCHES_H
#define TWILL_CORE_SCHED_BRANCHES_H

#include "core/sched/tier.h"

/* Whether the oldest fiber in `fresh` may have a visit. */
bool branches_may_age(struct tier *tier, twill_time now);

/* Makes a branch of `fresh`, so that a rescuer never takes two stacks there for one. */
void branches_shelve_fresh(struct tier *tier);

/* At the end of a time slice: now and then, takes the strays out of `fresh`. */
void branches_sift_fresh(struct tier *tier, twill_time now);

/* Takes the oldest fiber of `fresh` or `branches`, or NULL. Sets *is_aging if it passes others. */
struct twill_fiber *branches_take_oldest(struct tier *tier, enum source source, bool *is_aging);

/* Puts the first branch of `forks` on top of `fresh`. True if it took just the oldest, to age it.
 */
bool branches_resume_fork(struct tier *tier, twill_time now);

static inline bool branches_hold_back_forks(struct tier *tier)
{
    return !deque_has_passed(tier_deque(tier, SOURCE_BRANCHES), tier->branches.forks_strays_end);
}

/* After a visit to any source but `fresh`, which ended at `floor` when the visit began. */
void branches_end_visit(struct tier *tier, enum source source, uint32_t floor, bool has_aged,
                        twill_time now);

/* These take stacks whole, since each piece of one would be a branch. They count the fibers. */
uint32_t branches_steal_one(struct tier *tier, struct tier *victim, enum source source);
uint32_t branches_steal_all(struct tier *tier, struct tier *victim);

static inline bool branches_are_in(enum source source)
{
    return source == SOURCE_BRANCHES || source == SOURCE_FORKS;
}

/* Whether a visit to it starts new fibers, and so goes on to their children. */
static inline bool branches_grow_in(enum source source)
{
    return source == SOURCE_SPAWNED || source == SOURCE_OLDEST || branches_are_in(source);
}

#endif
