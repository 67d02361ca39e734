#include "lib/http/websocket/sender.h"

static struct ws_control take_post(struct ws_sender *sender, unsigned kind)
{
    twill_mutex_lock(&sender->lock);
    const struct ws_control payload = sender->posts[kind];
    sender->posted &= ~(1U << kind);
    twill_mutex_unlock(&sender->lock);
    return payload;
}

/* The caller has wire_lock. */
static int flush_locked(struct ws_sender *sender, twill_time deadline)
{
    static const uint8_t opcodes[WS_POST_KINDS] = {WS_PONG, WS_PING, WS_CLOSE};
    struct ws_wire *const wire = &sender->wire;
    int result = ws_wire_flush(wire, deadline);
    /* What is posted meanwhile waits for the next flush, as it might overtake an earlier kind. */
    const unsigned due = sender->posted;
    for (unsigned kind = 0; kind < WS_POST_KINDS && result == 0; kind++) {
        if (!(due & 1U << kind))
            continue;
        const struct ws_control payload = take_post(sender, kind);
        result =
            ws_wire_write(wire, WS_FINAL | opcodes[kind], payload.bytes, payload.size, deadline);
        if (result == 0)
            result = ws_wire_flush(wire, deadline);
    }
    return result;
}

int ws_sender_flush(struct ws_sender *sender, twill_time deadline)
{
    int result = twill_mutex_lock_until(&sender->wire_lock, deadline);
    if (result == 0) {
        result = flush_locked(sender, deadline);
        twill_mutex_unlock(&sender->wire_lock);
    }
    return result;
}

static int courier(void *arg)
{
    struct ws_sender *const sender = arg;
    bool is_cancelled = false;
    twill_mutex_lock(&sender->lock);
    while (sender->courier_is_wanted && !is_cancelled) {
        sender->courier_is_wanted = false;
        twill_mutex_unlock(&sender->lock);
        is_cancelled = ws_sender_flush(sender, TWILL_FOREVER) == -ECANCELED;
        twill_mutex_lock(&sender->lock);
    }
    sender->courier_runs = false;
    sender->is_stranded = is_cancelled; /* the connection may outlive this runtime */
    twill_mutex_unlock(&sender->lock);
    return 0;
}

static void call_courier(struct ws_sender *sender)
{
    twill_mutex_lock(&sender->lock);
    sender->courier_is_wanted = true;
    if (!sender->courier_runs) {
        twill_detach(sender->courier);
        sender->courier = NULL;
        sender->courier_runs = twill_spawn_with(&sender->courier, courier, sender,
                                                TWILL_FIBER_OPTIONS(.name = "ws courier")) == 0;
        sender->is_stranded = !sender->courier_runs;
    }
    twill_mutex_unlock(&sender->lock);
}

void ws_sender_push(struct ws_sender *sender)
{
    sender->is_stranded = false;
    const int result = ws_sender_flush(sender, TWILL_NOWAIT);
    if (result == -EINTR)
        twill_interrupt_self();
    if (ws_is_cut_short(result))
        call_courier(sender);
}

bool ws_sender_post(struct ws_sender *sender, enum ws_post kind, const struct ws_control *payload)
{
    twill_mutex_lock(&sender->lock);
    const bool is_open = !sender->is_closing;
    if (is_open) {
        /* In this order, whoever writes the close then sees that no frame may follow it. */
        sender->is_closing = kind == WS_POST_CLOSE;
        sender->posts[kind] = *payload;
        sender->posted |= 1U << kind;
    }
    /* That message will never end, and others may be waiting for it to. */
    if (sender->is_closing && sender->is_between_fragments) {
        sender->is_between_fragments = false;
        twill_mutex_unlock(&sender->message_lock);
    }
    twill_mutex_unlock(&sender->lock);
    if (is_open)
        ws_sender_push(sender);
    return is_open;
}

static int send_frame(struct ws_sender *sender, unsigned first_byte, const void *data, size_t size,
                      twill_time deadline)
{
    if (deadline != TWILL_NOWAIT && twill_cancelled())
        return -ECANCELED;
    if (sender->is_closing)
        return -EPIPE;
    int result = twill_mutex_lock_until(&sender->wire_lock, deadline);
    if (result != 0)
        return result;
    result = flush_locked(sender, deadline);
    if (result == 0 && sender->is_closing)
        result = -EPIPE;
    if (result == 0)
        result = ws_wire_write(&sender->wire, first_byte, data, size, deadline);
    const bool leaves_work = !sender->wire.failure && buffer_size(&sender->wire.backlog) > 0;
    twill_mutex_unlock(&sender->wire_lock);
    if (leaves_work)
        call_courier(sender);
    return result;
}

int ws_sender_ping(struct ws_sender *sender, const void *data, size_t size, twill_time deadline)
{
    return send_frame(sender, WS_FINAL | WS_PING, data, size, deadline);
}

/* Takes over message_lock from the call that sent the last fragment. */
static int resume_message(struct ws_sender *sender)
{
    twill_mutex_lock(&sender->lock);
    const int result = sender->is_between_fragments ? 0 : sender->is_closing ? -EPIPE : -EINVAL;
    sender->is_between_fragments = false;
    twill_mutex_unlock(&sender->lock);
    return result;
}

static void suspend_message(struct ws_sender *sender)
{
    twill_mutex_lock(&sender->lock);
    if (sender->is_closing)
        twill_mutex_unlock(&sender->message_lock);
    else
        sender->is_between_fragments = true;
    twill_mutex_unlock(&sender->lock);
}

int ws_sender_send(struct ws_sender *sender, unsigned first_byte, const void *data, size_t size,
                   twill_time deadline)
{
    const bool is_first = (first_byte & WS_OPCODE) != WS_CONTINUATION;
    const bool is_last = first_byte & WS_FINAL;
    int result =
        is_first ? twill_mutex_lock_until(&sender->message_lock, deadline) : resume_message(sender);
    if (result != 0)
        return result;
    if (is_first)
        sender->is_text = (first_byte & WS_OPCODE) == WS_TEXT;
    struct utf8 utf8 = sender->utf8;
    if (sender->is_text && (!utf8_check(&utf8, data, size) || (is_last && utf8.missing > 0)))
        result = -EILSEQ;
    else
        result = send_frame(sender, first_byte, data, size, deadline);
    if (result == 0)
        sender->utf8 = utf8;

    const bool is_in_message = result == 0 ? !is_last : !is_first;
    if (is_in_message)
        suspend_message(sender);
    else
        twill_mutex_unlock(&sender->message_lock);
    return result;
}

void ws_sender_free(struct ws_sender *sender)
{
    twill_cancel(sender->courier);
    if (sender->courier)
        (void)twill_join(sender->courier, NULL, TWILL_FOREVER);
    ws_wire_free(&sender->wire);
}
