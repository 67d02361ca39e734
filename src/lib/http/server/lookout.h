/*
 * An HTTP/1 handler runs on its connection's fiber, so nobody else is there to notice that the
 * client has left, or to send earlier responses that are still buffered. A second fiber for each
 * request would cost too much. So a connection is listed while it runs handlers, which is its duty,
 * and the lookout starts a watcher for a duty that it finds on two patrols in a row. It patrols
 * only while requests come.
 */
#ifndef TWILL_HTTP_SERVER_LOOKOUT_H
#define TWILL_HTTP_SERVER_LOOKOUT_H

#include <stdatomic.h>

#include "lib/http/server/connection.h"

/* Under the shard's lock. */
struct duty {
    struct link link;
    twill_fn watch; /* gets the duty */
    twill_fiber *watcher;
    bool was_seen;
    atomic_bool is_watched;
};

/* The lookout's fiber for a struct service, which runs until it is cancelled. */
int lookout_run(void *arg);

/* On the connection's fiber. During a duty, a stop waits for it. The end also ends the watcher. */
void duty_begin(struct duty *duty, struct connection *connection, twill_fn watch);
void duty_end(struct duty *duty, struct connection *connection);

/* Only a hint, so it needs no ordering. */
static inline bool duty_is_watched(const struct duty *duty)
{
    return atomic_load_explicit(&duty->is_watched, memory_order_relaxed);
}

#endif
