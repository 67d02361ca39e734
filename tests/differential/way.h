/* A way of making calls. To add one, define it and list it in compare.c. */
#ifndef TWILL_TESTS_DIFFERENTIAL_WAY_H
#define TWILL_TESTS_DIFFERENTIAL_WAY_H

#include <sys/socket.h>

#include <twill.h>

#include "step.h"

enum handle_kind {
    HANDLE_NONE, /* an empty slot */
    HANDLE_FILE,
    HANDLE_DEVICE,
    HANDLE_PIPE,
    HANDLE_STREAM_SOCKET,
    HANDLE_MESSAGE_SOCKET,
};

struct handle {
    enum handle_kind kind;
    int fd;
    bool is_tcp;
    int private_flags; /* those of F_GETFL that the way may set as it likes */
    twill_io *io;      /* for twill's ways */
    bool was_reset;    /* for the reference */
    int write_error;   /* for the reference */
};

/* A step, with the buffers and handles of one run. */
struct request {
    enum call call;
    struct handle *handle;
    const struct handle *other;
    const char *path;
    int flags;
    off_t offset;
    struct msghdr message; /* every call that has buffers keeps them here */
    twill_time deadline;
};

struct way {
    const char *name;

    /* These bracket a test. begin returns why this machine cannot do it, or NULL. */
    const char *(*begin)(const struct way *way);
    void (*end)(void);

    /* Runs body where the calls are to be made. It may vary the place with the plan's number. */
    void (*host)(size_t number, twill_fn body, void *arg);

    /* Returns a count or a negative error. CALL_OPEN sets the handle's fd; CALL_ADOPT takes it. */
    ssize_t (*call)(struct request *request);

    int backend;
};

enum { CREATION_MODE = 0644 };

/* Plain system calls, and the few differences from them that twill promises. It has only `call`. */
extern const struct way reference_way;

extern const struct way default_way, epoll_way, uring_way, thread_way;

static inline bool handle_is_stream(const struct handle *handle)
{
    return handle->kind >= HANDLE_PIPE;
}

static inline ssize_t result_of(ssize_t returned)
{
    return returned < 0 ? -errno : returned;
}

static inline size_t request_length(const struct request *request)
{
    size_t length = 0;
    for (size_t i = 0; i < request->message.msg_iovlen; i++)
        length += request->message.msg_iov[i].iov_len;
    return length;
}

/* Makes it a request for what is left after a short count. It changes the vector. */
static inline void request_advance(struct request *request, size_t count)
{
    request->offset += (off_t)count;
    for (struct iovec *piece = request->message.msg_iov; count > 0; piece++) {
        const size_t part = count < piece->iov_len ? count : piece->iov_len;
        *piece = (struct iovec){(char *)piece->iov_base + part, piece->iov_len - part};
        count -= part;
    }
}

#endif
