/*
 * The atomics shim. All shared memory goes through these names, so that a model checker can put
 * its own file in this one's place and run the shipped protocols.
 */
#ifndef TWILL_BASE_ATOMIC_H
#define TWILL_BASE_ATOMIC_H

#include <stdatomic.h>

#include "base/check.h"

#define ATOMIC(type) _Atomic(type)

#define RELAXED memory_order_relaxed
#define ACQUIRE memory_order_acquire
#define RELEASE memory_order_release
#define ACQ_REL memory_order_acq_rel

#define load_relaxed(at) atomic_load_explicit(at, RELAXED)
#define load_acquire(at) atomic_load_explicit(at, ACQUIRE)
#define store_relaxed(at, value) atomic_store_explicit(at, value, RELAXED)
#define store_release(at, value) atomic_store_explicit(at, value, RELEASE)

#define exchange(at, value, order) atomic_exchange_explicit(at, value, order)
#define fetch_add(at, value, order) atomic_fetch_add_explicit(at, value, order)
#define fetch_sub(at, value, order) atomic_fetch_sub_explicit(at, value, order)
#define fetch_or(at, value, order) atomic_fetch_or_explicit(at, value, order)
#define fetch_and(at, value, order) atomic_fetch_and_explicit(at, value, order)

/* Strong. On failure it refreshes *expected, acquiring if `order` does. */
#define cas(at, expected, value, order)             \
    likely(atomic_compare_exchange_strong_explicit( \
        at, expected, value, order, (order) == ACQUIRE || (order) == ACQ_REL ? ACQUIRE : RELAXED))

/* Adds to a counter that has one writer and any number of readers. */
#define owner_add(at, amount) store_relaxed(at, load_relaxed(at) + (amount))

/*
 * fence_seq_cst is a sequentially consistent fence. So is fence_after_rmw, but only straight after
 * a read-modify-write, which on x86-64 is a fence already. Both are assembly because clang picks
 * the slower mfence, and gcc refuses fences under ThreadSanitizer.
 */
#if defined(__x86_64__)
#define FENCE_INSTRUCTION "lock; orq $0, -8(%%rsp)"
#define fence_after_rmw() __asm__ volatile("" ::: "memory")
#else
#define FENCE_INSTRUCTION "dmb ish"
#define fence_after_rmw() fence_seq_cst()
#endif

static ALWAYS_INLINE void fence_seq_cst(void)
{
    __asm__ volatile(FENCE_INSTRUCTION ::: "memory", "cc");
}

#endif
