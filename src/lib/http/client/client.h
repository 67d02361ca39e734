/* A client: what its requests share. */
#ifndef TWILL_HTTP_CLIENT_CLIENT_H
#define TWILL_HTTP_CLIENT_CLIENT_H

#include "lib/http/client/pool.h"

struct twill_http_client {
    twill_http_client_options options; /* with the defaults filled in */
    struct arena arena;                /* for their text */
    twill_mutex tls_lock;
    twill_tls_config *own_tls; /* made when it is first needed */
    struct pool pool;
};

/* Gives the TLS settings. It fails as twill_tls_config_new does, and as a wait does. */
int client_tls(twill_http_client *client, twill_tls_config **out, char *why, size_t why_size,
               twill_time deadline);

#endif
