/*
 * One io_uring. Its worker's fibers queue operations, and the worker submits them in a batch when
 * it is next on the scheduler's stack. Any worker may submit, cancel or reap in its place, which is
 * how a stuck one is rescued. So a uring takes none of the flags that tie completions to one
 * thread.
 *
 * Nothing caps the requests in flight: the kernel keeps the completions that do not fit.
 */
#ifndef TWILL_IO_REACTOR_URING_URING_H
#define TWILL_IO_REACTOR_URING_URING_H

#include "io/reactor/epoll/event_set.h"
#include "io/reactor/operation.h"

struct uring {
    struct io_uring *queues; /* liburing's, in the same allocation */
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
struct uring_request {
    struct waiter waiter;
    struct list *list; /* NULL once it is done */
    int result;
    bool is_woken; /* the wait was won by its completion */
    bool is_send;  /* it never waits for room, so it is done once submitted, and needs no cancel */
};

/* Halves the depth while locked memory is short. */
int uring_new(struct uring **out, struct event_set *set, unsigned owner, unsigned depth);
const char *uring_explain(int error_of_new);
/* The kernel keeps the file of the descriptor `held_fd`, if any, until the uring is wholly gone. */
void uring_delete(struct uring *uring, int held_fd);

/*
 * Queues an operation, and does the caller's wait_prepare: WAIT_GUARDED for a send, and otherwise
 * WAIT_UNTIL_SIGNALLED. The result is -ECANCELED if the request is cancelled or recalled, and
 * -EAGAIN if a send finds no room.
 */
void uring_start(struct uring *uring, struct uring_request *request, int fd,
                 const struct operation *operation, const void *wait_object);
/* Once the fiber's wait has ended. Cancels the request unless it is done, and waits until it is. */
void uring_finish(struct uring *uring, struct uring_request *request);
/* The same on behalf of a paused fiber. It waits without sleeping. */
void uring_withdraw(struct uring *uring, const struct uring_request *request);

void uring_flush(struct uring *uring);
/* Cancels all that is in flight, and returns when that is done. */
void uring_recall(struct uring *uring);

#endif
