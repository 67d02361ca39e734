/*
 * How workers fall asleep and are woken, so that work never waits while a worker sleeps.
 *
 * A worker is busy, searching or asleep. Whoever adds work wakes a sleeper only if nobody searches,
 * since a searcher promises to look again when it stops:
 *  - one that goes to sleep looks after idle_set_park;
 *  - the last one to find work looks after idle_set_stop_searching, and wakes the next.
 * A sleeper counts as searching from the moment that it is chosen, so a burst wakes one at a time.
 */
#ifndef TWILL_LOCKFREE_IDLE_SET_H
#define TWILL_LOCKFREE_IDLE_SET_H

#include "base/atomic.h"
#include "lockfree/park_stack.h"

struct idle_set {
    ATOMIC(uint32_t) searching;
    struct park_stack sleepers;
};

/* Exact if the caller fenced after adding its work. */
static inline bool idle_set_needs_wake(const struct idle_set *set)
{
    return !park_stack_is_empty(&set->sleepers) && load_relaxed(&set->searching) == 0;
}

/* True if the caller was the last searcher, and so must look for more work. Ends in a fence. */
static inline bool idle_set_stop_searching(struct idle_set *set, uint32_t count)
{
    const bool was_last = fetch_sub(&set->searching, count, RELAXED) == count;
    /* Pairs with the fence after adding work: the adder sees us stop, or we see the work. */
    fence_after_rmw();
    return was_last;
}

static inline void idle_set_start_searching(struct idle_set *set)
{
    fetch_add(&set->searching, 1U, RELAXED);
}

/*
 * Chooses a sleeper unless somebody searches, and returns the slots to wake. `wakes` is empty, or
 * comes from park_stack_try_leave.
 */
static inline struct park_slot *idle_set_settle(struct idle_set *set, struct park_wakes wakes,
                                                bool wake)
{
    for (;;) {
        /* An unspent wake was counted as a searcher. Others may have relied on it: look again. */
        if (wakes.unspent > 0)
            wake = idle_set_stop_searching(set, (uint32_t)wakes.unspent);
        uint32_t nobody = 0;
        if (wakes.first || !wake || park_stack_is_empty(&set->sleepers) ||
            !cas(&set->searching, &nobody, 1U, RELAXED))
            return wakes.first;
        wakes = park_stack_wake(&set->sleepers, 1);
        wake = false;
    }
}

static inline struct park_slot *idle_set_wake_one(struct idle_set *set)
{
    const struct park_wakes none = {NULL, 0};
    return idle_set_settle(set, none, true);
}

/* A searcher stops, and may be chosen from now on. Ends in a fence; then it must look again. */
static inline void idle_set_park(struct idle_set *set, struct park_slot *slot,
                                 struct verdict *verdict)
{
    verdict_open(verdict, 0);
    park_stack_publish(&set->sleepers, slot, verdict);
    (void)idle_set_stop_searching(set, 1);
}

/* Chooses one sleeper in particular, perhaps the caller. It must then leave the stack itself. */
static inline bool idle_set_choose(struct idle_set *set, struct verdict *verdict)
{
    if (!verdict_claim(verdict))
        return false;
    idle_set_start_searching(set);
    return true;
}

#endif
