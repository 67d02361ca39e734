/* The server: one fiber for each client. */
#ifndef KV_SERVER_H
#define KV_SERVER_H

#include <twill.h>

struct kv_config {
    twill_io *listener;
    size_t capacity;  /* of the store, in bytes */
    int64_t patience; /* how long a client may take to finish a request, or to read a reply */
};

/*
 * A twill_fn that takes a struct kv_config, and serves a new store until the fiber is cancelled
 * (0) or the listener fails. By then every client is closed; the listener stays the caller's.
 */
int kv_serve(void *config);

#endif
