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

/* The most plain text in a record, and room for that record once it is sealed. */
#define RECORD_TEXT_SIZE ((size_t)16 * 1024)
#define RECORD_SIZE (RECORD_TEXT_SIZE + 512)

/* A call's result when it needs more of the peer's bytes. */
#define ENGINE_WANTS_INPUT (-EAGAIN)

struct engine {
    pthread_mutex_t lock;
    twill_tls_config *config;
    SSL *ssl;
    /* These may be read without the lock. */
    atomic_bool established; /* set after `protocol` */
    atomic_int failure;      /* set once, after `cause` */
    atomic_bool readable;    /* a read may get somewhere without more input */
    atomic_size_t output;    /* bytes that engine_take_output has yet to give */
    atomic_bool has_answer;  /* a read or the handshake made some of them; the caller clears it */
    char protocol[256];
    char cause[192];
    /* The writer may read this one too: the output so far, up to the end of its last record. */
    int64_t text_end;
    /* These need the lock, or that no call is under way. */
    int64_t taken;       /* bytes that engine_take_output has given */
    bool awaits_tickets; /* a TLS 1.3 client that has had no input since the handshake */
    bool peer_has_ended; /* its close_notify has been read */
};

/* Returns 0, -EINVAL or -ENOMEM; destroy the engine in any case. */
int engine_init(struct engine *engine, twill_tls_config *config, bool is_client, const char *host);
void engine_destroy(struct engine *engine);

/* These return ENGINE_WANTS_INPUT, a lasting failure, or what the twill call of that name would. */
int engine_handshake(struct engine *engine);
ssize_t engine_read(struct engine *engine, void *buf, size_t n);
ssize_t engine_write(struct engine *engine, const void *buf, size_t n); /* one record at most */
int engine_shutdown(struct engine *engine);

/* Hands over bytes from the transport; n == 0 is its end. Returns 0 or -ENOMEM. */
int engine_give_input(struct engine *engine, const void *bytes, size_t n);

/* Takes bytes for the transport, and returns how many. */
size_t engine_take_output(struct engine *engine, void *bytes, size_t room);

#endif
