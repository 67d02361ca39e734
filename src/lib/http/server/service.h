/* One call of twill_http_serve: a listener and its connections. */
#ifndef TWILL_HTTP_SERVER_SERVICE_H
#define TWILL_HTTP_SERVER_SERVICE_H

#include "lib/http/server/server.h"

/* Connections are dealt out among these, so that workers seldom want the same lock. */
enum { SHARD_COUNT = 32, CACHE_LINE = 64 };

struct shard {
    alignas(CACHE_LINE) twill_mutex lock;
    struct service *service;
    struct link connections;
    struct link duties; /* this and the rest are the lookout's */
    bool is_patrolled;
    bool was_used; /* since the last patrol */
};

/* Its atomics are sequentially consistent. */
struct service {
    struct shard shards[SHARD_COUNT];
    twill_http_server *server;
    twill_io *listener;
    twill_tls_config *tls;
    struct link link; /* in the server */
    size_t accepted;

    twill_sem news; /* of a stop, a failed listener, or the last connection's end */
    atomic_int accept_error;
    atomic_bool is_stopping;
    atomic_size_t connection_count;
    twill_waitgroup users; /* connections that may still touch the service */

    atomic_size_t patrolled_shards;
    twill_sem patrol_wanted;
};

#endif
