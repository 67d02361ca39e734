/* What OpenSSL takes for the network: one BIO, which reads a queue of blocks and fills another. */
#ifndef TWILL_LIB_TLS_WIRE_H
#define TWILL_LIB_TLS_WIRE_H

#include <openssl/ssl.h>

#include "lib/tls/block.h"

/* It starts as all-zero. */
struct wire {
    struct block_queue input;
    struct block_queue output;
    struct block *spare; /* if not NULL, the output's next block */
    bool has_ended;      /* no more input will be queued */
    bool lacked_memory;  /* some output was refused, which OpenSSL does not get over */
};

/* Returns 0 or -ENOMEM. */
int wire_attach(struct wire *wire, SSL *ssl);

/* Frees the blocks. `ssl` may be NULL, and need not be attached. */
void wire_detach(struct wire *wire, const SSL *ssl);

#endif
