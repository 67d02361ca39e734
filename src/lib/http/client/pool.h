/*
 * A client's connections, by origin. It has no fiber or timer, so it belongs to no runtime: those
 * that have been idle too long are closed when it is next used.
 */
#ifndef TWILL_HTTP_CLIENT_POOL_H
#define TWILL_HTTP_CLIENT_POOL_H

#include "lib/http/client/transport.h"
#include "lib/http/client/url.h"

enum { POOL_BUCKETS = 256 };

struct pool {
    const twill_http_client_options *options;
    twill_mutex lock;
    struct link idle; /* oldest first */
    size_t idle_count;
    struct link doomed; /* to be closed once the lock is released */
    struct link origins[POOL_BUCKETS];
};

/* One request's wish for a connection. */
struct claim {
    /* The caller sets these, and zeroes the rest. */
    const twill_runtime *runtime; /* NULL unless it may speak HTTP/2 */
    bool wants_fresh;             /* no idle HTTP/1 connection will do */
    size_t latest_place; /* most earlier uses of an HTTP/2 connection; 0 to be alone on one */

    /* What it was granted: a connection, or with NULL the right to dial one. */
    struct client_connection *connection;
    twill_time idle_since; /* TWILL_FOREVER if others were using it */
    size_t place;          /* how many have used it before */

    struct origin *origin;
    struct link in_queue;
    twill_cond granted;
    bool is_probe; /* others wait to learn whether they can share what it dials */
};

void pool_init(struct pool *pool, const twill_http_client_options *options);
void pool_destroy(struct pool *pool);

/* Waits, in turn, for the claim to be granted. Returns 0, -ENOMEM, or the error of the wait. */
int pool_claim(struct pool *pool, const struct url *url, struct claim *claim, twill_time now,
               twill_time deadline);

/* Follows a right to dial, with claim->connection set if the dial succeeded. */
void pool_dialled(struct pool *pool, const struct claim *claim, bool is_shared);

/* Ends one use of a connection that was granted or dialled. */
void pool_release(struct pool *pool, struct client_connection *connection);

#endif
