/* Sends back what it is sent: a request's body, or a WebSocket's messages. */
#include "routes.h"

#include <string.h>
#include <strings.h>

enum {
    PIECE_SIZE = 16 << 10,
    SURELY_FITS = 32 << 10, /* in the sockets' buffers, though the client reads nothing */
};

/* Never the client's own text, since a browser would run the scripts in HTML or SVG as ours. */
static const char *type_to_echo(twill_http_request *request)
{
    static const char *const harmless[] = {"application/json", "text/plain"};
    const char *const type = twill_http_header(request, "Content-Type");
    for (size_t i = 0; type && i < sizeof harmless / sizeof *harmless; i++) {
        const size_t size = strlen(harmless[i]);
        if (strcspn(type, "; ") == size && strncasecmp(type, harmless[i], size) == 0)
            return harmless[i];
    }
    return "application/octet-stream";
}

static int begin_echo(twill_http_request *request, int64_t length)
{
    const int result = twill_http_add_header(request, "X-Content-Type-Options", "nosniff");
    return result < 0 ? result : twill_http_begin(request, 200, type_to_echo(request), length);
}

static int echo_the_rest_at_once(twill_http_request *request)
{
    const char *rest = NULL;
    const ssize_t size = twill_http_read_all(request, &rest);
    return size < 0 ? (int)size : twill_http_write(request, rest, (size_t)size);
}

/*
 * Many clients read nothing until they have sent everything, so once the sockets are full each end
 * would wait for the other. A body that is known to fit in memory is therefore read to its end. Any
 * other goes back piece by piece, whatever its size, and needs a client that reads as it sends.
 */
int echo_body(twill_http_request *request, void *unused)
{
    (void)unused;
    const int64_t length = twill_http_body_length(request);
    const bool can_hold = length != TWILL_HTTP_UNKNOWN_LENGTH && length <= ECHO_MOST_HELD;
    char piece[PIECE_SIZE];
    /* This read comes before the response, so that it can still be 100 Continue, or 400. */
    ssize_t size = twill_http_read(request, piece, sizeof piece);
    int result = size < 0 ? (int)size : begin_echo(request, length);
    for (ssize_t echoed = 0; result == 0 && size > 0;) {
        if ((result = twill_http_write(request, piece, (size_t)size)) < 0)
            return result;
        if (can_hold && (echoed += size) >= SURELY_FITS)
            return echo_the_rest_at_once(request);
        size = twill_http_read(request, piece, sizeof piece);
    }
    return size < 0 ? (int)size : result;
}

/* The server closes the WebSocket when this returns. */
int echo_messages(twill_http_request *request, void *unused)
{
    (void)unused;
    twill_websocket *ws = NULL;
    int result = twill_websocket_accept(request, &ws, NULL);
    while (result == 0) {
        const char *data = NULL;
        size_t size = 0;
        const int type = twill_websocket_receive(ws, &data, &size, TWILL_FOREVER);
        if (type <= 0)
            return type;
        result = twill_websocket_send(ws, type, data, size, TWILL_FOREVER);
    }
    return result;
}
