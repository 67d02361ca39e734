/*
 * One connection's OpenSSL state, with memory on both sides of it: nothing here does I/O or waits.
 *
 * Each call takes the lock, runs OpenSSL, and empties the thread's error queue before it returns.
 * So a reader and a writer can share an engine, and a fiber can change threads between two calls.
 * The lock is a thread's lock, because a TWILL_NOWAIT call may not switch fibers.
 */
#ifndef TWILL_LIB_TLS_ENGINE_H
#define TWILL_LIB_TLS_ENGINE_H

#include <pthread.h>
#include <stdatomic.h>

#include "lib/tls/config.h"
#include "lib/tls/wire.h"

/* A call's result when it needs more of the peer's bytes. */
#define ENGINE_WANTS_INPUT (-EAGAIN)

struct engine {
    pthread_mutex_t lock;
    twill_tls_config *config;
    SSL *ssl;
    /* These may be read without the lock. */
    atomic_bool established; /* set after `protocol` */
    atomic_int failure;      /* set once, after `cause` */
    atomic_bool readable;    /* a read may get somewhere without input, as a client's first does */
    atomic_size_t output;    /* bytes that engine_take_output has yet to give */
    atomic_bool has_answer;  /* a read or the handshake made some of them; the caller clears it */
    char *protocol;          /* or NULL if there is none */
    char *cause;             /* or NULL if there was no memory for it */
    /* The writer may read this one too: the output so far, up to the end of its last record. */
    int64_t text_end;
    /* These need the lock, or that no call is under way. */
    struct wire wire;
    int64_t taken;       /* bytes that engine_take_output has given */
    bool awaits_tickets; /* a TLS 1.3 client that has had no input since the handshake */
    bool peer_has_ended; /* its close_notify has been read */
};

/* Returns 0, -EINVAL or -ENOMEM; destroy the engine in any case. */
int engine_init(struct engine *engine, twill_tls_config *config, bool is_client, const char *host);
void engine_destroy(struct engine *engine);

/*
 * These return ENGINE_WANTS_INPUT, a lasting failure, or what the twill call of that name would. A
 * write or a shutdown may also give an -ENOMEM that has changed nothing.
 */
int engine_handshake(struct engine *engine);
ssize_t engine_read(struct engine *engine, void *buf, size_t n);
ssize_t engine_peek(struct engine *engine, void *buf, size_t n); /* a read that leaves the text */
ssize_t engine_write(struct engine *engine, const void *buf, size_t n); /* one record at most */
int engine_shutdown(struct engine *engine);

/* Hands over a block from the transport; NULL is its end. */
void engine_give_input(struct engine *engine, struct block *block);

/* Takes the next block for the transport, or returns NULL. */
struct block *engine_take_output(struct engine *engine);

/* Lends an empty block to the next write or shutdown. It has to outlive the engine. */
void engine_lend(struct engine *engine, struct block *block);

#endif
