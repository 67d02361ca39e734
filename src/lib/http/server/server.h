/* A server: what its listeners and connections share. */
#ifndef TWILL_HTTP_SERVER_SERVER_H
#define TWILL_HTTP_SERVER_SERVER_H

#include <stdatomic.h>

#include <twill/http.h>

#include "lib/http/h1/parser.h"
#include "lib/http/list.h"
#include "lib/http/pace.h"
#include "lib/http/server/router.h"

/* How long a cancelled handler's last words may take to send. */
#define PARTING_TIME (250 * TWILL_MS)

struct twill_http_server {
    twill_http_server_options options; /* with the defaults filled in */
    struct h1_limits h1_limits;
    struct pace_limits pace_limits;
    struct router router;
    struct arena arena;       /* lasts as long as the server */
    struct cleanup *cleanups; /* run when it is freed */
    atomic_bool has_served;
    atomic_size_t connection_count;
    atomic_size_t surplus_count; /* connections past max_connections, which wait for their 503 */
    size_t max_surplus;
    atomic_size_t cancelled_requests; /* that were meant to end by themselves */

    twill_mutex lock;         /* for these two */
    twill_time stop_deadline; /* 0 until twill_http_stop */
    struct link services;
};

#endif
