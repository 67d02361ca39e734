/*
 * Getting an engine's output onto the transport.
 *
 * A sealed record cannot be taken back, and a reader must not wait for the peer to read. So output
 * that its maker cannot wait for goes to a courier, which sends it in the background as a kernel
 * drains a socket's buffer. A courier is a fiber, or a thread if there is no runtime or it ends.
 */
#ifndef TWILL_LIB_TLS_SENDER_H
#define TWILL_LIB_TLS_SENDER_H

#include <twill/locks.h>

#include "lib/tls/engine.h"

struct sender {
    struct engine *engine;
    twill_io *transport;
    twill_waitgroup couriers;
    atomic_bool courier_due; /* one has started, and has yet to take its turn */
    struct ticket *ticket;   /* the latest courier fiber's; whoever sets courier_due changes it */
    atomic_bool is_closing;  /* the closer sends what is left, so no courier is needed */
    atomic_int failure;      /* the transport's first error, after which nothing is sent */
    _Atomic int64_t sent;    /* bytes that the transport has taken since the start */
    twill_mutex turn;        /* guards the rest, and is held while waiting for the transport */
    size_t start;
    size_t end;
    char bytes[RECORD_SIZE];
};

void sender_init(struct sender *sender, struct engine *engine, twill_io *transport);

/* Sends all the output there is. Returns 0, `failure`, or what cut the wait short. */
int sender_flush(struct sender *sender, twill_time deadline);

/* As sender_flush, but if the wait is cut short, a courier sends the rest. */
int sender_deliver(struct sender *sender, twill_time deadline);

/* Stops the couriers, by aborting the transport if there are any. */
void sender_stop(struct sender *sender);

static inline bool wait_was_cut_short(int result)
{
    return result == -ETIMEDOUT || result == -ECANCELED || result == -EINTR;
}

#endif
