/* Waiting for the first of several channels and descriptors. */
#ifndef TWILL_SELECT_H
#define TWILL_SELECT_H

#include <poll.h>

#include <twill/base.h>
#include <twill/chan.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** A socket, pipe, terminal, file or layer over one: see <twill/io.h>. */
typedef struct twill_io twill_io;

/** What a case does: receive or send on `chan`, or wait until `io` or `pollfd` is ready. */
enum { TWILL_RECV, TWILL_SEND, TWILL_READABLE, TWILL_WRITABLE, TWILL_POLLFD };

/** One thing that twill_select may do. */
typedef struct twill_case {
    union { /* by op; NULL is never ready */
        twill_chan *chan;
        twill_io *io;
        struct pollfd *pollfd;
    };
    int op;
    void *item; /* what to send, or where to receive */
    int result; /* of the chosen case: 0, or an error such as -EPIPE */
} twill_case;

/** The most cases that one twill_select takes. */
#define TWILL_MAX_CASES 65536

/**
 * Performs exactly one ready case, chosen fairly, and returns its index. A channel may appear more
 * than once. Up to eight cases need no allocation. With no live case it waits for the deadline.
 *
 * It times out only after an instant at which no case was ready. Among several handles or
 * descriptors, which it asks twice, it can miss readiness that others move to and fro.
 *
 * It fails with -ETIMEDOUT, -ECANCELED, -EINTR, -EINVAL or -ENOMEM.
 */
TWILL_API int twill_select(twill_case *cases, size_t n, twill_time deadline);

TWILL_END_DECLS

#endif
