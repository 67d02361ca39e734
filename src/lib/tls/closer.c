#include "lib/tls/closer.h"

#include "lib/tls/tcp.h"

/* No event tells of an acknowledgement, so the closer checks at ever longer intervals. */
#define FIRST_INTERVAL TWILL_MS
#define LONGEST_INTERVAL (256 * TWILL_MS)

/* A server that fails to send its tickets may quit without reading, so wait this long for them. */
#define TICKET_WAIT (200 * TWILL_MS)

enum { KEEP_WAITING = 1, MAX_READS_AT_ONCE = 256, SCRAP_SIZE = 1024 };

struct closer {
    const struct closing *closing;
    bool is_tcp;
    bool is_aborted;
    bool peer_has_ended;
    bool got_input;         /* input has come in this interval */
    int read_error;         /* other than an abort */
    twill_time tickets_due; /* or 0 if none are awaited */
    int flushed;            /* the last result of sender_flush */
    int64_t acknowledged;   /* of the output; without TCP, what the transport has taken */
    struct tcp_queue queue;
};

/* Reads and drops some input, through a small buffer if there is no memory for a block. */
static ssize_t drop_some(struct closer *closer, twill_time deadline)
{
    struct receiver *const receiver = closer->closing->receiver;
    twill_io *const transport = receiver->transport;
    ssize_t got = deadline == TWILL_NOWAIT ? 0 : twill_await_input(transport, deadline);
    char scrap[SCRAP_SIZE];
    struct block *const block = receiver->block = block_new(RECORD_SIZE);
    char *const bytes = block ? block->bytes : scrap;
    const size_t room = block ? block->capacity : sizeof scrap;
    if (got == 0)
        got = twill_read(transport, bytes, room, deadline);
    closer->is_aborted = got == -EBADF;
    if (closer->is_aborted)
        got = closer->is_tcp ? tcp_read(closer->closing->fd, bytes, room) : 0;
    receiver->block = NULL;
    block_free(block);
    return got;
}

/* Returns whether there was any. */
static bool discard_input(struct closer *closer, twill_time deadline)
{
    const struct receiver *const receiver = closer->closing->receiver;
    const ssize_t got = drop_some(closer, deadline);
    if (got > 0) {
        closer->got_input = true;
        closer->tickets_due = 0;
    } else if (got == 0) {
        closer->peer_has_ended |= !(receiver->transport_is_shut && closer->is_tcp);
    } else if (got != -ETIMEDOUT) {
        closer->read_error = (int)got;
    }
    return got > 0;
}

static void update(struct closer *closer)
{
    const struct closing *const closing = closer->closing;
    if (!closing->is_flushed)
        closer->flushed = sender_flush(closing->sender, TWILL_NOWAIT);
    for (int reads = 0; reads < MAX_READS_AT_ONCE; reads++) {
        if (!discard_input(closer, TWILL_NOWAIT))
            break;
    }
    /* Read `sent` first: if a flusher sends in between, the result is too low, which is safe. */
    const int64_t sent = closing->sender->sent + (closing->has_sent_fin && closer->is_tcp);
    if (closer->is_tcp)
        closer->queue = tcp_queue_of(closing->fd);
    closer->acknowledged = sent - closer->queue.unacknowledged;
}

/* An acknowledgement may be delayed 40 ms, so one record sent to a local peer counts as arrived. */
static bool has_arrived(const struct closer *closer)
{
    if (closer->queue.unsent > 0)
        return false;
    return closer->acknowledged >= closer->closing->owed ||
           ((size_t)closer->queue.unacknowledged <= RECORD_SIZE &&
            tcp_peer_is_local(closer->closing->fd));
}

/* Returns why no more can be sent or is worth waiting for, or 0. */
static int fatal_error(const struct closer *closer)
{
    const struct sender *const sender = closer->closing->sender;
    /* An abort that leaves every record whole may only have been the way to stop a reader. */
    if (closer->flushed == -EBADF)
        return sender->sent < sender->engine->text_end ? -ECONNABORTED : closer->read_error;
    return closer->flushed < 0 && closer->flushed != -ETIMEDOUT ? closer->flushed
                                                                : closer->read_error;
}

/* Returns the result of the close, or KEEP_WAITING. */
static int close_result(const struct closer *closer)
{
    const struct closing *const closing = closer->closing;
    const int error = fatal_error(closer);
    if (error)
        return closing->owed == 0 || closer->acknowledged >= closing->owed ? 0 : error;
    if (closer->flushed == -ETIMEDOUT)
        return KEEP_WAITING;
    if (closer->peer_has_ended || closing->owed == 0)
        return 0;
    return has_arrived(closer) && twill_now() >= closer->tickets_due ? 0 : KEEP_WAITING;
}

static void wait_until(struct closer *closer, twill_time end)
{
    const struct closing *const closing = closer->closing;
    if (closer->flushed == -ETIMEDOUT)
        (void)sender_flush(closing->sender, end);
    else if (closer->is_aborted || closing->receiver->transport_is_shut)
        (void)twill_sleep_until(end);
    else
        (void)discard_input(closer, end);
}

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int keep_waiting(struct closer *closer, twill_time deadline)
{
    twill_time stalls_at = twill_after(CLOSE_STALL_LIMIT);
    int64_t interval = FIRST_INTERVAL;
    int result = KEEP_WAITING;
    while (result == KEEP_WAITING) {
        const twill_time limit = lesser(stalls_at, deadline);
        if (twill_now() >= limit)
            return -ECONNABORTED;
        const int64_t before = closer->acknowledged;
        closer->got_input = false;
        wait_until(closer, lesser(twill_after(interval), limit));
        update(closer);
        if (closer->acknowledged > before)
            stalls_at = twill_after(CLOSE_STALL_LIMIT);
        /* A peer that is sending may not read until we have read all that it has. */
        interval = closer->got_input ? FIRST_INTERVAL : lesser(2 * interval, LONGEST_INTERVAL);
        result = close_result(closer);
    }
    return result;
}

int closer_run(const struct closing *closing, twill_time deadline)
{
    const struct engine *const engine = closing->sender->engine;
    struct closer closer = {
        .closing = closing,
        .is_tcp = tcp_is_socket(closing->fd),
        .peer_has_ended = engine->peer_has_ended,
        .tickets_due = engine->awaits_tickets ? twill_after(TICKET_WAIT) : 0,
    };
    update(&closer);
    const int result = close_result(&closer);
    if (result != KEEP_WAITING)
        return result;
    if (closer.is_tcp && tcp_asks_for_reset(closing->fd))
        return -ECONNABORTED;
    return keep_waiting(&closer, deadline);
}
