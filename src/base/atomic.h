/*
 * The atomics shim. All shared memory goes through these names, so that a model checker can put
 * its own file in this one's place and run the shipped protocols.
 */
#ifndef TWILL_BASE_ATOMIC_H
#define TWILL_BASE_ATOMIC_H

#include <stdatomic.h>

#include "base/compiler.h"

#define ATOMIC(type) _Atomic(type)

#define RELAXED memory_order_relaxed
#define ACQUIRE memory_order_acquire
#define RELEASE memory_order_release
#define ACQ_REL memory_order_acq_rel

#define load_relaxed(at) atomic_load_explicit(at, RELAXED)
#define load_acquire(at) atomic_load_explicit(at, ACQUIRE)
#define store_relaxed(at, value) atomic_store_explicit(at, value, RELAXED)
#define store_release(at, value) atomic_store_explicit(at, value, RELEASE)

/*
 * A process with one thread needs no locked instructions, and the C library's own locks leave them
 * out too. Only that thread can start another, so the answer cannot change under it. It follows
 * that a signal handler must not share a read-modify-write with the code that it interrupts.
 *
 * Code that runs between system calls is cold, and there the test costs more than it saves. A file
 * of such code, or one that only threaded processes reach, defines ATOMICS_ALWAYS_LOCKED before it
 * includes anything.
 */
#if __has_include(<sys/single_threaded.h>) && !defined(ATOMICS_ALWAYS_LOCKED)
#include <sys/single_threaded.h>
#define process_has_one_thread() likely(__libc_single_threaded)
#else
#define process_has_one_thread() false
#endif

/* Stores `after`, an expression of `before_`, and gives the value before. */
#define READ_MODIFY_WRITE(at, after, atomically)                       \
    (process_has_one_thread() ? __extension__({                        \
        const __typeof__(load_relaxed(at)) before_ = load_relaxed(at); \
        store_relaxed(at, (__typeof__(load_relaxed(at)))(after));      \
        before_;                                                       \
    })                                                                 \
                              : (atomically))

/* These may evaluate `at` more than once. */
#define exchange(at, value, order) \
    READ_MODIFY_WRITE(at, value, atomic_exchange_explicit(at, value, order))
#define fetch_add(at, value, order) \
    READ_MODIFY_WRITE(at, before_ + (value), atomic_fetch_add_explicit(at, value, order))
#define fetch_sub(at, value, order) \
    READ_MODIFY_WRITE(at, before_ - (value), atomic_fetch_sub_explicit(at, value, order))
#define fetch_or(at, value, order) \
    READ_MODIFY_WRITE(at, before_ | (value), atomic_fetch_or_explicit(at, value, order))
#define fetch_and(at, value, order) \
    READ_MODIFY_WRITE(at, before_ &(value), atomic_fetch_and_explicit(at, value, order))

#define LOCKED_CAS(at, expected, value, order)      \
    likely(atomic_compare_exchange_strong_explicit( \
        at, expected, value, order, (order) == ACQUIRE || (order) == ACQ_REL ? ACQUIRE : RELAXED))

/* Strong. On failure it refreshes *expected, acquiring if `order` does. */
#define cas(at, expected, value, order)                               \
    (process_has_one_thread() ? __extension__({                       \
        const __typeof__(load_relaxed(at)) found_ = load_relaxed(at); \
        const bool matches_ = found_ == *(expected);                  \
        if (likely(matches_))                                         \
            store_relaxed(at, value);                                 \
        else                                                          \
            *(expected) = found_;                                     \
        matches_;                                                     \
    })                                                                \
                              : LOCKED_CAS(at, expected, value, order))

/* The same, where the caller has just read *expected, so that only another thread can fail it. */
#define cas_just_read(at, expected, value, order)                \
    (process_has_one_thread() ? (store_relaxed(at, value), true) \
                              : LOCKED_CAS(at, expected, value, order))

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
    if (!process_has_one_thread())
        __asm__ volatile(FENCE_INSTRUCTION ::: "memory", "cc");
}

#endif
