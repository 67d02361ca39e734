/* The reader: it feeds the decoder, answers control frames, and watches for a peer that is gone. */
#include <twill/version.h>

#include "lib/http/websocket/websocket.h"

enum {
    SMALL_READ = 4096,       /* into the stack, so that a quiet connection holds no buffer */
    LARGE_READ = 64 * 1024,  /* within a long frame */
    LATE_INPUT = 256 * 1024, /* how much a call may read before it looks at the clock */
};

_Static_assert((int)WS_TEXT == TWILL_WEBSOCKET_TEXT && (int)WS_BINARY == TWILL_WEBSOCKET_BINARY,
               "a message's type is its opcode");

static void set_end(struct ws_receiver *receiver, int code, const char *reason, int error)
{
    ws_decoder_free(&receiver->decoder);
    buffer_free(&receiver->unread);
    receiver->reason = reason;
    receiver->error = error;
    receiver->code = code;
}

/* The decoder has refused the input, and the peer is told why. */
static int refuse(twill_websocket *ws, int error)
{
    const char *const complaint = ws->receiver.decoder.complaint;
    const int code = error == -EPROTO     ? WS_PROTOCOL_ERROR
                     : error == -EILSEQ   ? WS_INVALID_DATA
                     : error == -EMSGSIZE ? WS_TOO_BIG
                                          : WS_INTERNAL_ERROR;
    set_end(&ws->receiver, WS_ABNORMAL, complaint, error);
    (void)ws_post_close(ws, code, complaint);
    return error;
}

/* There is nobody to tell. The abort frees a writer that waits, and the close fails later ones. */
static int give_up(twill_websocket *ws, int error, const char *cause)
{
    set_end(&ws->receiver, WS_ABNORMAL, cause, error);
    twill_io_abort(ws->io);
    (void)ws_post_close(ws, WS_NO_CODE, "");
    return error;
}

static void answer_close(twill_websocket *ws)
{
    const struct ws_control *const close = &ws->receiver.decoder.control;
    const int code = ws_close_code(close);
    set_end(&ws->receiver, code, code == WS_NO_CODE ? "" : close->bytes + WS_CODE_SIZE, 0);
    (void)ws_post_close(ws, code, "");
}

static int check_silence(twill_websocket *ws, twill_time now)
{
    struct ws_receiver *const receiver = &ws->receiver;
    if (receiver->alarm == 0 || now < receiver->alarm)
        return 0;
    /* A peer that is working through a long message has yet to come to the ping. */
    const unsigned progress = ws->sender.wire.progress;
    if (receiver->has_pinged && progress == receiver->progress)
        return give_up(ws, -ECONNABORTED, "the peer did not answer a ping");
    receiver->has_pinged = true;
    receiver->progress = progress;
    receiver->alarm = twill_after(ws->ping_interval);
    (void)ws_sender_post(&ws->sender, WS_POST_PING, &(const struct ws_control){0});
    return 0;
}

/* Returns 0 if the receive may go on. */
static int check_clock(twill_websocket *ws, twill_time deadline)
{
    const twill_time now = twill_now();
    if (now >= ws->close_deadline)
        return give_up(ws, -ECONNABORTED, "the peer did not answer the close");
    if (pace_has_run_out(&ws->receiver.pace, &ws->sender.wire.limits))
        return give_up(ws, -ECONNABORTED, "the peer sent a frame too slowly");
    const int result = check_silence(ws, now);
    return result == 0 && now >= deadline ? -ETIMEDOUT : result;
}

/* With no courier, as on a plain thread, the reader does that work too. It may time out early. */
static ssize_t read_or_push(twill_websocket *ws, char *room, size_t size, twill_time deadline)
{
    if (!ws->sender.is_stranded)
        return twill_read(ws->io, room, size, deadline);
    twill_case cases[] = {{.io = ws->io, .op = TWILL_READABLE},
                          {.io = ws->io, .op = TWILL_WRITABLE}};
    const int chosen = twill_select(cases, COUNT_OF(cases), deadline);
    if (chosen < 0)
        return chosen;
    ws_sender_push(&ws->sender);
    return twill_read(ws->io, room, size, TWILL_NOWAIT);
}

static ssize_t read_in_time(twill_websocket *ws, char *room, size_t size, twill_time deadline)
{
    struct ws_receiver *const receiver = &ws->receiver;
    const struct pace_limits *const limits = &ws->sender.wire.limits;
    if (receiver->alarm == 0)
        receiver->alarm = twill_after(ws->ping_interval);
    const twill_time close_deadline = ws->close_deadline;
    deadline = MIN(deadline, MIN(receiver->alarm, close_deadline));
    if (receiver->decoder.header_size == 0) {
        receiver->pace.behind = 0;
        return read_or_push(ws, room, size, deadline);
    }
    const twill_time limit = pace_begin_wait(&receiver->pace, limits);
    const ssize_t got = read_or_push(ws, room, size, MIN(deadline, limit));
    pace_end_wait(&receiver->pace);
    if (got > 0)
        pace_earn(&receiver->pace, limits, (size_t)got);
    return got;
}

/* Reads into `unread`, which is empty. Returns a count, which may be 0, or an error. */
static ssize_t fetch(twill_websocket *ws, char *storage, twill_time deadline)
{
    struct ws_receiver *const receiver = &ws->receiver;
    struct buffer *const unread = &receiver->unread;
    const bool is_long = receiver->decoder.length - receiver->decoder.taken > SMALL_READ;
    if (!is_long || !buffer_reserve(unread, LARGE_READ)) {
        buffer_free(unread);
        *unread = buffer_over(storage, SMALL_READ);
    }
    const ssize_t got = read_in_time(ws, buffer_data(unread), buffer_room(unread), deadline);
    if (got > 0) {
        unread->end += (size_t)got;
        receiver->alarm = 0;
        receiver->has_pinged = false;
        return got;
    }
    if (got == 0)
        return give_up(ws, -ECONNRESET, "the peer left without a close");
    if (ws_is_cut_short(got))
        return got == -ETIMEDOUT ? check_clock(ws, deadline) : got;
    if (got == -EBADF) /* a writer or the close timer has given up */
        return give_up(ws, -ECONNABORTED, "the peer did not read, or did not answer the close");
    return give_up(ws, (int)got, twill_strerror((int)got));
}

static int next_message(twill_websocket *ws, char *storage, twill_time deadline)
{
    struct ws_receiver *const receiver = &ws->receiver;
    for (size_t fetched = 0;;) {
        const int event = ws_decode(&receiver->decoder, &receiver->unread);
        if (event < 0)
            return refuse(ws, event);
        if (event == WS_TEXT || event == WS_BINARY)
            return event;
        if (event == WS_CLOSE) {
            answer_close(ws);
            return 0;
        }
        if (event == WS_PING)
            (void)ws_sender_post(&ws->sender, WS_POST_PONG, &receiver->decoder.control);
        if (event != 0)
            continue;
        /* A flood of frames that make no message never lets a read time out. */
        ssize_t got = fetched >= LATE_INPUT ? check_clock(ws, deadline) : 0;
        if (got == 0)
            got = fetch(ws, storage, deadline);
        if (got < 0)
            return (int)got;
        fetched += (size_t)got;
    }
}

/* Moves input that is on the stack to the heap, and frees a buffer with none. */
static int keep_unread(struct buffer *unread)
{
    struct buffer old = *unread;
    if (old.is_on_heap && buffer_size(&old) > 0)
        return 0;
    *unread = (struct buffer){.bytes = NULL};
    const int result =
        buffer_size(&old) > 0 ? buffer_append(unread, buffer_data(&old), buffer_size(&old)) : 0;
    buffer_free(&old);
    return result;
}

int twill_websocket_receive(twill_websocket *ws, const char **data, size_t *size,
                            twill_time deadline)
{
    if (!ws || !data || !size)
        return -EINVAL;
    struct ws_receiver *const receiver = &ws->receiver;
    struct buffer *const message = &receiver->decoder.message;
    *data = "";
    *size = 0;
    if (receiver->code != 0)
        return receiver->error;
    if (deadline != TWILL_NOWAIT && twill_cancelled())
        return -ECANCELED;
    if (!receiver->decoder.type)
        buffer_free(message);

    char storage[SMALL_READ];
    const int result = next_message(ws, storage, deadline);
    if (keep_unread(&receiver->unread) != 0)
        return give_up(ws, -ENOMEM, twill_strerror(-ENOMEM));
    if (result > 0) {
        receiver->pace.behind = 0;
        *data = buffer_data(message);
        *size = buffer_size(message);
    }
    return result;
}

int twill_websocket_close_code(const twill_websocket *ws, const char **reason)
{
    const int code = ws->receiver.code;
    if (reason)
        *reason = code != 0 ? ws->receiver.reason : "";
    return code;
}
