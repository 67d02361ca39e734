/*
 * Getting the transport's input into an engine.
 *
 * The reader does most of that. But a writer needs input too: during the handshake, and while a
 * ticket or a key update has arrived only in part, since OpenSSL seals nothing until it is whole.
 * So one caller fetches at a time, and the others return as soon as it has brought anything.
 */
#ifndef TWILL_LIB_TLS_RECEIVER_H
#define TWILL_LIB_TLS_RECEIVER_H

#include <twill/locks.h>

#include "lib/tls/engine.h"

struct receiver {
    struct engine *engine;
    twill_io *transport;
    struct block *block;    /* what the lock's holder is reading into, or NULL */
    twill_mutex entry_lock; /* held while waiting for `lock`, so its holder cannot barge back in */
    twill_mutex lock;       /* guards `was_full`, and is held while waiting for the transport */
    _Atomic uint64_t fetched;      /* bytes, and one for the end */
    atomic_bool is_shut;           /* after SHUT_RD */
    atomic_bool is_fetching;       /* the reader is, so a shutdown has to wake it */
    atomic_bool transport_is_shut; /* for reading, so its end of file is not the peer's */
    bool was_full;                 /* the last read filled its block */
};

/*
 * Waits until the engine has had more input than when `fetched` was `seen`, which the caller must
 * have read before the engine call that wanted input. Returns 0, the transport's error, an
 * -ENOMEM that has taken no input, or -ESHUTDOWN if the transport is shut.
 */
int receiver_fetch(struct receiver *receiver, uint64_t seen, twill_time deadline);

/* The same for the reader, who also gets -ESHUTDOWN once the receiver is shut. */
int receiver_fetch_unless_shut(struct receiver *receiver, uint64_t seen, twill_time deadline);

/* Ends reading. Returns 0, or the error of twill_shutdown. */
int receiver_shut(struct receiver *receiver, twill_time deadline);

#endif
