/*
 * The mutex's one word: three bits, and the first node of its list of waiters.
 *
 *     LOCKED     the mutex is held
 *     EDITING    somebody is changing the list; only they may change the pointer
 *     WAKING     a waiter has been woken and has yet to try, so unlocking need wake no other
 *
 * Newcomers barge, as in Go's and WebKit's locks. A woken waiter that loses goes back to the front,
 * and one that is marked as starving is handed the mutex without its ever being unlocked.
 *
 * The steps that need the list return MUTEX_BUSY while another thread edits it: try again.
 */
#ifndef TWILL_LOCKFREE_MUTEX_WORD_H
#define TWILL_LOCKFREE_MUTEX_WORD_H

#include "base/atomic.h"
#include "base/list.h"
#include "lockfree/verdict.h"

#define MUTEX_LOCKED ((uintptr_t)1)
#define MUTEX_EDITING ((uintptr_t)2)
#define MUTEX_WAKING ((uintptr_t)4)
#define MUTEX_BITS ((uintptr_t)7)

struct mutex_word {
    ATOMIC(uintptr_t) state;
};

enum mutex_place {
    MUTEX_OUTSIDE,
    MUTEX_QUEUED,
    MUTEX_WOKEN, /* and so the one who must clear WAKING */
    MUTEX_OWNER,
};

struct mutex_waiter {
    struct list_node node;
    struct verdict *verdict;
    enum mutex_place place;
    bool starving;
};

enum mutex_step { MUTEX_DONE, MUTEX_BUSY, MUTEX_NOT_LOCKED };

static inline struct list mutex_list_of(uintptr_t state)
{
    struct list list = {(struct list_node *)(state & ~MUTEX_BITS)};
    return list;
}

static inline uintptr_t mutex_state_of(const struct list *list, uintptr_t bits)
{
    struct list_node *const first = list->first;
    return (uintptr_t)first | bits;
}

/* Every acquire of LOCKED or EDITING below pairs with the release that cleared that bit. */
static inline bool mutex_try_lock(struct mutex_word *word)
{
    return !(fetch_or(&word->state, MUTEX_LOCKED, ACQUIRE) & MUTEX_LOCKED);
}

/* A waiter's try, which writes nothing unless it may succeed. */
static inline bool mutex_try_lock_as(struct mutex_word *word, const struct mutex_waiter *waiter)
{
    const uintptr_t cleared = waiter->place == MUTEX_WOKEN ? MUTEX_WAKING : 0;
    uintptr_t state = load_relaxed(&word->state);
    while (!(state & MUTEX_LOCKED)) {
        if (cas(&word->state, &state, (state | MUTEX_LOCKED) & ~cleared, ACQUIRE))
            return true;
    }
    return false;
}

/* Meanwhile others may have changed LOCKED and cleared WAKING. */
static inline void mutex_end_edit(struct mutex_word *word, const struct list *list)
{
    const uintptr_t kept = MUTEX_LOCKED | MUTEX_WAKING;
    uintptr_t state = load_relaxed(&word->state);
    while (!cas(&word->state, &state, mutex_state_of(list, state & kept), RELEASE)) {
    }
}

/* Queues a waiter if the mutex is locked, and opens its verdict to the `heeded` signals. */
static inline enum mutex_step mutex_enqueue(struct mutex_word *word, struct mutex_waiter *waiter,
                                            uint32_t heeded)
{
    const bool was_woken = waiter->place == MUTEX_WOKEN;
    uintptr_t state = load_relaxed(&word->state);
    if (!(state & MUTEX_LOCKED))
        return MUTEX_NOT_LOCKED;
    const uintptr_t editing = (state | MUTEX_EDITING) & ~(was_woken ? MUTEX_WAKING : 0);
    if ((state & MUTEX_EDITING) || !cas(&word->state, &state, editing, ACQUIRE))
        return MUTEX_BUSY;
    struct list list = mutex_list_of(state);
    if (was_woken)
        list_prepend(&list, &waiter->node);
    else
        list_append(&list, &waiter->node);
    waiter->place = MUTEX_QUEUED;
    verdict_open(waiter->verdict, heeded);
    mutex_end_edit(word, &list);
    return MUTEX_DONE;
}

/* Takes a waiter out of the list, if it is there. One that an unlock has won keeps its `place`. */
static inline enum mutex_step mutex_withdraw(struct mutex_word *word, struct mutex_waiter *waiter)
{
    uintptr_t state = load_relaxed(&word->state);
    if ((state & MUTEX_EDITING) || !cas(&word->state, &state, state | MUTEX_EDITING, ACQUIRE))
        return MUTEX_BUSY;
    struct list list = mutex_list_of(state);
    if (waiter->place == MUTEX_QUEUED) {
        list_remove(&list, &waiter->node);
        waiter->place = MUTEX_OUTSIDE;
    }
    mutex_end_edit(word, &list);
    return MUTEX_DONE;
}

/*
 * For a woken waiter that will not try after all. True if that took the mutex, which the caller
 * must then unlock. Either way, it is an unlock that wakes the next waiter.
 */
static inline bool mutex_decline(struct mutex_word *word)
{
    uintptr_t state = load_relaxed(&word->state);
    while (!cas(&word->state, &state, (state | MUTEX_LOCKED) & ~MUTEX_WAKING, ACQUIRE)) {
    }
    return !(state & MUTEX_LOCKED);
}

/* Fails if anybody waits, or has been woken. */
static inline bool mutex_try_unlock_alone(struct mutex_word *word)
{
    uintptr_t state = MUTEX_LOCKED;
    return cas(&word->state, &state, (uintptr_t)0, RELEASE);
}

/* On MUTEX_DONE the mutex may be gone, and the caller must resume *woken unless it is NULL. */
static inline enum mutex_step mutex_unlock(struct mutex_word *word, struct verdict **woken)
{
    *woken = NULL;
    uintptr_t state = load_relaxed(&word->state);
    while (state == MUTEX_LOCKED || (state & MUTEX_LOCKED && state & MUTEX_WAKING)) {
        if (cas(&word->state, &state, state & ~MUTEX_LOCKED, RELEASE))
            return MUTEX_DONE;
    }
    if (!(state & MUTEX_LOCKED))
        return MUTEX_NOT_LOCKED;
    if ((state & MUTEX_EDITING) || !cas(&word->state, &state, state | MUTEX_EDITING, ACQUIRE))
        return MUTEX_BUSY;
    struct list list = mutex_list_of(state);
    uintptr_t bits = 0;
    while (!*woken && !list_is_empty(&list)) {
        struct mutex_waiter *const waiter =
            container_of(list_shift(&list), struct mutex_waiter, node);
        waiter->place = MUTEX_OUTSIDE;
        if (verdict_claim(waiter->verdict)) {
            *woken = waiter->verdict;
            waiter->place = waiter->starving ? MUTEX_OWNER : MUTEX_WOKEN;
            bits = waiter->starving ? MUTEX_LOCKED : MUTEX_WAKING;
        }
    }
    /* With LOCKED and EDITING both ours nobody can have changed the word, so a store will do. */
    store_release(&word->state, mutex_state_of(&list, bits));
    return MUTEX_DONE;
}

#endif
