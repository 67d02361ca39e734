/*
 * How a connection has failed. The kernel tells only the first call that asks, and from then on
 * reads look like a clean end. It also says ETIMEDOUT, which in twill means the caller's deadline.
 */
#ifndef TWILL_IO_CONNECTION_H
#define TWILL_IO_CONNECTION_H

#include "io/handle.h"

/* For a result that is not above 0. */
ssize_t connection_explain(twill_io *io, enum io_side side, ssize_t result);

/* What a call reports, given what the kernel said of a read or a write on a socket or a pipe. */
static ALWAYS_INLINE ssize_t connection_result(twill_io *io, enum io_side side, ssize_t result)
{
    return likely(result > 0) || result == -EAGAIN ? result : connection_explain(io, side, result);
}

/* For a shutdown that gave -ENOTCONN, with the write lock. */
int connection_explain_not_connected(twill_io *io);

#endif
