/* Which handler answers which request. */
#include "routes.h"

static int say_hello(twill_http_request *request, void *unused)
{
    (void)unused;
    return twill_http_respond(request, 200, "text/plain", "hello\n", 6);
}

static const struct {
    const char *pattern;
    twill_http_handler handler;
    size_t max_body; /* 0 is the server's */
} routes[] = {
    {"GET /hello", say_hello, 0},          {"POST /echo", echo_body, ECHO_MOST_HELD},
    {"GET /ws", echo_messages, 0},         {"GET /events", send_events, 0},
    {"GET /metrics", show_metrics, 0},     {"GET /api/notes", list_notes, 0},
    {"POST /api/notes", add_note, 1024}, /* also bounds how deep jansson's parser recurses */
    {"GET /api/notes/{id}", show_note, 0}, {"DELETE /api/notes/{id}", delete_note, 0},
};

int add_routes(twill_http_server *server)
{
    int result = twill_http_use(server, "/", twill_http_gzip, NULL);
    for (size_t i = 0; result == 0 && i < sizeof routes / sizeof *routes; i++)
        result = twill_http_route_with(server, routes[i].pattern, routes[i].handler, NULL,
                                       TWILL_HTTP_ROUTE_OPTIONS(.max_body = routes[i].max_body));
    return result;
}
