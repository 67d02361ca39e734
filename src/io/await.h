/* The backend that always works: try the call, and wait for readiness. */
#ifndef TWILL_IO_AWAIT_H
#define TWILL_IO_AWAIT_H

#include "io/operation.h"

/* For anything but a file. */
ssize_t epoll_perform(twill_io *io, const struct operation *operation, twill_time deadline);

/*
 * Waits until a side has had more edges than `edges`, which was read before the call that gave
 * -EAGAIN. Returns 0 to try again, or an error: -EBADF if io, or `partner` if any, is aborted.
 */
int epoll_await(twill_io *io, enum io_side side, uint64_t edges, twill_io *partner,
                twill_time deadline);

#endif
