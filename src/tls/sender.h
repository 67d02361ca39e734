/*
 * Getting an engine's output onto the transport.
 *
 * A sealed record cannot be taken back, and a reader must not wait for the peer to read. So output
 * that its maker cannot wait for goes to a courier: a fiber, or outside a runtime a thread, which
 * sends it in the background as a kernel drains a socket's buffer.
 */
#ifndef TWILL_TLS_SENDER_H
#define TWILL_TLS_SENDER_H

#include <twill/locks.h>

#include "tls/engine.h"

struct sender {
    struct engine *engine;
    twill_io *transport;
    twill_waitgroup couriers;
    atomic_bool courier_due; /* one has started, and has yet to take its turn */
    twill_mutex turn;        /* guards the rest, and is held while waiting for the transport */
    size_t start;
    size_t end;
    char bytes[RECORD_SIZE];
};

void sender_init(struct sender *sender, struct engine *engine, twill_io *transport);

/* Sends all the output there is. Returns 0, or an error with the rest kept. */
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
