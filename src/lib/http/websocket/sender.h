/*
 * Sharing a connection's output among its writers and its reader.
 *
 * The reader must never wait for the peer to read, as the peer may be waiting for it. So it only
 * posts its control frames, one of each kind, and a newer pong replaces an older. What cannot be
 * written at once, and what a send leaves behind, is written by a courier: a fiber that lasts only
 * as long as that takes.
 *
 * Locks are taken in the order in which they are declared.
 */
#ifndef TWILL_HTTP_WEBSOCKET_SENDER_H
#define TWILL_HTTP_WEBSOCKET_SENDER_H

#include <twill/fiber.h>
#include <twill/locks.h>

#include "lib/http/websocket/utf8.h"
#include "lib/http/websocket/wire.h"

/* In the order in which they are sent. */
enum ws_post { WS_POST_PONG, WS_POST_PING, WS_POST_CLOSE, WS_POST_KINDS };

/* The owner sets up `wire`, and zeroes the rest. */
struct ws_sender {
    twill_mutex message_lock; /* held from a message's first frame to its last; for these two */
    bool is_text;
    struct utf8 utf8;

    twill_mutex wire_lock;
    struct ws_wire wire;

    twill_mutex lock;          /* for changing the rest; never held while waiting for the peer */
    bool is_between_fragments; /* message_lock is held, but by no call */
    atomic_bool is_closing;
    atomic_uint posted; /* a bit for each kind */
    struct ws_control posts[WS_POST_KINDS];
    twill_fiber *courier; /* the latest */
    bool courier_runs;
    bool courier_is_wanted;  /* there is work that it may not have seen */
    atomic_bool is_stranded; /* there is work, and no courier could be started */
};

/* As twill_websocket_send and twill_websocket_ping, with valid arguments. */
int ws_sender_send(struct ws_sender *sender, unsigned first_byte, const void *data, size_t size,
                   twill_time deadline);
int ws_sender_ping(struct ws_sender *sender, const void *data, size_t size, twill_time deadline);

/*
 * Sends a control frame without waiting. From a close on, sends fail, and this does nothing and
 * returns false.
 */
bool ws_sender_post(struct ws_sender *sender, enum ws_post kind, const struct ws_control *payload);

/* Writes what it can without waiting, and leaves the rest to a courier. */
void ws_sender_push(struct ws_sender *sender);

/* Writes the backlog and all that is posted. It fails as ws_wire_flush does. */
int ws_sender_flush(struct ws_sender *sender, twill_time deadline);

void ws_sender_free(struct ws_sender *sender);

#endif
