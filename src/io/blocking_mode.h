/*
 * Calls on a descriptor that may be in blocking mode. Every copy of a descriptor shares O_NONBLOCK,
 * in other processes too, so twill sets it only on those that it makes, and relies on it only until
 * twill_io_fd has given the descriptor out.
 *
 * Sends and receives have MSG_DONTWAIT, and most pipes RWF_NOWAIT. Nothing of the kind serves
 * accept, sendfile, a socket's splice, a FIFO or a terminal. Those calls are interrupted if they
 * wait, and the ones that read are not made until poll has said that there is something.
 */
#ifndef TWILL_IO_BLOCKING_MODE_H
#define TWILL_IO_BLOCKING_MODE_H

#include "io/handle.h"

/* How long such a call may hold its thread. */
#define BLOCKING_CALL_LIMIT (100 * TWILL_US)

/* Makes one system call, and gives its result even if that is -EINTR. */
typedef ssize_t (*system_attempt)(const void *arg);

/* Gives what attempt(arg) would if io had O_NONBLOCK, or -ENOMEM. `side` is what it waits for. */
ssize_t call_without_blocking(const twill_io *io, enum io_side side, system_attempt attempt,
                              const void *arg);

#endif
