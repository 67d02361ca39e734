#include "lib/http/websocket/decoder.h"

#include <errno.h>
#include <string.h>

#include "lib/http/memory.h"

static const char too_big[] = "the message is too big";
static const char bad_text[] = "the text is not UTF-8";

static int refuse(struct ws_decoder *decoder, int error, const char *complaint)
{
    decoder->complaint = error == -ENOMEM ? "out of memory" : complaint;
    return error;
}

/* Returns what is wrong with a frame's first two bytes, or NULL. */
static const char *fault_in_start(const struct ws_decoder *decoder)
{
    const unsigned first = decoder->header[0];
    const unsigned opcode = first & WS_OPCODE;
    const bool begins_message = opcode == WS_TEXT || opcode == WS_BINARY;
    const bool may_be_compressed = begins_message && decoder->inflater.window.bits > 0;
    if (first & WS_RESERVED || (first & WS_COMPRESSED && !may_be_compressed))
        return "a reserved bit is set";
    if ((opcode > WS_BINARY && opcode < WS_CLOSE) || opcode > WS_PONG)
        return "the opcode is unknown";
    if (((decoder->header[1] & WS_MASKED) != 0) != decoder->expects_masks)
        return decoder->expects_masks ? "a client's frame has no mask"
                                      : "a server's frame has a mask";
    if (opcode & WS_CONTROL && !(first & WS_FINAL))
        return "a control frame is fragmented";
    if (opcode & WS_CONTROL && (decoder->header[1] & WS_LENGTH) > WS_MAX_CONTROL)
        return "a control frame is too long";
    if (begins_message && decoder->type)
        return "a message begins inside another";
    if (opcode == WS_CONTINUATION && !decoder->type)
        return "a fragment continues no message";
    return NULL;
}

/* Returns whether the header now has `size` bytes. */
static bool fill_header(struct ws_decoder *decoder, struct buffer *input, size_t size)
{
    const size_t has = decoder->header_size;
    if (has < size)
        decoder->header_size += (uint8_t)buffer_take(input, decoder->header + has, size - has);
    return decoder->header_size >= size;
}

static int begin_data_frame(struct ws_decoder *decoder)
{
    if (!decoder->type) {
        decoder->type = decoder->header[0] & WS_OPCODE;
        decoder->is_compressed = decoder->header[0] & WS_COMPRESSED;
    }
    const uint64_t room = decoder->max_message - buffer_size(&decoder->message);
    /* Compressing can add an eighth, and a block's tables. */
    const uint64_t most = decoder->is_compressed ? room + room / 4 + 1024 : room;
    return decoder->length > most ? refuse(decoder, -EMSGSIZE, too_big) : 0;
}

static int take_header(struct ws_decoder *decoder, struct buffer *input)
{
    if (!fill_header(decoder, input, 2))
        return 0;
    const char *const fault = fault_in_start(decoder);
    if (fault)
        return refuse(decoder, -EPROTO, fault);
    const unsigned mark = decoder->header[1] & WS_LENGTH;
    const size_t extra = mark == WS_LENGTH_IN_8 ? 8 : mark == WS_LENGTH_IN_2 ? 2 : 0;
    if (!fill_header(decoder, input, 2 + extra + (decoder->expects_masks ? WS_MASK_SIZE : 0)))
        return 0;

    uint64_t length = extra > 0 ? 0 : mark;
    for (size_t i = 0; i < extra; i++)
        length = length << 8 | decoder->header[2 + i];
    if ((extra == 2 && length < WS_LENGTH_IN_2) || (extra == 8 && length <= UINT16_MAX))
        return refuse(decoder, -EPROTO, "a length is not in its shortest form");
    if (length > INT64_MAX)
        return refuse(decoder, -EPROTO, "a length has its top bit set");
    decoder->length = length;
    decoder->taken = 0;
    decoder->is_in_payload = true;
    return decoder->header[0] & WS_CONTROL ? 0 : begin_data_frame(decoder);
}

/*
 * Checks what the message has gained since it had `before` bytes, and then the result of adding
 * that. In this order the first fault wins, however the input was cut.
 */
static int check_growth(struct ws_decoder *decoder, size_t before, int result)
{
    const size_t size = MIN(buffer_size(&decoder->message), decoder->max_message);
    if (decoder->type == WS_TEXT && size > before &&
        !utf8_check(&decoder->utf8, buffer_data(&decoder->message) + before, size - before))
        return refuse(decoder, -EILSEQ, bad_text);
    if (result == 0)
        return 0;
    return refuse(decoder, result, result == -EILSEQ ? "the compressed data is damaged" : too_big);
}

static int take_payload(struct ws_decoder *decoder, struct buffer *input)
{
    const size_t size = (size_t)MIN(buffer_size(input), decoder->length - decoder->taken);
    if (size == 0)
        return 0;
    char *const bytes = buffer_data(input);
    const uint64_t offset = decoder->taken;
    if (decoder->expects_masks)
        ws_mask(bytes, size, decoder->header + decoder->header_size - WS_MASK_SIZE, offset);
    decoder->taken += size;
    buffer_drop(input, size);
    if (decoder->header[0] & WS_CONTROL) {
        memcpy(decoder->control.bytes + offset, bytes, size);
        return 0;
    }

    struct buffer *const message = &decoder->message;
    const size_t before = buffer_size(message);
    int result = -ENOMEM;
    if (decoder->is_compressed)
        result = ws_inflate(&decoder->inflater, bytes, size, message, decoder->max_message);
    else if (buffer_reserve(message, size + 1)) /* or the NUL might cost a copy */
        result = buffer_append(message, bytes, size);
    return check_growth(decoder, before, result);
}

static int end_control_frame(struct ws_decoder *decoder)
{
    struct ws_control *const control = &decoder->control;
    const int opcode = decoder->header[0] & WS_OPCODE;
    control->size = (uint8_t)decoder->length;
    control->bytes[control->size] = '\0';
    if (opcode != WS_CLOSE || control->size == 0)
        return opcode;
    if (!ws_code_is_valid(ws_close_code(control)))
        return refuse(decoder, -EPROTO, "the close code is not valid");
    if (!utf8_is_valid(control->bytes + WS_CODE_SIZE, (size_t)control->size - WS_CODE_SIZE))
        return refuse(decoder, -EILSEQ, "the close reason is not UTF-8");
    return opcode;
}

static int end_message(struct ws_decoder *decoder)
{
    struct buffer *const message = &decoder->message;
    if (decoder->is_compressed) {
        const size_t before = buffer_size(message);
        const int ended = ws_inflate_end(&decoder->inflater, message, decoder->max_message);
        const int result = check_growth(decoder, before, ended);
        if (result != 0)
            return result;
    }
    if (decoder->utf8.missing > 0)
        return refuse(decoder, -EILSEQ, bad_text);
    char *const end = buffer_reserve(message, 1);
    if (!end)
        return refuse(decoder, -ENOMEM, NULL);
    *end = '\0';
    const int type = (int)decoder->type;
    decoder->type = 0;
    return type;
}

static int end_frame(struct ws_decoder *decoder)
{
    decoder->is_in_payload = false;
    decoder->header_size = 0;
    if (decoder->header[0] & WS_CONTROL)
        return end_control_frame(decoder);
    return decoder->header[0] & WS_FINAL ? end_message(decoder) : 0;
}

int ws_decode(struct ws_decoder *decoder, struct buffer *input)
{
    int result = 0;
    while (result == 0 && buffer_size(input) > 0) {
        result =
            decoder->is_in_payload ? take_payload(decoder, input) : take_header(decoder, input);
        if (result == 0 && decoder->is_in_payload && decoder->taken == decoder->length)
            result = end_frame(decoder);
    }
    return result;
}

void ws_decoder_free(struct ws_decoder *decoder)
{
    ws_inflater_free(&decoder->inflater);
    buffer_free(&decoder->message);
}
