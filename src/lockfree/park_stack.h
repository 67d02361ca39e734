/*
 * The park stack: the sleepers of a channel's side, or a runtime's idle workers. It grew from the
 * one in PhotonLibOS's ring channel.
 *
 * A sleeper publishes a slot, fences, and looks at its condition again. A waker changes the
 * condition, fences, and looks at the stack. One of the two sees the other. Neither ever waits for
 * another thread, and while nobody sleeps a waker only reads one word.
 *
 * `top` holds the slots that have arrived, newest first, and these bits:
 *
 *     SOLE      that slot is the only one anywhere, so one CAS takes it
 *     HELD      somebody, the holder, is working on the lists
 *     LISTED    a list is not empty
 *     OWED      a waker met the holder, and left its wakes in `owed`
 *
 * The holder moves arrivals to `listed`, a doubly linked list, from which a slot leaves in constant
 * time, at either end or from the middle. It cannot unlock while OWED is set, so it relays the
 * wakes of those it kept out, and a woken sleeper has nothing to pass on.
 *
 * A sleeper that was woken in vain comes back as a loser. Losers have a list of their own, and go
 * before all others, in the order in which they came back.
 *
 * A slot lives in its sleeper's frame. A waker that wins the slot's verdict may use it until it
 * resumes the sleeper. One that loses marks it gone as its last touch, and the sleeper waits for
 * that.
 */
#ifndef TWILL_LOCKFREE_PARK_STACK_H
#define TWILL_LOCKFREE_PARK_STACK_H

#include "base/atomic.h"
#include "base/list.h"
#include "lockfree/verdict.h"

#define PARK_SOLE ((uintptr_t)1)
#define PARK_HELD ((uintptr_t)2)
#define PARK_LISTED ((uintptr_t)4)
#define PARK_OWED ((uintptr_t)8)
#define PARK_BITS ((uintptr_t)15)

/* More wakes than there can be sleepers, and few enough to be added up. */
#define PARK_EVERYONE (UINT64_C(1) << 40)

enum park_place { PARK_ARRIVED, PARK_ARRIVED_AS_LOSER, PARK_IN_LISTED, PARK_IN_LOSERS, PARK_GONE };

struct park_slot {
    alignas(16) struct list_node node;
    struct park_slot *next; /* the arrival before it; later, the next one woken */
    struct verdict *verdict;
    ATOMIC(uint32_t) place;
};

/* Zero is an empty stack that wakes the newest first. */
struct park_stack {
    ATOMIC(uintptr_t) top;
    ATOMIC(uint64_t) owed;
    struct list listed; /* these two are oldest first, and the holder's */
    struct list losers;
    /* Called by the holder, if not NULL: which of `listed`, which is not empty, goes next. */
    struct park_slot *(*choose)(struct park_stack *stack);
};

/* What a call leaves its caller to do. */
struct park_wakes {
    struct park_slot *first; /* the slots it won, whose sleepers the caller must resume */
    uint64_t unspent;        /* wakes, its own or owed, for which there was no sleeper */
};

static inline struct park_slot *park_newest_arrival(uintptr_t top)
{
    return (struct park_slot *)(top & ~PARK_BITS);
}

/* For a waker, after its fence. */
static inline bool park_stack_is_empty(const struct park_stack *stack)
{
    return load_relaxed(&stack->top) == 0;
}

/* The verdict is open. Ends in a fence, after which the sleeper must look again. */
static inline void park_stack_publish_as(struct park_stack *stack, struct park_slot *slot,
                                         struct verdict *verdict, bool is_loser)
{
    slot->verdict = verdict;
    store_relaxed(&slot->place, is_loser ? PARK_ARRIVED_AS_LOSER : PARK_ARRIVED);
    uintptr_t top = load_relaxed(&stack->top);
    uintptr_t bits;
    do {
        slot->next = NULL;
        bits = PARK_SOLE;
        if (unlikely(top != 0)) {
            slot->next = park_newest_arrival(top);
            bits = top & PARK_BITS & ~PARK_SOLE;
        }
        /* Pairs with park_stack_take_sole, park_stack_try_lock and park_stack_serve. */
    } while (!cas(&stack->top, &top, (uintptr_t)slot | bits, RELEASE));
    /*
     * Pairs with the waker's fence: it sees our slot, or our second look sees its change. It is
     * also the fence after verdict_open, which pairs with the one in verdict_signal.
     */
    fence_after_rmw();
}

static inline void park_stack_publish(struct park_stack *stack, struct park_slot *slot,
                                      struct verdict *verdict)
{
    park_stack_publish_as(stack, slot, verdict, false);
}

/* Claims the verdict of a slot that is out of the stack. If that fails, the slot may be gone. */
static inline bool park_slot_win(struct park_slot *slot)
{
    const bool won = verdict_claim(slot->verdict);
    slot->next = NULL;
    /* Pairs with park_stack_try_leave: our touches come before the frame's reuse. */
    store_release(&slot->place, PARK_GONE);
    return won;
}

/* From here to park_stack_serve, the caller is the holder. */
static inline void park_stack_list_arrivals(struct park_stack *stack, uintptr_t top)
{
    struct park_slot *oldest = NULL;
    for (struct park_slot *slot = park_newest_arrival(top); slot;) {
        struct park_slot *const older = slot->next;
        slot->next = oldest;
        oldest = slot;
        slot = older;
    }
    for (struct park_slot *slot = oldest; slot; slot = slot->next) {
        const bool is_loser = load_relaxed(&slot->place) == PARK_ARRIVED_AS_LOSER;
        list_append(is_loser ? &stack->losers : &stack->listed, &slot->node);
        store_relaxed(&slot->place, is_loser ? PARK_IN_LOSERS : PARK_IN_LISTED);
    }
}

/* These two need `listed` not to be empty. */
static inline struct park_slot *park_stack_oldest(struct park_stack *stack)
{
    return container_of(stack->listed.first, struct park_slot, node);
}

static inline struct park_slot *park_stack_newest(struct park_stack *stack)
{
    return container_of(stack->listed.first->prev, struct park_slot, node);
}

static inline bool park_stack_has_listed(const struct park_stack *stack)
{
    return !list_is_empty(&stack->listed) || !list_is_empty(&stack->losers);
}

/* Takes out the slot that goes next; there is one. */
static inline struct park_slot *park_stack_take_next(struct park_stack *stack)
{
    if (unlikely(!list_is_empty(&stack->losers)))
        return container_of(list_shift(&stack->losers), struct park_slot, node);
    struct park_slot *const slot = stack->choose ? stack->choose(stack) : park_stack_newest(stack);
    list_remove(&stack->listed, &slot->node);
    return slot;
}

/* False if a wake is owed, or if one is unspent and a sleeper has arrived. */
static inline bool park_stack_try_unlock(struct park_stack *stack, uint64_t unspent)
{
    const uintptr_t listed = park_stack_has_listed(stack) ? PARK_LISTED : 0;
    uintptr_t top = PARK_HELD;
    /* Pairs with park_stack_try_lock: the next holder sees the lists as we left them. */
    while (!cas(&stack->top, &top, (top & ~PARK_BITS) | listed, RELEASE)) {
        if ((top & PARK_OWED) || unspent > 0)
            return false;
    }
    return true;
}

/* Spends `count` wakes and all that are owed, and unlocks. */
static inline struct park_wakes park_stack_serve(struct park_stack *stack, uint64_t count)
{
    struct park_wakes wakes = {NULL, count};
    struct park_slot *last = NULL;
    for (;;) {
        while (wakes.unspent > 0 && park_stack_has_listed(stack)) {
            struct park_slot *const slot = park_stack_take_next(stack);
            if (!park_slot_win(slot))
                continue;
            if (last)
                last->next = slot;
            else
                wakes.first = slot;
            last = slot;
            wakes.unspent--;
        }
        if (park_stack_try_unlock(stack, wakes.unspent))
            return wakes;
        /* Pairs with park_stack_publish_as, and with the CAS that sets OWED. */
        const uintptr_t top = exchange(&stack->top, PARK_HELD, ACQUIRE);
        park_stack_list_arrivals(stack, top);
        /* Pairs with the add to `owed`: the sleeper that we wake sees that waker's change. */
        if (top & PARK_OWED)
            wakes.unspent += exchange(&stack->owed, UINT64_C(0), ACQUIRE);
    }
}

/* Makes the caller the holder. `*top` is what it last saw, and does not have HELD. */
/* NOLINTNEXTLINE(readability-non-const-parameter): a failed CAS writes it */
static inline bool park_stack_try_lock(struct park_stack *stack, uintptr_t *top)
{
    /* Pairs with park_stack_publish_as and park_stack_try_unlock. */
    if (!cas(&stack->top, top, PARK_HELD, ACQUIRE))
        return false;
    park_stack_list_arrivals(stack, *top);
    return true;
}

static NOINLINE __attribute__((unused)) struct park_wakes
park_stack_wake_slow(struct park_stack *stack, uint64_t count)
{
    uintptr_t top = load_relaxed(&stack->top);
    while (!(top & PARK_HELD)) {
        if (park_stack_try_lock(stack, &top))
            return park_stack_serve(stack, count);
    }
    /* Pairs with the exchange of `owed`, here and in park_stack_serve. */
    fetch_add(&stack->owed, count, RELEASE);
    for (;;) {
        if (!(top & PARK_HELD)) {
            if (park_stack_try_lock(stack, &top))
                return park_stack_serve(stack, exchange(&stack->owed, UINT64_C(0), ACQUIRE));
            /* Pairs with the exchange of `top` in park_stack_serve, which then finds our add. */
        } else if (cas(&stack->top, &top, top | PARK_OWED, RELEASE)) {
            const struct park_wakes left_to_holder = {NULL, 0};
            return left_to_holder;
        }
    }
}

/* Takes the slot out if it is the only one, for the caller to win. `top` has just been read. */
static ALWAYS_INLINE bool park_stack_take_sole(struct park_stack *stack, uintptr_t top)
{
    /* Pairs with park_stack_publish_as. The slot is not read before this, so ABA is harmless. */
    return likely(top & PARK_SOLE) && cas(&stack->top, &top, (uintptr_t)0, ACQUIRE);
}

/* Wins up to `count` sleepers, or has the holder do so; it may win more on others' behalf. */
static ALWAYS_INLINE struct park_wakes park_stack_wake(struct park_stack *stack, uint64_t count)
{
    struct park_wakes wakes = {NULL, count};
    const uintptr_t top = load_relaxed(&stack->top);
    if (likely(top == 0))
        return wakes;
    if (!park_stack_take_sole(stack, top))
        return park_stack_wake_slow(stack, count);
    if (likely(park_slot_win(park_newest_arrival(top)))) {
        wakes.first = park_newest_arrival(top);
        wakes.unspent--;
    }
    return wakes;
}

/* True once nobody else can touch the slot. In that case the stack is not touched either. */
static inline bool park_slot_is_gone(const struct park_slot *slot)
{
    /* Pairs with park_slot_win. */
    return load_acquire(&slot->place) == PARK_GONE;
}

/*
 * Withdraws a slot whose wait is over. False if another thread is in the way for a moment: try
 * again. Either way the caller must resume *wakes, since it may have been the holder.
 */
static inline bool park_stack_try_leave(struct park_stack *stack, struct park_slot *slot,
                                        struct park_wakes *wakes)
{
    wakes->first = NULL;
    wakes->unspent = 0;
    if (park_slot_is_gone(slot))
        return true;
    uintptr_t top = load_relaxed(&stack->top);
    if (top == ((uintptr_t)slot | PARK_SOLE))
        return cas(&stack->top, &top, (uintptr_t)0, RELAXED);
    if (top == 0 || (top & PARK_HELD) || !park_stack_try_lock(stack, &top))
        return false;
    const uint32_t place = load_relaxed(&slot->place);
    const bool listed = place == PARK_IN_LISTED || place == PARK_IN_LOSERS;
    if (listed)
        list_remove(place == PARK_IN_LOSERS ? &stack->losers : &stack->listed, &slot->node);
    *wakes = park_stack_serve(stack, 0);
    return listed;
}

#endif
