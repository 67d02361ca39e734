/* The server's side of the opening handshake (RFC 6455, section 4.2). */
#include <string.h>

#include "lib/http/server/request.h"
#include "lib/http/server/server.h"
#include "lib/http/websocket/extension.h"
#include "lib/http/websocket/handshake.h"

/* Closes a connection that its handler has left open. */
struct closer {
    struct cleanup cleanup;
    const twill_http_request *request;
    twill_websocket *ws;
};

static void close_for_handler(struct cleanup *cleanup)
{
    const struct closer *const closer = container_of(cleanup, struct closer, cleanup);
    const int result = closer->request->result;
    if (!closer->ws)
        return;
    const bool was_stopped = result == -ECANCELED || result == -ETIMEDOUT;
    (void)ws_close(closer->ws, result >= 0   ? WS_NORMAL
                               : was_stopped ? WS_GOING_AWAY
                                             : WS_INTERNAL_ERROR);
}

static int refuse(twill_http_request *request, int status, const char *why, int error)
{
    const int send_error = response_send_error(request, status, why);
    return send_error ? send_error : error;
}

/* A handler could not add the first two, which RFC 9110 requires of a 426. */
static int ask_for_upgrade(twill_http_request *request, const char *why)
{
    static const twill_http_field fields[] = {
        {"Upgrade", "websocket"}, {"Connection", "Upgrade"}, {"Sec-WebSocket-Version", WS_VERSION}};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (field_list_add(&request->response.headers, &request->arena, fields[i].name,
                           fields[i].value) != 0)
            return -ENOMEM;
    return refuse(request, 426, why, -EPROTO);
}

static int check_request(twill_http_request *request, const char *key)
{
    if (strcmp(request->version, "HTTP/2") == 0)
        return refuse(request, 400, "this WebSocket needs HTTP/1.1, not HTTP/2", -ENOTSUP);
    if (strcmp(request->method, "GET") != 0 || strcmp(request->version, "HTTP/1.1") != 0 ||
        request->body_length != 0)
        return refuse(request, 400, "a WebSocket needs an HTTP/1.1 GET with no body", -EPROTO);
    if (!list_has(twill_http_header(request, "upgrade"), "websocket"))
        return ask_for_upgrade(request, "this is a WebSocket");
    if (!list_has(twill_http_header(request, "connection"), "upgrade"))
        return refuse(request, 400, "the Connection header lacks Upgrade", -EPROTO);
    const char *const version = twill_http_header(request, "sec-websocket-version");
    if (!version || strcmp(version, WS_VERSION) != 0)
        return ask_for_upgrade(request, "Sec-WebSocket-Version is not " WS_VERSION);
    if (!key || !ws_key_is_valid(key))
        return refuse(request, 400, "Sec-WebSocket-Key is not 16 bytes in base64", -EPROTO);
    return 0;
}

/* Browsers send cookies to a WebSocket from any site's page, and only they must send an Origin. */
static int check_origin(twill_http_request *request, const char *others)
{
    const char *const origin = twill_http_header(request, "origin");
    if (!origin || ws_is_same_origin(origin, request->host, twill_tls_ssl(request->io) != NULL) ||
        list_has(others, origin) || list_has(others, "*"))
        return 0;
    return refuse(request, 403, "the Origin is not this host, nor one that it allows", -EACCES);
}

static int choose_protocol(twill_http_request *request, const char *ours, struct ws_terms *terms)
{
    const char *const theirs = twill_http_header(request, "sec-websocket-protocol");
    size_t size = 0;
    for (const char *name; (name = list_next(&ours, &size));) {
        if (!ws_lists_protocol(theirs, name, size))
            continue;
        terms->protocol = arena_copy(&request->arena, name, size);
        return terms->protocol
                   ? twill_http_add_header(request, "Sec-WebSocket-Protocol", terms->protocol)
                   : -ENOMEM;
    }
    return 0;
}

static int choose_compression(twill_http_request *request, int64_t wanted, struct ws_terms *terms)
{
    const char *const offers = twill_http_header(request, "sec-websocket-extensions");
    char answer[WS_ANSWER_SIZE];
    if (wanted == TWILL_WEBSOCKET_UNCOMPRESSED ||
        !ws_answer_offers(offers, wanted == TWILL_WEBSOCKET_DEFLATE_HISTORY, terms, answer))
        return 0;
    return twill_http_add_header(request, "Sec-WebSocket-Extensions", answer);
}

static int negotiate(twill_http_request *request, const twill_websocket_options *options,
                     struct ws_terms *terms)
{
    const char *const key = twill_http_header(request, "sec-websocket-key");
    char proof[WS_PROOF_LENGTH + 1];
    int error;
    if ((error = check_request(request, key)) ||
        (error = check_origin(request, options->origins)) || (error = ws_make_proof(key, proof)) ||
        (error = twill_http_add_header(request, "Sec-WebSocket-Accept", proof)) ||
        (error = choose_protocol(request, options->protocols, terms)))
        return error;
    return choose_compression(request, options->compression, terms);
}

int twill_websocket_accept(twill_http_request *request, twill_websocket **out,
                           const twill_websocket_options *options)
{
    if (!request || !out)
        return -EINVAL;
    *out = NULL;
    twill_websocket_options settings;
    struct ws_terms terms = {.protocol = "", .limits = request->server->pace_limits};
    int error;
    if ((error = ws_read_options(&settings, options)) ||
        (error = negotiate(request, &settings, &terms)))
        return error;

    struct closer *const closer = arena_alloc(&request->arena, sizeof *closer);
    twill_websocket *const ws = closer ? ws_new(&terms, &settings) : NULL;
    struct upgraded upgraded;
    if ((error = ws ? response_upgrade(request, "websocket", &upgraded) : -ENOMEM)) {
        http_free(ws);
        return error;
    }
    response_make_endless(request);
    ws_start(ws, &upgraded);
    *closer = (struct closer){{.run = close_for_handler}, request, ws};
    ws->holder = &closer->ws;
    request_defer(request, &closer->cleanup);
    *out = ws;
    return 0;
}
