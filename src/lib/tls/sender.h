/*
 * Getting an engine's output onto the transport.
 *
 * A sealed record cannot be taken back, and a reader must not wait for the peer to read. So output
 * that the caller cannot wait for goes to a flusher, which sends it in the background as a kernel
 * drains a socket's buffer. A flusher is a fiber, or a thread if there is no runtime or it ends.
 */
#ifndef TWILL_LIB_TLS_SENDER_H
#define TWILL_LIB_TLS_SENDER_H

#include <twill/locks.h>

#include "lib/tls/engine.h"

/* A long write seals so many before it sends them, in one system call. That is 64 KiB and a head.
 */
enum { RECORDS_AT_ONCE = 5 };

struct sender {
    struct engine *engine;
    twill_io *transport;
    twill_waitgroup flushers;
    atomic_bool flusher_pending; /* one has started, and has yet to take the lock */
    struct token *token; /* the latest flusher fiber's; whoever sets flusher_pending changes it */
    atomic_bool is_closing;    /* the closer sends what is left, so no flusher is needed */
    atomic_int failure;        /* the transport's first error, after which nothing is sent */
    _Atomic int64_t sent;      /* bytes that the transport has taken since the start */
    twill_mutex lock;          /* guards `blocks`, and is held while waiting for the transport */
    struct block_queue blocks; /* taken from the engine and not all sent */
};

/* Sends all the output there is. Returns 0, `failure`, or what cut the wait short. */
int sender_flush(struct sender *sender, twill_time deadline);

/* As sender_flush, but if the wait is cut short, a flusher sends the rest. */
int sender_deliver(struct sender *sender, twill_time deadline);

/* Stops the flushers, by aborting the transport if there are any, and drops what is unsent. */
void sender_stop(struct sender *sender);

static inline bool wait_was_cut_short(int result)
{
    return result == -ETIMEDOUT || result == -ECANCELED || result == -EINTR;
}

#endif
