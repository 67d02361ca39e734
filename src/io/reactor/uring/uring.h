/*
 * One ring. Its worker's fibers queue operations, and the worker submits them in a batch when it
 * next goes home. Any worker may submit, cancel or reap in its place, which is how a stuck one is
 * rescued. So the ring takes none of the flags that tie completions to one thread's system calls.
 *
 * Nothing caps the requests in flight: the kernel keeps the completions that do not fit.
 */
#ifndef TWILL_IO_REACTOR_URING_URING_H
#define TWILL_IO_REACTOR_URING_URING_H

#include <liburing.h>

#include "io/operation.h"
#include "io/reactor/epoll/event_set.h"

struct ring {
    struct io_uring uring;
    struct event_source source;
    unsigned owner; /* a worker's index */

    /* Taken before reap_lock, by whoever needs both. */
    struct spinlock submit_lock;
    ATOMIC(bool) has_queued;
    ATOMIC(bool) is_shared; /* some other worker has submitted on it */
    ATOMIC(uint64_t) submissions;

    /* Guards the completion queue, both lists, and the requests in them. */
    struct spinlock reap_lock;
    struct list in_flight;
    struct list recalled;
    ATOMIC(uint64_t) completions;
};

/* Lives in its fiber's frame. It and the operation's buffers are the kernel's until it is done. */
struct request {
    struct waiter waiter;
    struct list *list; /* NULL once it is done */
    int result;
    bool is_woken; /* the wait was won by its completion */
    bool runs_to_its_end;
};

/* Halves the depth while locked memory is short. */
int ring_new(struct ring **out, struct event_set *set, unsigned owner, unsigned depth);
/* The kernel keeps the file of the descriptor `witness`, if any, until the ring is wholly gone. */
void ring_delete(struct ring *ring, int witness);

/*
 * Queues an operation, and does the caller's wait_prepare. The result is -ECANCELED if the request
 * is cancelled or recalled, and -EAGAIN if a send finds no room.
 */
void ring_start(struct ring *ring, struct request *request, const twill_io *io,
                const struct operation *operation);
/* The same for a send that no deadline or signal cuts short. Its wait is WAIT_GUARDED. */
void ring_start_send(struct ring *ring, struct request *request, const twill_io *io,
                     const void *buf, size_t n);
/* For a fiber whose wait has ended. Cancels the request unless it is done, and waits until it is.
 */
void ring_finish(struct ring *ring, struct request *request, const twill_io *io);

/* The same on behalf of a fiber that stands still. It waits without sleeping. */
void ring_withdraw(struct ring *ring, const struct request *request);

void ring_flush(struct ring *ring);
/* Cancels all that is in flight, and returns when that is done. */
void ring_recall(struct ring *ring);

#endif
