/*
 * The one atomic step that decides how a wait ends: by a waker, a timeout, an interrupt, a
 * cancellation, or the waiter's own withdrawal.
 *
 * A waiter opens its verdict and publishes a node. Of all who then claim it, exactly one wins.
 * A winner other than the waiter must resume it, once, and the waiter stays until that happens.
 *
 * Wakers find the waiter through a node that it unlinks before its next wait, so they can never
 * claim the wrong one. Signals and timers have no such node, so each wait's ticket has a serial.
 */
#ifndef TWILL_LOCKFREE_VERDICT_H
#define TWILL_LOCKFREE_VERDICT_H

#include "base/atomic.h"

#define SIGNAL_CANCEL 1U
#define SIGNAL_INTERRUPT 2U
#define VERDICT_OPEN 4U
#define VERDICT_SERIAL_STEP 8U

/* No signal, but the waiter's own mark among them, so that its fast paths test one word. */
#define IN_STRETCH 8U

struct verdict {
    ATOMIC(uint32_t) ticket;  /* 0, or serial | VERDICT_OPEN | the signals that end this wait */
    ATOMIC(uint32_t) signals; /* raised and not yet consumed */
    uint32_t serial;          /* only the waiter uses it */
};

/* The waiter must then fence, and only then look at verdict_pending. */
static inline void verdict_open(struct verdict *verdict, uint32_t heeded)
{
    verdict->serial += VERDICT_SERIAL_STEP;
    /* Pairs with verdict_claim and verdict_signal: the winner sees the waiter as it was left. */
    store_release(&verdict->ticket, verdict->serial | VERDICT_OPEN | heeded);
}

static inline bool verdict_is_open(const struct verdict *verdict)
{
    return load_relaxed(&verdict->ticket) != 0;
}

static inline bool verdict_claim(struct verdict *verdict)
{
    /* Pairs with verdict_open. */
    return exchange(&verdict->ticket, 0U, ACQUIRE) != 0;
}

/* Names the open wait, or is 0. */
static inline uint32_t verdict_ticket(const struct verdict *verdict)
{
    /* Pairs with verdict_open. */
    return load_acquire(&verdict->ticket);
}

static inline uint32_t verdict_serial_of(uint32_t ticket)
{
    return ticket - ticket % VERDICT_SERIAL_STEP;
}

/* Claims that wait, and never a later one. */
static inline bool verdict_claim_ticket(struct verdict *verdict, uint32_t ticket)
{
    return cas(&verdict->ticket, &ticket, 0U, RELAXED);
}

static inline uint32_t verdict_pending(const struct verdict *verdict, uint32_t heeded)
{
    /* Pairs with verdict_signal: the waiter sees what came before the signal. */
    return load_acquire(&verdict->signals) & heeded;
}

/* For the waiter, between waits. */
static inline void verdict_consume(struct verdict *verdict, uint32_t signal)
{
    /* Pairs with verdict_signal, for one that was raised since the waiter last looked. */
    fetch_and(&verdict->signals, ~signal, ACQUIRE);
}

/* Raises a signal. True if that also won a wait, whose waiter the caller must resume. */
static inline bool verdict_signal(struct verdict *verdict, uint32_t signal)
{
    /* Pairs with verdict_pending. */
    fetch_or(&verdict->signals, signal, RELEASE);
    /* Pairs with the waiter's fence after verdict_open: we see its ticket, or it our signal. */
    fence_after_rmw();
    /* If an earlier wait has consumed the signal, we see that next. */
    const uint32_t ticket = verdict_ticket(verdict);
    return (ticket & signal) && (load_relaxed(&verdict->signals) & signal) &&
           verdict_claim_ticket(verdict, ticket);
}

#endif
