/* An operation on a socket, made through the calling worker's uring. */
#ifndef TWILL_IO_URING_CALL_H
#define TWILL_IO_URING_CALL_H

#include "io/handle.h"
#include "io/reactor/uring/uring_set.h"

/* The urings that may serve the caller's sockets, or NULL: only a fiber that may wait has any. */
static ALWAYS_INLINE struct uring_set *urings_of_caller(twill_time deadline)
{
    const struct scheduler *const scheduler = wait_self()->scheduler;
    return scheduler && deadline != TWILL_NOWAIT ? io_poller_of(scheduler)->urings : NULL;
}

/* Gives -EAGAIN, having moved nothing, if a send finds no room or a uring cannot be used. */
ssize_t uring_perform(struct uring_set *urings, twill_io *io, const struct operation *operation,
                      twill_time deadline);

#endif
