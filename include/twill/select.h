/*
 * Waiting for the first of several things. A case is one of these:
 *
 *     op                on          is ready when                          and `result` is
 *     TWILL_RECV        chan        it has received into `item`            0 or -EPIPE
 *     TWILL_SEND        chan        it has sent `item`                     0 or -EPIPE
 *     TWILL_READABLE    io          a read or an accept would not wait     0 or an error
 *     TWILL_WRITABLE    io          a write would not wait                 0 or an error
 *     TWILL_POLLFD      pollfd      poll(2) would say so                   0 or an error
 *     TWILL_FIBER_ENDS  fiber       it has ended                           its result
 *     TWILL_SCOPE_ENDS  scope       it has no children, or is cancelled    what cancelled it, or 0
 *     TWILL_SIGNAL      signals     it has taken one of them               as twill_signal_wait
 *     TWILL_BROADCAST   subscriber  it has received into `item`            as twill_subscriber_recv
 *
 * A fiber's handle stays valid, and has yet to be joined. While the select waits it counts as the
 * fiber's one joiner, but it cancels nothing. A scope has yet to be closed. A signal case costs
 * several system calls in each select, and in a simulation is never ready.
 */
#ifndef TWILL_SELECT_H
#define TWILL_SELECT_H

#include <poll.h>
#include <sys/select.h> /* has sigset_t even in strict C11 */

#include <twill/base.h>
#include <twill/broadcast.h>
#include <twill/chan.h>
#include <twill/scope.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** A socket, pipe, terminal, file or layer over one: see <twill/io.h>. */
typedef struct twill_io twill_io;

/** What a case does. */
enum {
    TWILL_RECV,
    TWILL_SEND,
    TWILL_READABLE,
    TWILL_WRITABLE,
    TWILL_POLLFD,
    TWILL_FIBER_ENDS,
    TWILL_SCOPE_ENDS,
    TWILL_SIGNAL,
    TWILL_BROADCAST
};

/** One thing that twill_select may do. */
typedef struct twill_case {
    union { /* by op; NULL is never ready */
        twill_chan *chan;
        twill_io *io;
        struct pollfd *pollfd;
        twill_fiber *fiber;
        twill_scope *scope;
        const sigset_t *signals;
        twill_subscriber *subscriber;
    };
    int op;
    void *item; /* what to send, or where to receive */
    int result; /* of the chosen case */
} twill_case;

/** The most cases that one twill_select takes. */
#define TWILL_MAX_CASES 65536

/**
 * Performs exactly one ready case, chosen fairly, and returns its index. A channel may appear more
 * than once. Up to eight cases need no allocation. With no live case it waits for the deadline.
 *
 * It times out only after an instant at which no case was ready. Among several cases that
 * are not on channels, which it asks twice, it can miss readiness that others move to and fro.
 *
 * It fails with -ETIMEDOUT, -ECANCELED, -EINTR, -EINVAL or -ENOMEM.
 */
TWILL_API int twill_select(twill_case *cases, size_t n, twill_time deadline);

TWILL_END_DECLS

#endif
