/* One system call on a descriptor, described so that a thread or a kernel queue can make it. */
#ifndef TWILL_IO_REACTOR_OPERATION_H
#define TWILL_IO_REACTOR_OPERATION_H

#include <sys/socket.h>

#include <twill/io.h>

#include "io/reactor/readiness.h"

#define AT_FILE_POSITION ((off_t)-1)

enum operation_kind {
    OP_RECV,    /* buffer, length */
    OP_RECVMSG, /* message, flags */
    OP_READV,   /* vector, length, offset */
    OP_ACCEPT,
    OP_SEND,
    OP_SENDMSG,
    OP_WRITEV,
    OP_SENDFILE, /* sink, length, offset */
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
};

static inline enum io_side operation_side(const struct operation *operation)
{
    return operation->kind <= OP_ACCEPT ? SIDE_READ : SIDE_WRITE;
}

static inline enum wait_kind operation_wait_kind(const struct operation *operation)
{
    if (operation->kind == OP_ACCEPT)
        return WAIT_ACCEPT;
    return operation_side(operation) == SIDE_READ ? WAIT_READABLE : WAIT_WRITABLE;
}

#endif
