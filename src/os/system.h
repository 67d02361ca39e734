/* System calls in twill's convention: the result or a negative errno, with errno left alone. */
#ifndef TWILL_OS_SYSTEM_H
#define TWILL_OS_SYSTEM_H

#include <sys/syscall.h>

#include <twill/base.h>

#include "arch/system_call.h"
#include "base/own_call.h"
#include "base/race.h"

/* For close, connect and the calls that sleep, where -EINTR means more than "again". */
#define SYSTEM_ONCE(call)           \
    __extension__({                 \
        int *const errno_ = &errno; \
        const int saved_ = *errno_; \
        own_call_begin();           \
        ssize_t result_ = (call);   \
        own_call_end();             \
        if (result_ < 0)            \
            result_ = -*errno_;     \
        *errno_ = saved_;           \
        result_;                    \
    })

/* Repeats the call if a signal handler interrupts it. */
#define SYSTEM(call) SYSTEM_REPEAT(SYSTEM_ONCE(call))

#define SYSTEM_REPEAT(attempt)                   \
    __extension__({                              \
        ssize_t final_;                          \
        while ((final_ = (attempt)) == -EINTR) { \
        }                                        \
        final_;                                  \
    })

/* Defined by the sanitizers that have to see the C library's calls, to check buffers and order. */
WEAK void __interceptor_recv(void);

static inline bool system_is_watched(void)
{
    return __interceptor_recv != NULL;
}

/*
 * For the calls that a server makes with every request, where what system_call saves is worth
 * having. This is SYSTEM(name(...)), where call `number` takes the same arguments and then zeros.
 */
#define SYSTEM_DIRECT(number, name, ...)               \
    SYSTEM_REPEAT(unlikely(system_is_watched())        \
                      ? SYSTEM_ONCE(name(__VA_ARGS__)) \
                      : SYSTEM_WORDS(number, __VA_ARGS__, 0, 0, 0, 0, 0, 0))

/* Likewise, this is SYSTEM_ONCE(syscall(...)). */
#define SYSTEM_RAW_ONCE(...)                                           \
    (unlikely(system_is_watched()) ? SYSTEM_ONCE(syscall(__VA_ARGS__)) \
                                   : SYSTEM_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0))

#define SYSTEM_WORDS(number, a, b, c, d, e, f, ...) \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#endif
