/* The closing handshake (RFC 6455, section 7). */
#include <string.h>

#include <twill/net.h>

#include "lib/http/websocket/websocket.h"

/* Long enough for a peer that is there to answer, and short enough not to hold up a stop. */
#define CANCELLED_CLOSE_TIMEOUT TWILL_SEC

enum { MAX_REASON = WS_MAX_CONTROL - WS_CODE_SIZE };

bool ws_post_close(twill_websocket *ws, int code, const char *reason)
{
    struct ws_control payload = {.bytes = {(char)(code >> 8), (char)code}};
    if (code != WS_NO_CODE) {
        const size_t size = strlen(reason);
        memcpy(payload.bytes + WS_CODE_SIZE, reason, size + 1);
        payload.size = (uint8_t)(WS_CODE_SIZE + size);
    }
    return ws_sender_post(&ws->sender, WS_POST_CLOSE, &payload);
}

/* Wakes a reader that began its wait before there was a close_deadline. */
static int close_timer(void *arg)
{
    twill_websocket *const ws = arg;
    if (twill_sleep_until(ws->close_deadline) == 0 && ws->receiver.code == 0)
        twill_io_abort(ws->io);
    return 0;
}

int twill_websocket_shutdown(twill_websocket *ws, int code, const char *reason)
{
    const size_t size = reason ? strlen(reason) : 0;
    if (!ws || !ws_code_is_valid(code) || size > MAX_REASON || !utf8_is_valid(reason, size))
        return -EINVAL;
    if (!ws_post_close(ws, code, reason ? reason : ""))
        return -EPIPE;
    ws->close_deadline = twill_after(ws->close_timeout);
    /* With no timer, as on a plain thread, such a reader finds out at its next ping. */
    (void)twill_spawn_with(&ws->close_timer, close_timer, ws,
                           TWILL_FIBER_OPTIONS(.name = "ws close timer"));
    return 0;
}

/* Drops messages until the peer's close. Returns 0 if that came. */
static int await_close(twill_websocket *ws, twill_time deadline)
{
    const char *data;
    size_t size;
    int result;
    while ((result = twill_websocket_receive(ws, &data, &size, deadline)) > 0)
        if (twill_now() >= deadline)
            return -ECONNABORTED;
    return result;
}

/* Closing a socket with input unread sends a reset, which could destroy our close. */
static void drop_input(twill_io *io, twill_time deadline)
{
    char dropped[4096];
    while (twill_read(io, dropped, sizeof dropped, deadline) > 0 && twill_now() < deadline)
        continue;
}

static int finish_handshake(twill_websocket *ws, twill_time deadline)
{
    const int received = await_close(ws, deadline);
    const int sent = ws_sender_flush(&ws->sender, deadline);
    if (received == -ETIMEDOUT || sent == -ETIMEDOUT) {
        twill_io_abort(ws->io);
        return received == 0 || received == -ETIMEDOUT ? -ECONNABORTED : received;
    }
    /* The server ends the transport first (7.1.1), however long its handler goes on. */
    if (sent == 0 && (!ws->is_client || received != 0))
        (void)twill_shutdown(ws->io, SHUT_WR, deadline);
    if (sent == 0 && received != 0)
        drop_input(ws->io, deadline);
    return received != 0 ? received : sent;
}

int ws_close(twill_websocket *ws, int code)
{
    const bool is_cancelled = code == WS_GOING_AWAY;
    const twill_time own_deadline = twill_after(
        is_cancelled ? MIN(ws->close_timeout, CANCELLED_CLOSE_TIMEOUT) : ws->close_timeout);
    const twill_time begun_deadline = ws->receiver.code == 0 ? ws->close_deadline : TWILL_FOREVER;
    twill_shield();
    twill_cancel(ws->close_timer);
    if (ws->close_timer)
        (void)twill_join(ws->close_timer, NULL, TWILL_FOREVER);
    (void)ws_post_close(ws, code, "");
    const int result = finish_handshake(ws, MIN(own_deadline, begun_deadline));
    ws_sender_free(&ws->sender);
    twill_unshield();

    ws_decoder_free(&ws->receiver.decoder);
    buffer_free(&ws->receiver.unread);
    if (ws->is_client)
        (void)twill_close(ws->io);
    if (ws->holder)
        *ws->holder = NULL;
    http_free(ws);
    return result;
}

int twill_websocket_close(twill_websocket *ws)
{
    return ws ? ws_close(ws, twill_cancelled() ? WS_GOING_AWAY : WS_NORMAL) : 0;
}
