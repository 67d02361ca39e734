/* System calls in twill's convention: the result or a negative errno, with errno left alone. */
#ifndef TWILL_OS_SYSTEM_H
#define TWILL_OS_SYSTEM_H

#include <twill/base.h>

/* For close, connect and the calls that sleep, where -EINTR means more than "again". */
#define SYSTEM_ONCE(call)           \
    __extension__({                 \
        int *const errno_ = &errno; \
        const int saved_ = *errno_; \
        ssize_t result_ = (call);   \
        if (result_ < 0)            \
            result_ = -*errno_;     \
        *errno_ = saved_;           \
        result_;                    \
    })

/* Repeats the call if a signal handler interrupts it. */
#define SYSTEM(call)                                     \
    __extension__({                                      \
        ssize_t final_;                                  \
        while ((final_ = SYSTEM_ONCE(call)) == -EINTR) { \
        }                                                \
        final_;                                          \
    })

#endif
