/*
 * O_DIRECT reads and writes at an offset, by Linux's native asynchronous I/O.
 *
 * io_uring would be no faster, and it finishes each request by interrupting the thread that made
 * it, which makes that thread's own system calls fail with EINTR. Here the kernel only signals an
 * eventfd, and any worker may submit or reap.
 */
#ifndef TWILL_IO_REACTOR_AIO_H
#define TWILL_IO_REACTOR_AIO_H

#include <linux/aio_abi.h>
#include <pthread.h>

#include "io/reactor/epoll/event_set.h"
#include "io/reactor/operation.h"
#include "os/spinlock.h"

/* A runtime's. The kernel's context is made when a fiber first needs it. */
struct aio {
    struct event_set *set;
    struct event_source source;
    unsigned depth;
    int completion_fd;
    pthread_mutex_t opening;
    ATOMIC(aio_context_t) context; /* 0 until then */

    OWN_LINE struct inbox queued;
    ATOMIC(uint64_t) submissions;
    ATOMIC(uint64_t) completions;
    struct spinlock reaping;
};

/* For a zeroed struct. `set` is to watch for completions. */
void aio_prepare(struct aio *aio, struct event_set *set, unsigned workers);
void aio_destroy(struct aio *aio);

/* On the scheduler's stack. Submits what fibers have queued, and resumes those that are done. */
void aio_flush(struct aio *aio);

/*
 * For a fiber, and an operation on one buffer at an offset. It gives -EAGAIN unless the result is
 * sure to be the system call's. The caller then makes that call, which repeats any part done here.
 */
ssize_t aio_perform(struct aio *aio, int fd, const struct operation *operation,
                    const void *wait_object);

#endif
