/*
 * The word on which a fiber's end meets its joiner. Whoever comes second frees the descriptor.
 *
 *     JOIN_RUNNING      the handle is held, and nobody waits
 *     a verdict         the joiner's, which is open
 *     JOIN_DETACHED     the handle is released
 *     JOIN_WAKING       the fiber has ended, and may still touch the joiner's verdict
 *     JOIN_ENDED        the result is there; also the state of a free descriptor
 */
#ifndef TWILL_LOCKFREE_JOIN_WORD_H
#define TWILL_LOCKFREE_JOIN_WORD_H

#include "base/atomic.h"
#include "lockfree/verdict.h"

#define JOIN_ENDED ((uintptr_t)0)
#define JOIN_RUNNING ((uintptr_t)1)
#define JOIN_DETACHED ((uintptr_t)2)
#define JOIN_WAKING ((uintptr_t)3)

struct join_word {
    ATOMIC(uintptr_t) state;
};

struct join_ending {
    bool detached;          /* the fiber frees its own descriptor */
    struct verdict *joiner; /* won, and to be resumed; or NULL */
};

static inline bool join_has_ended(const struct join_word *word)
{
    /* Pairs with join_end: the result is visible, and the fiber touches the descriptor no more. */
    return load_acquire(&word->state) == JOIN_ENDED;
}

/* For the fiber, once its result is stored. */
static inline struct join_ending join_end(struct join_word *word)
{
    struct join_ending ending = {false, NULL};
    /* The acquires pair with join_register and join_detach, the releases with join_has_ended. */
    uintptr_t state = load_acquire(&word->state);
    for (;;) {
        if (likely(state == JOIN_RUNNING)) {
            if (cas(&word->state, &state, JOIN_ENDED, ACQ_REL))
                return ending;
        } else if (state == JOIN_DETACHED) {
            store_relaxed(&word->state, JOIN_ENDED);
            ending.detached = true;
            return ending;
        } else if (cas(&word->state, &state, JOIN_WAKING, ACQUIRE)) {
            if (verdict_claim((struct verdict *)state))
                ending.joiner = (struct verdict *)state;
            store_release(&word->state, JOIN_ENDED);
            return ending;
        }
    }
}

/* Returns the state that it found: JOIN_RUNNING on success, which ends in a fence. */
static inline uintptr_t join_register(struct join_word *word, struct verdict *joiner)
{
    uintptr_t state = JOIN_RUNNING;
    /* Pairs with join_end, both ways: it sees our open verdict, or we see its result. */
    if (cas(&word->state, &state, (uintptr_t)joiner, ACQ_REL)) {
        /* Pairs with the fence in verdict_signal. */
        fence_after_rmw();
    }
    return state;
}

/* For a joiner whose wait is over. False if the fiber has ended: wait for join_has_ended. */
static inline bool join_withdraw(struct join_word *word, struct verdict *joiner)
{
    uintptr_t state = (uintptr_t)joiner;
    return cas(&word->state, &state, JOIN_RUNNING, RELAXED);
}

/* Returns the state that it found: with JOIN_ENDED the caller frees the descriptor. */
static inline uintptr_t join_detach(struct join_word *word)
{
    uintptr_t state = JOIN_RUNNING;
    /* Pairs with join_end, both ways: the last use comes before the free. */
    (void)cas(&word->state, &state, JOIN_DETACHED, ACQ_REL);
    return state;
}

#endif
