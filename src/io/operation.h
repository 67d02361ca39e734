/*
 * One system call on a handle, described so that either backend can make it. This is the interface
 * between the public calls and the backends: epoll/backend.h and uring/backend.h.
 */
#ifndef TWILL_IO_OPERATION_H
#define TWILL_IO_OPERATION_H

#include <sys/socket.h>

#include "io/call.h"

#define AT_FILE_POSITION ((off_t)-1)

enum operation_kind {
    OP_RECV,    /* buffer, length */
    OP_RECVMSG, /* message, flags */
    OP_READV,   /* vector, length, offset */
    OP_ACCEPT,
    OP_SEND,
    OP_SENDMSG,
    OP_WRITEV,
    OP_FSYNC,
    OP_SENDFILE, /* sink, length */
};

struct operation {
    enum operation_kind kind;
    int flags;
    union {
        void *buffer;
        struct msghdr *message;
        const struct iovec *vector;
        twill_io *sink;
    };
    size_t length; /* of the buffer in bytes, or of the vector in entries */
    off_t offset;
    struct turn *ends; /* for a file, if the call needs the handle for nothing after this */
};

static inline enum io_side operation_side(const struct operation *operation)
{
    return operation->kind <= OP_ACCEPT ? SIDE_READ : SIDE_WRITE;
}

/* Names the order from writes to later reads, which ThreadSanitizer cannot see on a ring. */
extern const char io_any_write;

static ALWAYS_INLINE void io_note_write(void)
{
    race_release(&io_any_write);
}

/* A read that fails has heard from nobody. */
static ALWAYS_INLINE void io_note_read(ssize_t result)
{
    if (result >= 0)
        race_acquire(&io_any_write);
}

/* Makes the call on this thread. Anything but a file gives -EAGAIN and does not block. */
ssize_t operation_call(twill_io *io, const struct operation *operation);

/* What a call reports, given what the kernel said. */
ssize_t operation_result(twill_io *io, const struct operation *operation, ssize_t result);

/* Makes the call by the best means at hand, and waits if need be. The caller holds the handle. */
ssize_t operation_perform(twill_io *io, const struct operation *operation, twill_time deadline);

#endif
