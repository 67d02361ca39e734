/* Routes, as a tree of path segments, and middleware. It does not change while a server serves. */
#ifndef TWILL_HTTP_SERVER_ROUTER_H
#define TWILL_HTTP_SERVER_ROUTER_H

#include "lib/http/server/target.h"

struct route {
    struct route *next; /* at the same node */
    const char *method; /* NULL for any */
    twill_http_handler handler;
    void *arg;
    int64_t handler_timeout;
    size_t max_body;
    const char **param_names; /* ends with NULL */
};

struct route_node {
    struct route *routes;
    struct route_node **by_text; /* sorted */
    size_t by_text_count;
    struct route_node *one_segment;
    struct route_node *rest;
    struct span text;
};

struct middleware {
    struct span prefix; /* with no slash at its end */
    twill_http_handler handler;
    void *arg;
};

/* Zero is empty. Its memory is the server's arena. */
struct router {
    struct route_node root;
    struct middleware *middleware;
    size_t middleware_count;
};

/* Sets the request's route and params, if a route takes it, and `allowed`. Returns 0 or -ENOMEM. */
int router_match(const struct router *router, twill_http_request *request, struct span path);

#endif
