/* Making a connection, and the calls that send. */
#include "lib/http/websocket/websocket.h"

#include "lib/http/fields.h"
#include "lib/http/options.h"

#define DEFAULT_MAX_MESSAGE ((size_t)16 << 20)
#define DEFAULT_PING_INTERVAL (30 * TWILL_SEC) /* proxies often drop what is idle for 60 s */
#define DEFAULT_CLOSE_TIMEOUT (5 * TWILL_SEC)

static bool is_list_of_tokens(const char *list)
{
    size_t size = 0;
    for (const char *name; (name = list_next(&list, &size));)
        for (size_t i = 0; i < size; i++)
            if (!token_bytes[(uint8_t)name[i]])
                return false;
    return true;
}

int ws_read_options(twill_websocket_options *options, const twill_websocket_options *given)
{
    if (!options_copy(options, sizeof *options, given) || options->ping_interval < 0 ||
        options->stall_timeout < 0 || options->close_timeout < 0 || options->compression < 0 ||
        options->compression > TWILL_WEBSOCKET_UNCOMPRESSED ||
        !is_list_of_tokens(options->protocols))
        return -EINVAL;
    if (options->max_message == 0)
        options->max_message = DEFAULT_MAX_MESSAGE;
    if (options->ping_interval == 0)
        options->ping_interval = DEFAULT_PING_INTERVAL;
    if (options->close_timeout == 0)
        options->close_timeout = DEFAULT_CLOSE_TIMEOUT;
    return 0;
}

twill_websocket *ws_new(const struct ws_terms *terms, const twill_websocket_options *options)
{
    const size_t protocol_size = strlen(terms->protocol) + 1;
    twill_websocket *const ws = http_calloc(1, sizeof *ws + protocol_size);
    if (!ws)
        return NULL;
    ws->is_client = terms->is_client;
    ws->ping_interval = options->ping_interval;
    ws->close_timeout = options->close_timeout;
    atomic_init(&ws->close_deadline, TWILL_FOREVER);
    memcpy(ws->protocol, terms->protocol, protocol_size);

    struct ws_decoder *const decoder = &ws->receiver.decoder;
    decoder->expects_masks = !terms->is_client;
    decoder->max_message = MIN(options->max_message, (size_t)PTRDIFF_MAX);
    decoder->inflater.window = terms->receiving;

    struct ws_wire *const wire = &ws->sender.wire;
    wire->encoder.masks = terms->is_client;
    wire->encoder.deflater.window = terms->sending;
    wire->limits = terms->limits;
    if (options->stall_timeout > 0)
        wire->limits.stall_timeout = options->stall_timeout;
    return ws;
}

void ws_start(twill_websocket *ws, const struct upgraded *upgraded)
{
    ws->io = ws->sender.wire.io = upgraded->io;
    ws->receiver.unread = upgraded->unread;
}

int twill_websocket_send(twill_websocket *ws, int type, const void *data, size_t size,
                         twill_time deadline)
{
    const int kind = type & ~TWILL_WEBSOCKET_MORE;
    const bool is_first = kind == TWILL_WEBSOCKET_TEXT || kind == TWILL_WEBSOCKET_BINARY;
    if (!ws || (!data && size > 0) || size > PTRDIFF_MAX ||
        (!is_first && kind != TWILL_WEBSOCKET_CONTINUE))
        return -EINVAL;
    const unsigned opcode = is_first ? (unsigned)kind : WS_CONTINUATION;
    const unsigned first_byte = type & TWILL_WEBSOCKET_MORE ? opcode : opcode | WS_FINAL;
    return ws_sender_send(&ws->sender, first_byte, data, size, deadline);
}

int twill_websocket_ping(twill_websocket *ws, const void *data, size_t size, twill_time deadline)
{
    if (!ws || (!data && size > 0) || size > WS_MAX_CONTROL)
        return -EINVAL;
    return ws_sender_ping(&ws->sender, data, size, deadline);
}

const char *twill_websocket_protocol(const twill_websocket *ws)
{
    return ws->protocol;
}
