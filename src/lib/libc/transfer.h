/* Moving bytes through a socket, a pipe or a device, as a call in blocking mode does. */
#ifndef TWILL_LIBC_TRANSFER_H
#define TWILL_LIBC_TRANSFER_H

#include <sys/socket.h>

#include "call.h"

/* As an offset for preadv2 and pwritev2. */
enum { AT_FILE_POSITION = -1 };

/* Set `call.fd`, `call.writes` and `message`, and whichever of the next three apply. */
struct transfer {
    struct call call;
    struct msghdr *message; /* for a pipe or a device, only its vector counts */
    int flags;
    bool has_one_buffer;       /* as for sendto and recvfrom, which cost less */
    socklen_t *address_length; /* recvfrom's */
    size_t moved;
};

/* These return a count or a negative errno. The first goes on from `moved`. */
ssize_t transfer_on_socket(struct transfer *transfer);
ssize_t transfer_on_pipe(struct transfer *transfer);
ssize_t transfer_on_counter(struct transfer *transfer);
ssize_t transfer_on_device(struct transfer *transfer);

size_t vector_length(const struct iovec *vector, size_t count);

#endif
