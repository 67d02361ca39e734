/*
 * Moving bytes between two handles without copying them out of the kernel. A file goes by sendfile.
 * Anything else is spliced through a pipe, which belongs to the source, so that what the sink does
 * not take is there for the next read. The pipe is given up whenever the source has to be waited
 * for, so that idle connections hold no extra descriptors.
 */
#include <fcntl.h>
#include <unistd.h>

#include "base/tuning.h"
#include "io/await.h"
#include "io/blocking_mode.h"
#include "io/connection.h"
#include "io/file_call.h"
#include "io/read_write.h"
#include "os/sigpipe.h"
#include "os/system.h"

struct transfer {
    struct io_call source; /* has the pause hook, and the sink for its partner */
    struct io_call sink;
    size_t n;
    off_t at;          /* in a file, which then needs no lock; or AT_FILE_POSITION */
    bool sink_is_full; /* as it was at `edges` */
    uint64_t edges;
};

static bool is_spliceable(const twill_io *io)
{
    return io->kind == IO_TCP || io->kind == IO_STREAM || io->kind == IO_PIPE;
}

struct splicing {
    int from;
    int to;
    size_t n;
};

static ssize_t attempt_splice(const void *arg)
{
    const struct splicing *const splicing = arg;
    return SYSTEM_ONCE(
        splice(splicing->from, NULL, splicing->to, NULL, splicing->n, SPLICE_F_NONBLOCK));
}

/* Between a side of io and a staging pipe. SPLICE_F_NONBLOCK speaks for pipes alone. */
static ssize_t splice_now(const twill_io *io, enum io_side side, struct splicing splicing)
{
    return io->kind == IO_PIPE ? SYSTEM_REPEAT(attempt_splice(&splicing))
                               : call_without_blocking(io, side, attempt_splice, &splicing);
}

/*
 * What it means that splice gave nothing: 0, -EAGAIN or an error. It takes a FIFO that has yet to
 * have a writer for one that has ended. And it never gets past TCP's urgent mark, as a read does.
 */
static ssize_t interpret(const twill_io *from, ssize_t result)
{
    if (result != 0 && result != -EAGAIN)
        return result == -EINVAL || result == -ENOSYS ? -ENOTSUP : result;
    if (from->kind != IO_PIPE)
        return SYSTEM(sockatmark(from->fd)) == 1 ? -ENOTSUP : result;
    return result == 0 && io_pipe_has_ended(from) ? 0 : -EAGAIN;
}

/* A select that found the source empty has no other way to hear of what the sink leaves behind. */
static void announce_staged(const twill_io *from)
{
    struct list won = {NULL};
    readiness_note(from->readiness, POLLIN, &won);
    wait_queue_resume(won);
}

/* Returns how much is in the pipe now, 0 at the end, or an error. */
static ssize_t stage(twill_io *to, twill_io *from, size_t n, twill_time deadline)
{
    for (;;) {
        if (from->staging[0] < 0 && SYSTEM(pipe2(from->staging, O_CLOEXEC | O_NONBLOCK)) < 0)
            return -ENOTSUP;
        const uint64_t edges = readiness_edges(from->readiness, SIDE_READ);
        store_relaxed(&from->readiness->drained_at, DRAINED_NEVER);
        ssize_t result =
            splice_now(from, SIDE_READ, (struct splicing){from->fd, from->staging[1], n});
        if (result > 0) {
            store_relaxed(&from->staged, (uint32_t)result);
            announce_staged(from);
            return result;
        }
        io_drop_staging(from);
        if ((result = interpret(from, result)) != -EAGAIN)
            return connection_result(from, SIDE_READ, result);
        if ((result = io_await(from, WAIT_READABLE, edges, to, deadline)) != 0)
            return result;
    }
}

static ssize_t pass_staged(twill_io *to, twill_io *from, size_t n)
{
    const struct sigpipe_guard guard = sigpipe_hold();
    const ssize_t result =
        splice_now(to, SIDE_WRITE, (struct splicing){from->staging[0], to->fd, n});
    sigpipe_release(guard, result != (ssize_t)n);
    if (result > 0)
        owner_add(&from->staged, -(uint32_t)result);
    return connection_result(to, SIDE_WRITE, result);
}

/* A helper, if it takes one, detaches the call from both handles when it is done. */
static ssize_t send_file(struct transfer *transfer, twill_time deadline)
{
    twill_io *const file = transfer->source.io;
    struct operation operation = {OP_SENDFILE, .sink = transfer->sink.io, .length = transfer->n,
                                  .offset = transfer->at};
    if (transfer->at != AT_FILE_POSITION) {
        const ssize_t cached = file_count_cached(file, transfer->at, transfer->n, deadline);
        if (cached > 0) {
            operation.length = (size_t)cached;
            return operation_call(file, &operation);
        }
        if (cached != -EAGAIN)
            return cached;
    }
    io_call_forbid_detach(&transfer->source);
    const ssize_t result = file_call(file, &operation, &transfer->source, deadline);
    io_call_allow_detach(&transfer->source);
    return result;
}

/* With the source's lock. Returns as soon as the sink has taken anything. */
static ssize_t deliver(struct transfer *transfer, size_t n, twill_time deadline)
{
    twill_io *const to = transfer->sink.io;
    twill_io *const from = transfer->source.io;
    ssize_t result = io_call_lock(&transfer->sink, from, deadline);
    if (result || (result = io_take_write_error(to, deadline)))
        return result;
    do {
        if (transfer->sink_is_full &&
            (result = io_await(to, WAIT_WRITABLE, transfer->edges, from, deadline)))
            return result;
        transfer->edges = readiness_edges(to->readiness, SIDE_WRITE);
        result = from->kind == IO_FILE ? send_file(transfer, deadline) : pass_staged(to, from, n);
        transfer->sink_is_full = result == -EAGAIN;
    } while (transfer->sink_is_full && !transfer->source.is_detached);
    if (transfer->sink_is_full)
        return WAIT_SET_ASIDE;
    return result == -EINVAL || result == -ENOSYS ? -ENOTSUP : result;
}

static ssize_t attempt(struct transfer *transfer, twill_time deadline)
{
    twill_io *const to = transfer->sink.io;
    twill_io *const from = transfer->source.io;
    const size_t n = transfer->n;
    if (io_is_aborted(to))
        return -EBADF;
    const bool uses_position = transfer->at == AT_FILE_POSITION;
    if (!is_spliceable(to) || !((is_spliceable(from) && uses_position) || from->kind == IO_FILE))
        return -ENOTSUP;
    const int error = uses_position ? io_call_lock(&transfer->source, to, deadline) : 0;
    if (error || n == 0)
        return error;
    if (from->kind == IO_FILE)
        return deliver(transfer, n, deadline);
    ssize_t staged = (ssize_t)load_relaxed(&from->staged);
    if (staged == 0 && (staged = stage(to, from, n, deadline)) <= 0)
        return staged;
    return deliver(transfer, MIN(n, (size_t)staged), deadline);
}

static ssize_t attempt_despite_pauses(struct transfer *transfer, twill_time deadline)
{
    ssize_t result;
    do {
        io_call_allow_detach(&transfer->source);
        result = attempt(transfer, deadline);
        io_call_forbid_detach(&transfer->source);
    } while (result == WAIT_SET_ASIDE && (result = io_call_reattach(&transfer->source)) == 0);
    return result;
}

static ssize_t transfer_from(twill_io *to, twill_io *from, off_t at, size_t n, twill_time deadline)
{
    if (!to || !from)
        return -EINVAL;
    struct transfer transfer = {
        .source = {.io = from, .side = SIDE_READ, .partner = &transfer.sink},
        .sink = {.io = to, .side = SIDE_WRITE},
        .n = MIN(n, TRANSFER_PIECE_SIZE),
        .at = at};
    ssize_t result = io_call_enter(&transfer.source, deadline);
    if (result == 0)
        result = attempt_despite_pauses(&transfer, deadline);
    io_call_end(&transfer.sink);
    io_call_end(&transfer.source);
    return result;
}

ssize_t twill_transfer(twill_io *to, twill_io *from, size_t n, twill_time deadline)
{
    return transfer_from(to, from, AT_FILE_POSITION, n, deadline);
}

ssize_t twill_sendfile(twill_io *to, twill_io *file, off_t at, size_t n, twill_time deadline)
{
    return at < 0 ? -EINVAL
                  : transfer_from(to, file, at, MIN(n, (size_t)(INT64_MAX - at)), deadline);
}
