/*
 * The watcher of a slow HTTP/1 handler: see lookout.h.
 *
 * The end of the input does not show that the client has left, since some close only their own side
 * and wait for the answer. Writing shows it. So the watcher sends the bytes that every response
 * begins with, one at a time, and cancels the handler if that fails. Between chunks it sends zeros,
 * which lead the next size. Inside a body of known length there is nothing that it could send.
 */
#include "lib/http/server/h1.h"

/* Some clients take no more than 16 digits in a chunk's size. */
enum { MOST_ZEROS = 6 };

/* With the lock. Buffers a byte that the response can go on from, and returns whether it did. */
static bool add_probe(struct h1_session *session, enum h1_phase phase, unsigned *zeros)
{
    struct buffer *const buffer = &session->output.buffer;
    if (phase == H1_AWAITS_CHUNK)
        return (*zeros)++ < MOST_ZEROS && buffer_append(buffer, "0", 1) == 0;
    const char *const next = &H1_STATUS_LINE_START[session->probed];
    if (phase != H1_AWAITS_HEAD || !*next || buffer_append(buffer, next, 1) != 0)
        return false;
    session->probed++;
    return true;
}

static void on_end_of_input(struct h1_session *session, bool is_gone)
{
    bool probes = true;
    unsigned zeros = 0;
    /* Either kind of probe lasts for over a second, which leaves time for a distant reset. */
    for (int64_t pause = TWILL_MS; probes; pause *= zeros > 0 ? 6 : 3) {
        if (twill_mutex_lock_until(&session->lock, TWILL_FOREVER) != 0)
            return;
        session->client_closed = true;
        /* Pairs with go_on_duty: a request that awaits its head will get a status line. */
        const enum h1_phase phase = atomic_load_explicit(&session->phase, memory_order_acquire);
        is_gone = is_gone || session->is_endless;
        probes = !is_gone && add_probe(session, phase, &zeros);
        is_gone =
            is_gone || (probes && h1_output_flush(&session->output) != 0 && !twill_cancelled());
        /* A handler that has answered may have work left, which the client has no say in. */
        if (is_gone && phase != H1_ANSWERED)
            twill_cancel(session->connection->fiber);
        twill_mutex_unlock(&session->lock);
        probes = probes && !is_gone && twill_sleep(pause) == 0;
    }
}

static int on_input(void *arg, int status)
{
    struct h1_session *const session = arg;
    twill_io *const io = session->connection->io;
    const ssize_t count = status ? status : twill_read(io, &session->early_byte, 1, TWILL_FOREVER);
    session->has_early_byte = count > 0;
    if (count <= 0 && count != -ECANCELED)
        on_end_of_input(session, count < 0);
    return 0;
}

static int watch(void *duty)
{
    struct h1_session *const session = container_of(duty, struct h1_session, duty);
    if (twill_mutex_lock_until(&session->lock, TWILL_FOREVER) != 0)
        return 0;
    session->is_slow = true;
    /* If this fails, the read will too, or the handler's next write. */
    (void)h1_output_flush(&session->output);
    twill_mutex_unlock(&session->lock);
    if (session->body_had_arrived ||
        twill_sem_acquire(&session->body_has_come, 1, TWILL_FOREVER) == 0)
        twill_continue_when_readable(session->connection->io, on_input, session, TWILL_FOREVER);
    return 0;
}

void h1_watch_begin(struct h1_session *session, bool body_has_arrived)
{
    session->is_on_duty = true;
    session->body_had_arrived = body_has_arrived;
    session->body_has_come = (twill_sem){{0}};
    session->has_early_byte = session->is_slow = session->is_endless = false;
    duty_begin(&session->duty, session->connection, watch);
}

int h1_watch_end(struct h1_session *session)
{
    if (!session->is_on_duty)
        return 0;
    session->is_on_duty = false;
    duty_end(&session->duty, session->connection);
    return session->has_early_byte ? buffer_append(&session->input, &session->early_byte, 1) : 0;
}
