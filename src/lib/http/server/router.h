/* Routes, as a tree of path segments, and middleware. It does not change while a server serves. */
#ifndef TWILL_HTTP_SERVER_ROUTER_H
#define TWILL_HTTP_SERVER_ROUTER_H

#include <twill/http.h>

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
    void *by_text; /* a search tree of nodes */
    struct route_node *one_segment;
    struct route_node *rest;
    const char *text;
    size_t text_size;
};

struct middleware {
    const char *prefix; /* with no slash at its end */
    size_t prefix_size;
    twill_http_handler handler;
    void *arg;
};

/* Zero is empty. Its memory is the server's arena. */
struct router {
    struct route_node root;
    struct middleware *middleware;
    size_t middleware_count;
};

#endif
