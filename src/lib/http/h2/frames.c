#include "lib/http/h2/frames.h"

#include "lib/http/h2/stream.h"

enum {
    /* What RFC 9113 (section 6.5.2) counts for a field, besides its text. */
    FIELD_OVERHEAD = 32,
    /* A block that is too large must still be decoded, for HPACK's sake, but only so far. */
    MAX_BLOCK_EXCESS = 1 << 20,
    /* So that empty CONTINUATION frames count too. */
    FRAME_COST = 1 << 10,
};

static struct h2_stream *find_stream(nghttp2_session *nghttp2, int32_t id)
{
    struct h2_stream *const stream = nghttp2_session_get_stream_user_data(nghttp2, id);
    return stream && !stream->is_closed ? stream : NULL;
}

/* Returns whether the block may go on. */
static bool charge_block(struct h2_session *session, size_t cost)
{
    session->block_cost += cost;
    const bool is_absurd = session->block_cost > MAX_BLOCK_EXCESS &&
                           (session->block_cost - MAX_BLOCK_EXCESS) / 2 > session->max_headers;
    if (is_absurd)
        h2_session_require(session, nghttp2_session_terminate_session(session->nghttp2,
                                                                      NGHTTP2_ENHANCE_YOUR_CALM));
    return !is_absurd;
}

static int on_begin_frame(nghttp2_session *nghttp2, const nghttp2_frame_hd *header, void *arg)
{
    (void)nghttp2;
    struct h2_session *const session = arg;
    if (header->type != NGHTTP2_CONTINUATION) {
        session->block_stream = NULL;
        session->block_cost = 0;
        session->block_deadline = 0;
    }
    const bool is_of_block =
        header->type == NGHTTP2_HEADERS || header->type == NGHTTP2_CONTINUATION;
    session->block_continues = is_of_block && !(header->flags & NGHTTP2_FLAG_END_HEADERS);
    if (is_of_block)
        (void)charge_block(session, FRAME_COST + header->length);
    return 0;
}

static int on_begin_headers(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *arg)
{
    struct h2_session *const session = arg;
    if (frame->hd.type != NGHTTP2_HEADERS)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (frame->headers.cat == NGHTTP2_HCAT_REQUEST &&
        session->role->begin_stream(session, frame->hd.stream_id) < 0)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    session->block_stream = find_stream(nghttp2, frame->hd.stream_id);
    return 0;
}

static int add_field(struct h2_stream *stream, const char *name, size_t name_size,
                     const char *value, size_t size)
{
    struct h2_fields *const fields = stream->has_head ? &stream->trailers : &stream->head;
    if (!h2_fields_admit(fields, name_size + size + FIELD_OVERHEAD, stream->session->max_headers))
        return 0;
    value = trim_blanks(value, &size);
    const char *const name_copy = arena_copy(&stream->arena, name, name_size);
    return field_list_add(&fields->list, &stream->arena, name_copy,
                          arena_copy(&stream->arena, value, size));
}

static int on_header(nghttp2_session *nghttp2, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t size, uint8_t flags, void *arg)
{
    (void)nghttp2, (void)frame, (void)flags;
    struct h2_session *const session = arg;
    struct h2_stream *const stream = session->block_stream;
    if (!charge_block(session, name_size + size + FIELD_OVERHEAD))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (!stream)
        return 0;
    const char *const text = (const char *)value;
    const int result =
        name[0] == ':' ? session->role->take_pseudo_field(stream, (const char *)name, text, size)
                       : add_field(stream, (const char *)name, name_size, text, size);
    if (result < 0)
        h2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR, result);
    return 0;
}

static int on_data(nghttp2_session *nghttp2, uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t size, void *arg)
{
    (void)flags;
    /* The connection's window goes back at once, so that an unread stream stalls no other. */
    h2_session_require(arg, nghttp2_session_consume_connection(nghttp2, size));
    struct h2_stream *const stream = find_stream(nghttp2, id);
    if (!stream)
        return 0;
    if (buffer_append(&stream->unread, bytes, size) < 0)
        h2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR, -ENOMEM);
    else
        h2_stream_notify(stream);
    return 0;
}

static int on_frame(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *arg)
{
    struct h2_session *const session = arg;
    session->block_stream = NULL;
    if (frame->hd.stream_id == 0) {
        session->role->take_control_frame(session, frame);
        return 0;
    }
    const bool is_message = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    struct h2_stream *const stream = is_message ? find_stream(nghttp2, frame->hd.stream_id) : NULL;
    if (!stream)
        return 0;
    stream->has_received_end = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    h2_stream_notify(stream);
    if (frame->hd.type == NGHTTP2_HEADERS && !stream->has_head) {
        stream->has_head = true;
        session->role->take_head(stream);
    }
    return 0;
}

static int on_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *arg)
{
    const uint8_t type = frame->hd.type;
    /* nghttp2 sends pings first, so one that is to follow a warning cannot be queued beside it. */
    if (type == NGHTTP2_GOAWAY && frame->goaway.last_stream_id == INT32_MAX)
        h2_session_require(arg, nghttp2_submit_ping(nghttp2, 0, NULL));
    const bool is_end = (type == NGHTTP2_HEADERS || type == NGHTTP2_DATA) &&
                        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM);
    struct h2_stream *const stream =
        is_end || type == NGHTTP2_HEADERS ? find_stream(nghttp2, frame->hd.stream_id) : NULL;
    if (!stream)
        return 0;
    stream->has_sent_head = true;
    stream->has_sent_end = is_end;
    if (is_end)
        h2_stream_notify(stream);
    return 0;
}

/* nghttp2 closes the stream of a request that it cannot send, but not that of other headers. */
static int on_not_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame, int error, void *arg)
{
    (void)arg;
    struct h2_stream *const stream = find_stream(nghttp2, frame->hd.stream_id);
    if (stream && frame->hd.type == NGHTTP2_HEADERS && error == NGHTTP2_ERR_FRAME_SIZE_ERROR)
        h2_stream_reset(stream, NGHTTP2_INTERNAL_ERROR, -EMSGSIZE);
    return 0;
}

static int on_close(nghttp2_session *nghttp2, int32_t id, uint32_t code, void *arg)
{
    (void)arg;
    struct h2_stream *const stream = find_stream(nghttp2, id);
    if (stream) {
        stream->was_refused = code == NGHTTP2_REFUSED_STREAM;
        h2_stream_close(stream, code == NGHTTP2_PROTOCOL_ERROR ? -EBADMSG : -ECONNRESET);
    }
    return 0;
}

void h2_set_frame_callbacks(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_not_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
}
