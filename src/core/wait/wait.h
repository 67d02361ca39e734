/*
 * The one way to block a fiber or a plain thread. A call that can wait goes:
 *
 *     wait_enter      on entry: cancellation, and the budget
 *     ...             try the operation
 *     wait_prepare    open the verdict, and then publish a node through which wakers find it
 *     wait_block      or, if a second look finds the way clear, wait_withdraw
 *     ...             take the node back, unless the waker has
 *
 * A waker claims the verdict with wait_claim while the node is sure to exist. If it wins, it gives
 * its grant and calls wait_resume, with no lock held; if it loses, it passes the grant on.
 */
#ifndef TWILL_CORE_WAIT_WAIT_H
#define TWILL_CORE_WAIT_WAIT_H

#include "base/race.h"
#include "core/sched/slice.h"
#include "core/sched/switch.h"
#include "core/wait/stretch.h"
#include "core/wait/timeout.h"

/* Which signals end a wait, unless the fiber is shielded. A stretch's deadline counts as a cancel.
 */
enum wait_mode {
    WAIT_GUARDED = 0,
    WAIT_UNTIL_CANCELLED = SIGNAL_CANCEL,
    WAIT_UNTIL_SIGNALLED = SIGNAL_CANCEL | SIGNAL_INTERRUPT,
};

struct twill_fiber *wait_thread_self(void);
/* The time, if the thread's waits show in dumps. */
twill_time wait_thread_clock(void);
int wait_block_slow(struct twill_fiber *self, enum wait_mode mode, twill_time deadline);
int wait_error(struct twill_fiber *self);

/* The calling fiber, or the descriptor that stands for the calling thread. */
static ALWAYS_INLINE struct twill_fiber *wait_self_on(const struct worker *worker)
{
    return likely(worker) ? worker->current : wait_thread_self();
}

static ALWAYS_INLINE struct twill_fiber *wait_self(void)
{
    return wait_self_on(this_worker());
}

static inline uint32_t wait_heeded(const struct twill_fiber *self, enum wait_mode mode)
{
    return likely(self->shields == 0) ? (uint32_t)mode : 0;
}

bool wait_is_cancelled_slow(const struct twill_fiber *self);

static inline bool wait_is_cancelled(const struct twill_fiber *self)
{
    return unlikely(verdict_pending(&self->verdict, SIGNAL_CANCEL | IN_STRETCH)) &&
           wait_is_cancelled_slow(self);
}

/* For a call that ignores cancellation. It may switch, unless the deadline is TWILL_NOWAIT. */
static ALWAYS_INLINE struct worker *wait_enter_guarded(twill_time deadline)
{
    if (unlikely(deadline == TWILL_NOWAIT))
        return scheduling_point();
    struct worker *const worker = this_worker();
    if (worker)
        ASSERT_MAY_YIELD(worker->current);
    return likely(worker) ? budget_spend(worker) : NULL;
}

/* The same for other calls. Returns 0 or -ECANCELED. */
static ALWAYS_INLINE int wait_enter(twill_time deadline)
{
    const struct worker *const worker = wait_enter_guarded(deadline);
    return wait_is_cancelled(wait_self_on(worker)) && deadline != TWILL_NOWAIT ? -ECANCELED : 0;
}

/*
 * The common case of wait_enter_guarded, in line; NULL means that the caller must use that. It
 * charges the budget, and a second charge on a slower path does no harm.
 */
static ALWAYS_INLINE struct worker *wait_enter_guarded_fast(void)
{
    struct worker *const worker = fast_worker();
    return likely(worker) && budget_try_spend(worker) ? worker : NULL;
}

/* The same for wait_enter. */
static ALWAYS_INLINE struct worker *wait_enter_fast(void)
{
    struct worker *const worker = wait_enter_guarded_fast();
    return likely(worker && load_relaxed(&worker->current->verdict.signals) == 0) ? worker : NULL;
}

/* All of wait_prepare but opening the verdict, for protocols that do that themselves. */
static ALWAYS_INLINE void wait_describe(const struct worker *worker, struct twill_fiber *self,
                                        enum wait_kind kind, const void *object)
{
    store_relaxed(&self->wait_since, likely(worker) ? worker_clock(worker) : wait_thread_clock());
    DEBUG_ASSERT(!verdict_is_open(&self->verdict));
    self->outcome = 0;
    store_relaxed(&self->wait_stage, STAGE_WAITING);
    store_relaxed(&self->wait_kind, (uint8_t)kind);
    store_relaxed(&self->wait_object, object);
}

/* wait_prepare, for a caller that has read this_worker() already. */
static ALWAYS_INLINE void wait_prepare_on(const struct worker *worker, struct twill_fiber *self,
                                          enum wait_mode mode, enum wait_kind kind,
                                          const void *object)
{
    wait_describe(worker, self, kind, object);
    verdict_open(&self->verdict, wait_heeded(self, mode));
}

/* Nothing may switch between this and wait_block or wait_withdraw. */
static ALWAYS_INLINE void wait_prepare(struct twill_fiber *self, enum wait_mode mode,
                                       enum wait_kind kind, const void *object)
{
    wait_prepare_on(this_worker(), self, mode, kind, object);
}

/* Optional, between wait_prepare and the caller's fence, which then serves the switch too. */
static ALWAYS_INLINE void wait_share_fence(struct worker *worker)
{
    if (likely(worker))
        next_slot_reserve(&worker->queue.next);
}

/* wait_block, for a caller that has fenced since wait_prepare_on. */
static ALWAYS_INLINE int wait_block_fenced(struct worker *worker, struct twill_fiber *self,
                                           enum wait_mode mode, twill_time deadline)
{
    ASSERT_MAY_SWITCH();
    /* If a far deadline has passed all the same, maintenance is overdue, and fires the timer. */
    if (unlikely(fiber_is_thread(self) || deadline < worker_clock(worker) + FAR_DEADLINE ||
                 (deadline != TWILL_FOREVER && worker->controlled) ||
                 verdict_pending(&self->verdict, mode == WAIT_GUARDED ? 0 : mode | IN_STRETCH)))
        return wait_block_slow(self, mode, deadline);
    if (deadline != TWILL_FOREVER)
        timeout_set(worker, self, deadline);
    switch_away(worker, self);
    return likely(self->outcome == 0) ? 0 : wait_error(self);
}

/* wait_block with no frame of its own. After a switch, each frame may cost a mispredicted return.
 */
static ALWAYS_INLINE int wait_block_inline(struct twill_fiber *self, enum wait_mode mode,
                                           twill_time deadline)
{
    struct worker *const worker = this_worker();
    if (mode != WAIT_GUARDED || deadline != TWILL_FOREVER) {
        wait_share_fence(worker);
        /* Pairs with the fences in verdict_signal, come_up and next_slot_steal. */
        fence_seq_cst();
    }
    return wait_block_fenced(worker, self, mode, deadline);
}

/* Returns -ETIMEDOUT, -ECANCELED or -EINTR; or, if a waker won, the `outcome` that it left. */
int wait_block(struct twill_fiber *self, enum wait_mode mode, twill_time deadline);

/* The outcome of a wait whose simulated host has crashed: see sim/crash.c. */
#define WAIT_CRASHED (-EOWNERDEAD)

_Noreturn void wait_stop_for_good(void);

/* For each kind of wait that a simulation has, once it has taken its node back and holds nothing.
 */
static inline void wait_stop_if_crashed(ssize_t error)
{
    if (unlikely(error == WAIT_CRASHED))
        wait_stop_for_good();
}

/*
 * Ends a prepared wait without sleeping. False if somebody won it first; the caller must then
 * wait_block all the same, to take the resume that is on its way.
 */
static inline bool wait_withdraw(struct twill_fiber *self)
{
    struct worker *const worker = this_worker();
    if (worker)
        next_slot_unreserve(&worker->queue.next);
    return verdict_claim(&self->verdict);
}

static inline bool wait_claim(struct twill_fiber *waiter)
{
    return verdict_claim(&waiter->verdict);
}

/* The waiter, and everything in its frame, may be gone at once. */
static ALWAYS_INLINE void wait_resume(struct twill_fiber *waiter)
{
    fiber_wake(waiter);
}

/* Raises SIGNAL_CANCEL or SIGNAL_INTERRUPT, and ends the fiber's wait if that heeds it. */
void wait_signal(struct twill_fiber *fiber, uint32_t signal);

/* True if a wait that began now would end at once, by cancellation or an interrupt. */
static inline bool wait_is_signalled(const struct twill_fiber *self)
{
    return verdict_pending(&self->verdict, wait_heeded(self, WAIT_UNTIL_SIGNALLED)) ||
           (fiber_is_in_stretch(self) && stretch_has_expired(self));
}

/* For a fiber that is signalled. Cancellation goes first, and leaves an interrupt pending. */
int wait_consume_signal(struct twill_fiber *self);

/* For a call that will not report the error that ended its wait: an interrupt is kept for later. */
static inline void wait_put_back(struct twill_fiber *self, ssize_t error)
{
    if (error == -EINTR)
        wait_signal(self, SIGNAL_INTERRUPT);
}

#endif
