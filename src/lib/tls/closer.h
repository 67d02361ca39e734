/*
 * Making sure that written bytes reach the peer before the transport is closed.
 *
 * A TCP socket that is closed with input unread, or gets input afterwards, sends a reset and drops
 * what the peer has not acknowledged. And a TLS peer sends input that no program asked for: session
 * tickets, key updates and its close_notify. So the closer discards input until the peer has
 * acknowledged the program's bytes, or has ended and so can send no more.
 *
 * It waits in the caller, since a runtime or the process may end as soon as the close returns.
 */
#ifndef TWILL_LIB_TLS_CLOSER_H
#define TWILL_LIB_TLS_CLOSER_H

#include "lib/tls/receiver.h"
#include "lib/tls/sender.h"

/* How long a close waits with no progress, and in all. */
#define CLOSE_STALL_LIMIT (5 * TWILL_SEC)
#define CLOSE_TIME_LIMIT (30 * TWILL_SEC)

/* What the connection's calls have left for the close. */
struct closing {
    struct sender *sender;
    struct receiver *receiver;
    int fd;          /* the transport's, which it will not give once it is aborted; or negative */
    int64_t owed;    /* how much of the output holds bytes that were counted as written */
    bool is_flushed; /* a shutdown has sent the close_notify */
    bool has_sent_fin;
};

/*
 * For a shielded caller, with no call under way. Returns 0 if the bytes are safe. Otherwise it
 * returns the transport's error, or -ECONNABORTED if it was aborted or the peer is too slow.
 */
int closer_run(const struct closing *closing, twill_time deadline);

#endif
