/*
 * WebSocket's decoder reports the same however its input is cut, and keeps to its limit. What the
 * encoder makes of any bytes decodes to them again. A server's answer to any offer suits a client.
 *
 * The first byte has the settings, and the second the size of the pieces.
 */
#include <errno.h>

#include "fuzz.h"
#include "lib/http/websocket/extension.h"

enum { MASKED = 1, COMPRESSED = 2, KEPT = 4, SMALL_LIMIT = 8, BITS_SHIFT = 4 };

static void record(struct buffer *log, const void *bytes, size_t size)
{
    MUST(buffer_append(log, bytes, size) == 0);
}

static void record_event(struct buffer *log, struct ws_decoder *decoder, int event)
{
    record(log, &event, sizeof event);
    if (event == WS_TEXT || event == WS_BINARY) {
        const size_t size = buffer_size(&decoder->message);
        const char *const data = buffer_data(&decoder->message);
        MUST(size <= decoder->max_message && data[size] == '\0');
        MUST(event == WS_BINARY || utf8_is_valid(data, size));
        record(log, data, size);
        buffer_free(&decoder->message);
    } else if (event > 0) {
        record(log, decoder->control.bytes, decoder->control.size);
    } else {
        MUST(event == -EPROTO || event == -EILSEQ || event == -EMSGSIZE);
        MUST(strlen(decoder->complaint) <= WS_MAX_CONTROL - WS_CODE_SIZE);
    }
}

/* Returns each event with its payload. */
static struct buffer decode(struct ws_decoder decoder, const void *data, size_t size, size_t piece)
{
    struct buffer log = {0};
    int event = 0;
    for (size_t at = 0; at < size && event >= 0; at += piece) {
        const size_t count = MIN(piece, size - at);
        char *const copy = copy_exactly((const char *)data + at, count, 0);
        struct buffer input = {.bytes = copy, .end = count, .capacity = count};
        while (event >= 0 && (event = ws_decode(&decoder, &input)) != 0)
            record_event(&log, &decoder, event);
        MUST(event < 0 || buffer_size(&input) == 0);
        MUST(decoder.message.capacity <= 2 * decoder.max_message + 512);
        free(copy);
    }
    ws_decoder_free(&decoder);
    return log;
}

static void check_same(struct buffer a, struct buffer b)
{
    MUST(buffer_size(&a) == buffer_size(&b));
    MUST(buffer_size(&a) == 0 || memcmp(buffer_data(&a), buffer_data(&b), buffer_size(&a)) == 0);
    buffer_free(&a);
    buffer_free(&b);
}

static void encode(struct ws_encoder *encoder, unsigned first_byte, const uint8_t *data,
                   size_t size, struct buffer *frames)
{
    struct buffer frame = {0};
    const ptrdiff_t uncopied = ws_encode(encoder, first_byte, data, size, &frame);
    MUST(uncopied >= 0);
    record(frames, buffer_data(&frame), buffer_size(&frame));
    record(frames, data, (size_t)uncopied);
    buffer_free(&frame);
}

static void check_round_trip(struct ws_decoder decoder, const uint8_t *data, size_t size,
                             size_t piece)
{
    struct ws_encoder encoder = {.masks = decoder.expects_masks,
                                 .deflater = {.window = decoder.inflater.window}};
    struct buffer frames = {0};
    struct buffer expected = {0};
    const size_t cut = MIN(piece - 1, size);
    encode(&encoder, WS_BINARY, data, cut, &frames);
    encode(&encoder, WS_CONTINUATION, data, 0, &frames);
    encode(&encoder, WS_FINAL | WS_CONTINUATION, data + cut, size - cut, &frames);
    encode(&encoder, WS_FINAL | WS_BINARY, data, size, &frames);
    for (int i = 0; i < 2; i++) {
        record(&expected, &(int){WS_BINARY}, sizeof(int));
        record(&expected, data, size);
    }
    decoder.max_message = size;
    check_same(decode(decoder, buffer_data(&frames), buffer_size(&frames), piece), expected);
    buffer_free(&frames);
    ws_deflater_free(&encoder.deflater);
}

static void check_negotiation(const uint8_t *data, size_t size, bool keeps_history)
{
    char *const offers = copy_exactly(data, size, 1);
    struct ws_terms server = {0};
    struct ws_terms client = {0};
    char answer[WS_ANSWER_SIZE];
    if (ws_answer_offers(offers, keeps_history, &server, answer)) {
        MUST(ws_take_answer(answer, true, &client));
        MUST(client.sending.bits == server.receiving.bits);
        MUST(client.sending.is_kept == server.receiving.is_kept);
        MUST(client.receiving.bits == server.sending.bits);
        MUST(client.receiving.is_kept == server.sending.is_kept);
    }
    free(offers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    const unsigned settings = data[0];
    const size_t piece = (size_t)data[1] + 1;
    data += 2;
    size -= 2;
    /* With a smaller window, how far back zlib lets a peer refer depends on the cuts. */
    struct ws_decoder decoder = {
        .expects_masks = settings & MASKED,
        .max_message = settings & SMALL_LIMIT ? 40 : 20000,
        .inflater = {.window = {settings & COMPRESSED ? WS_MOST_WINDOW_BITS : 0, settings & KEPT}}};
    check_same(decode(decoder, data, size, size), decode(decoder, data, size, piece));
    if (settings & COMPRESSED)
        decoder.inflater.window.bits = WS_LEAST_WINDOW_BITS + (int)(settings >> BITS_SHIFT & 7);
    check_round_trip(decoder, data, size, piece);
    check_negotiation(data, size, settings & KEPT);
    return 0;
}
