/*
 * Reading and writing, on every kind of handle. A server calls twill_read and twill_write on a TCP
 * socket for every request, so that case is a fast path. Any other is a vector of one buffer.
 */
#include "io/read_write.h"

#include <limits.h>
#include <unistd.h>

#include "base/tuning.h"
#include "io/custom.h"
#include "io/file_call.h"
#include "io/uring_call.h"
#include "os/system.h"

/* What is left of a caller's vector, which is never changed or copied. */
struct cursor {
    const struct iovec *vector;
    size_t count;
    size_t skipped; /* of the first buffer */
    off_t offset;
};

/* Afterwards the cursor is at a byte or at the end, so a count of 0 never means an empty buffer. */
static void advance(struct cursor *cursor, size_t bytes)
{
    if (cursor->offset != AT_FILE_POSITION)
        cursor->offset += (off_t)bytes;
    cursor->skipped += bytes;
    for (; cursor->count > 0 && cursor->skipped >= cursor->vector->iov_len; cursor->count--)
        cursor->skipped -= cursor->vector++->iov_len;
}

/* False if the vector is not a valid one. */
static bool start(struct cursor *cursor, const struct iovec *vector, int count, off_t offset)
{
    if (count < 0 || count > IOV_MAX || (count > 0 && !vector))
        return false;
    size_t room = SSIZE_MAX - (size_t)MAX(offset, 0);
    for (int i = 0; i < count; i++) {
        if (vector[i].iov_len > room || (vector[i].iov_len > 0 && !vector[i].iov_base))
            return false;
        room -= vector[i].iov_len;
    }
    *cursor = (struct cursor){vector, (size_t)count, 0, offset};
    advance(cursor, 0);
    return true;
}

static struct iovec rest_of_first(const struct cursor *cursor)
{
    return (struct iovec){(char *)cursor->vector->iov_base + cursor->skipped,
                          cursor->vector->iov_len - cursor->skipped};
}

static ssize_t move_custom(twill_io *io, enum io_side side, const struct cursor *cursor,
                           twill_time deadline)
{
    const struct custom_io *const custom = custom_of(io);
    const struct iovec piece = rest_of_first(cursor);
    ssize_t result = -ENOTSUP;
    if (side == SIDE_READ && custom->ops.read)
        result = custom->ops.read(custom->state, piece.iov_base, piece.iov_len, deadline);
    else if (side == SIDE_WRITE && custom->ops.writev && cursor->count > 1 && cursor->skipped == 0)
        result = custom->ops.writev(custom->state, cursor->vector, (int)cursor->count, deadline);
    else if (side == SIDE_WRITE && custom->ops.write)
        result = custom->ops.write(custom->state, piece.iov_base, piece.iov_len, deadline);
    return custom_result(io, result);
}

static NOINLINE ssize_t move_as_message(twill_io *io, enum io_side side,
                                        const struct cursor *cursor, twill_time deadline)
{
    struct msghdr message = {.msg_iov = (struct iovec *)cursor->vector,
                             .msg_iovlen = cursor->count};
    const struct operation operation = {side == SIDE_READ ? OP_RECVMSG : OP_SENDMSG,
                                        .message = &message};
    return operation_perform(io, &operation, deadline);
}

/* What is left of a partly moved buffer goes alone, by way of *first. */
static struct operation vector_operation(enum io_side side, const struct cursor *cursor,
                                         struct iovec *first)
{
    struct operation operation = {side == SIDE_READ ? OP_READV : OP_WRITEV,
                                  .vector = cursor->vector, .length = cursor->count,
                                  .offset = cursor->offset};
    if (cursor->skipped > 0) {
        *first = rest_of_first(cursor);
        operation.vector = first;
        operation.length = 1;
    }
    return operation;
}

/* One system call's worth. */
static ssize_t move_some(twill_io *io, enum io_side side, const struct cursor *cursor,
                         twill_time deadline)
{
    struct iovec first = rest_of_first(cursor);
    struct operation operation;
    if (likely(io_is_socket(io))) {
        if (cursor->count > 1 && cursor->skipped == 0)
            return move_as_message(io, side, cursor, deadline);
        operation = (struct operation){side == SIDE_READ ? OP_RECV : OP_SEND,
                                       .buffer = first.iov_base, .length = first.iov_len};
    } else if (io->kind == IO_CUSTOM) {
        return move_custom(io, side, cursor, deadline);
    } else {
        operation = vector_operation(side, cursor, &first);
    }
    return operation_perform(io, &operation, deadline);
}

/* *is_final is set if the plain system call would have stopped where this part does. */
static ssize_t move_part_of_file(struct io_call *call, enum io_side side,
                                 const struct cursor *cursor, twill_time deadline, bool *is_final)
{
    twill_io *const io = call->io;
    struct iovec first;
    struct operation operation = vector_operation(side, cursor, &first);

    ssize_t moved = side == SIDE_READ ? file_read_cached(io, &operation, deadline) : -EAGAIN;
    *is_final = false;
    if (moved == -EAGAIN) {
        moved =
            file_call(io, &operation, operation.length == cursor->count ? call : NULL, deadline);
        const bool has_filled_first = cursor->skipped > 0 && (size_t)moved == first.iov_len;
        *is_final = moved < LONGEST_FILE_CALL && !has_filled_first;
    }
    return moved;
}

static ssize_t move_in_served_file(const twill_io *io, enum io_side side,
                                   const struct cursor *cursor, twill_time deadline)
{
    const struct file_request request = {side == SIDE_READ ? FILE_READ : FILE_WRITE,
                                         .vector = cursor->vector, .count = (int)cursor->count,
                                         .at = cursor->offset};
    return custom_serve_file(io, &request, deadline);
}

static bool is_file(const twill_io *io)
{
    return io->kind == IO_FILE || io_is_served_file(io);
}

/*
 * It gives what one read(2) or write(2) would. After a short write another would raise SIGXFSZ, or
 * use up an error that the caller's next call is to get.
 */
static ssize_t move_in_file(struct io_call *call, enum io_side side, struct cursor *cursor,
                            twill_time deadline)
{
    if (call->io->kind != IO_FILE)
        return move_in_served_file(call->io, side, cursor, deadline);
    size_t total = 0;
    bool is_final;
    do {
        const ssize_t moved = move_part_of_file(call, side, cursor, deadline, &is_final);
        if (moved <= 0 && total == 0)
            return moved;
        if (moved <= 0) {
            wait_put_back(wait_self(), moved);
            break;
        }
        total += (size_t)moved;
        advance(cursor, (size_t)moved);
    } while (!is_final && cursor->count > 0);
    return (ssize_t)total;
}

ssize_t io_read_staged(twill_io *io, const struct iovec *vector, size_t count)
{
    const ssize_t result = SYSTEM(readv(io->staging[0], vector, (int)count));
    if (result > 0)
        owner_add(&io->staged, -(uint32_t)result);
    return result;
}

/* Should two writers have the same tag, the second only hears early of an interrupt of its own. */
static uint32_t writer_tag(const struct twill_fiber *writer)
{
    return (uint32_t)((uintptr_t)writer / alignof(struct twill_fiber));
}

int io_take_write_error(twill_io *io, twill_time deadline)
{
    const int error = io->write_error;
    if (likely(!error))
        return 0;
    if (error != -EINTR) {
        io->write_error = 0;
        return error;
    }
    /* The interrupt is its fiber's alone, and any other wait may have reported it since. */
    struct twill_fiber *const self = wait_self();
    if (writer_tag(self) != io->interrupted_writer || deadline == TWILL_NOWAIT)
        return 0;
    io->write_error = 0;
    if (!verdict_pending(&self->verdict,
                         wait_heeded(self, WAIT_UNTIL_SIGNALLED) & SIGNAL_INTERRUPT))
        return 0;
    verdict_consume(&self->verdict, SIGNAL_INTERRUPT);
    return -EINTR;
}

/* For a write that reports a short count in place of `error`. */
static void keep_write_error(twill_io *io, ssize_t error)
{
    if (error == -ETIMEDOUT || error == -ECANCELED)
        return;
    io->write_error = (int16_t)MAX(error, INT16_MIN);
    io->interrupted_writer = writer_tag(wait_self());
    wait_put_back(wait_self(), error);
}

static ssize_t read_locked(struct io_call *call, void *arg, twill_time deadline)
{
    struct cursor *const cursor = arg;
    twill_io *const io = call->io;
    if (is_file(io))
        return move_in_file(call, SIDE_READ, cursor, deadline);
    if (unlikely(cursor->count == 0))
        return 0;
    if (unlikely(load_relaxed(&io->staged) > 0))
        return io_read_staged(io, cursor->vector, cursor->count);
    return move_some(io, SIDE_READ, cursor, deadline);
}

ssize_t twill_readv(twill_io *io, const struct iovec *v, int n, twill_time deadline)
{
    struct cursor cursor;
    if (!io || !start(&cursor, v, n, AT_FILE_POSITION))
        return -EINVAL;
    return io_call_run(io, SIDE_READ, read_locked, &cursor, deadline);
}

/* `total` bytes have gone already. */
static ssize_t finish_write(struct io_call *call, struct cursor *cursor, size_t total,
                            twill_time deadline)
{
    twill_io *const io = call->io;
    ssize_t stop = 0;
    while (cursor->count > 0) {
        if (total > 0)
            io_call_forbid_detach(call);
        stop =
            total > 0 && io_is_aborted(io) ? -EBADF : move_some(io, SIDE_WRITE, cursor, deadline);
        if (stop <= 0)
            break;
        total += (size_t)stop;
        advance(cursor, (size_t)stop);
    }
    if (likely(cursor->count == 0))
        return (ssize_t)total;
    if (stop == 0)
        stop = -EIO;
    if (total == 0)
        return stop;
    keep_write_error(io, stop);
    return (ssize_t)total;
}

static ssize_t write_locked(struct io_call *call, void *cursor, twill_time deadline)
{
    if (is_file(call->io))
        return move_in_file(call, SIDE_WRITE, cursor, deadline);
    const int error = io_take_write_error(call->io, deadline);
    return unlikely(error) ? error : finish_write(call, cursor, 0, deadline);
}

ssize_t twill_writev(twill_io *io, const struct iovec *v, int n, twill_time deadline)
{
    struct cursor cursor;
    if (!io || !start(&cursor, v, n, AT_FILE_POSITION))
        return -EINVAL;
    /* A file's reads and writes share the position, so they share one lock. */
    const enum io_side side = is_file(io) ? SIDE_READ : SIDE_WRITE;
    return io_call_run(io, side, write_locked, &cursor, deadline);
}

static ALWAYS_INLINE bool is_plain_tcp(const twill_io *io, const struct iovec *buffer)
{
    return likely(io && io->kind == IO_TCP && buffer->iov_base && buffer->iov_len > 0 &&
                  buffer->iov_len <= SSIZE_MAX);
}

/*
 * It waits in epoll under any backend. A receive left waiting on a uring costs more, as the kernel
 * arms a poll for each and interrupts the worker to finish it.
 */
static inline ssize_t read_tcp(struct io_call *call, void *arg, twill_time deadline)
{
    const struct iovec *const buffer = arg;
    twill_io *const io = call->io;
    if (unlikely(load_relaxed(&io->staged) > 0))
        return io_read_staged(io, buffer, 1);
    ASSUME(io->kind == IO_TCP);
    const struct operation operation = {OP_RECV, .buffer = buffer->iov_base,
                                        .length = buffer->iov_len};
    const ssize_t result = operation_when_ready(io, &operation, deadline);
    io_note_read(result);
    return result;
}

HOT ssize_t twill_read(twill_io *io, void *buf, size_t n, twill_time deadline)
{
    struct iovec buffer = {buf, n};
    return is_plain_tcp(io, &buffer) ? io_call_run(io, SIDE_READ, read_tcp, &buffer, deadline)
                                     : twill_readv(io, &buffer, 1, deadline);
}

/* Whether other sends are likely to be submitted with this one. If not, a uring only delays it. */
static ALWAYS_INLINE bool is_worth_batching(const struct uring_set *urings)
{
    struct worker *const worker = this_worker();
    return run_queue_length(&worker->queue) >= READY_FIBERS_TO_BATCH_SENDS ||
           uring_set_has_queued(urings, worker);
}

static inline ssize_t write_tcp(struct io_call *call, void *arg, twill_time deadline)
{
    const struct iovec *const buffer = arg;
    twill_io *const io = call->io;
    ssize_t sent = unlikely(io->write_error) ? io_take_write_error(io, deadline) : 0;
    if (unlikely(sent))
        return sent;
    const struct operation operation = {OP_SEND, .buffer = buffer->iov_base,
                                        .length = buffer->iov_len};
    struct uring_set *const urings = urings_of_caller(deadline);
    io_note_write();
    sent = urings && is_worth_batching(urings) ? uring_perform(urings, io, &operation, deadline)
                                               : operation_call(io, &operation);
    if (likely(sent == (ssize_t)buffer->iov_len) || (sent < 0 && sent != -EAGAIN))
        return sent;
    struct cursor rest = {buffer, 1, (size_t)MAX(sent, 0), AT_FILE_POSITION};
    return finish_write(call, &rest, rest.skipped, deadline);
}

HOT ssize_t twill_write(twill_io *io, const void *buf, size_t n, twill_time deadline)
{
    struct iovec buffer = {(void *)buf, n};
    return is_plain_tcp(io, &buffer) ? io_call_run(io, SIDE_WRITE, write_tcp, &buffer, deadline)
                                     : twill_writev(io, &buffer, 1, deadline);
}

static ssize_t move_at_offset(struct io_call *call, enum io_side side, struct cursor *cursor,
                              twill_time deadline)
{
    twill_io *const io = call->io;
    if (is_file(io))
        return move_in_file(call, side, cursor, deadline);
    if (io->kind != IO_DEVICE || SYSTEM(lseek(io->fd, 0, SEEK_CUR)) == -ESPIPE)
        return -ESPIPE;
    return cursor->count > 0 ? move_some(io, side, cursor, deadline) : 0;
}

/* These take no lock, so any number may be in flight on one file. */
static ssize_t move_at(twill_io *io, enum io_side side, const struct iovec *v, int n, off_t at,
                       twill_time deadline)
{
    struct cursor cursor;
    if (!io || at < 0 || !start(&cursor, v, n, at))
        return -EINVAL;
    struct io_call call = {.io = io};
    ssize_t result = io_call_enter(&call, deadline);
    if (result == 0)
        result = move_at_offset(&call, side, &cursor, deadline);
    io_call_end(&call);
    return result;
}

ssize_t twill_pread(twill_io *io, void *buf, size_t n, off_t at, twill_time deadline)
{
    return move_at(io, SIDE_READ, &(struct iovec){buf, n}, 1, at, deadline);
}

ssize_t twill_pwrite(twill_io *io, const void *buf, size_t n, off_t at, twill_time deadline)
{
    return move_at(io, SIDE_WRITE, &(struct iovec){(void *)buf, n}, 1, at, deadline);
}

ssize_t twill_preadv(twill_io *io, const struct iovec *v, int n, off_t at, twill_time deadline)
{
    return move_at(io, SIDE_READ, v, n, at, deadline);
}

ssize_t twill_pwritev(twill_io *io, const struct iovec *v, int n, off_t at, twill_time deadline)
{
    return move_at(io, SIDE_WRITE, v, n, at, deadline);
}
