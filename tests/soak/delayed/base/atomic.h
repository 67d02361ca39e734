/* The atomics shim, with a chance of a delay on each side of every operation. */
#ifndef TWILL_SOAK_DELAYED_ATOMIC_H
#define TWILL_SOAK_DELAYED_ATOMIC_H

#include_next "base/atomic.h"

#include "../../delay.h"

#define DELAYED(operation)                       \
    __extension__({                              \
        delay_here();                            \
        const __auto_type result_ = (operation); \
        delay_here();                            \
        result_;                                 \
    })
#define DELAYED_STORE(operation) (delay_here(), (operation), delay_here())

#undef load_relaxed
#undef load_acquire
#undef store_relaxed
#undef store_release
#undef exchange
#undef fetch_add
#undef fetch_sub
#undef fetch_or
#undef fetch_and
#undef cas

#define load_relaxed(at) DELAYED(atomic_load_explicit(at, RELAXED))
#define load_acquire(at) DELAYED(atomic_load_explicit(at, ACQUIRE))
#define store_relaxed(at, value) DELAYED_STORE(atomic_store_explicit(at, value, RELAXED))
#define store_release(at, value) DELAYED_STORE(atomic_store_explicit(at, value, RELEASE))
#define exchange(at, value, order) DELAYED(atomic_exchange_explicit(at, value, order))
#define fetch_add(at, value, order) DELAYED(atomic_fetch_add_explicit(at, value, order))
#define fetch_sub(at, value, order) DELAYED(atomic_fetch_sub_explicit(at, value, order))
#define fetch_or(at, value, order) DELAYED(atomic_fetch_or_explicit(at, value, order))
#define fetch_and(at, value, order) DELAYED(atomic_fetch_and_explicit(at, value, order))
#define cas(at, expected, value, order)              \
    DELAYED(atomic_compare_exchange_strong_explicit( \
        at, expected, value, order, (order) == ACQUIRE || (order) == ACQ_REL ? ACQUIRE : RELAXED))

#endif
