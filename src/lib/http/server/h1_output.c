#include "lib/http/server/h1_output.h"

#include <string.h>

#include <twill/net.h>

/* One TLS record's worth. */
enum { MOST_BUFFERED = 16 * 1024 };
/* Copying a shorter file costs less than the further system calls. */
enum { LEAST_FOR_SENDFILE = 16 * 1024 };

static ssize_t write_parts(twill_io *io, const struct iovec *parts, int count, twill_time deadline)
{
    return count == 1 ? twill_write(io, parts->iov_base, parts->iov_len, deadline)
                      : twill_writev(io, parts, count, deadline);
}

/* Returns a count above 0, or an error. The usual case reads no clock. */
static ssize_t send_some(struct h1_output *output, const struct iovec *parts, int count)
{
    /* Trying again after a timeout matters too: the kernel wakes a writer only for a lot of room.
     */
    ssize_t sent = -ETIMEDOUT;
    if (!pace_has_run_out(&output->pace, output->limits) &&
        (sent = write_parts(output->io, parts, count, TWILL_NOWAIT)) == -ETIMEDOUT) {
        sent =
            write_parts(output->io, parts, count, pace_begin_wait(&output->pace, output->limits));
        pace_end_wait(&output->pace);
        if (sent == -ETIMEDOUT)
            sent = write_parts(output->io, parts, count, TWILL_NOWAIT);
    }
    if (sent > 0)
        pace_earn(&output->pace, output->limits, (size_t)sent);
    return sent;
}

int h1_output_flush(struct h1_output *output)
{
    struct buffer *const buffer = &output->buffer;
    while (buffer_size(buffer) > 0) {
        const ssize_t sent =
            send_some(output, &(struct iovec){buffer_data(buffer), buffer_size(buffer)}, 1);
        if (sent < 0)
            return (int)sent;
        buffer_drop(buffer, (size_t)sent);
    }
    return 0;
}

static int write_through(struct h1_output *output, const void *bytes, size_t n, const char *tail)
{
    struct buffer *const buffer = &output->buffer;
    struct iovec parts[] = {{buffer_data(buffer), buffer_size(buffer)},
                            {(void *)bytes, n},
                            {(void *)tail, strlen(tail)}};
    while (parts[0].iov_len + parts[1].iov_len + parts[2].iov_len > 0) {
        const ssize_t sent = send_some(output, parts, COUNT_OF(parts));
        if (sent < 0) {
            output->partly_sent = n - parts[1].iov_len;
            return (int)sent;
        }
        size_t left = (size_t)sent;
        buffer_drop(buffer, MIN(left, parts[0].iov_len));
        for (struct iovec *part = parts; left > 0 && part < parts + COUNT_OF(parts); part++) {
            const size_t taken = MIN(left, part->iov_len);
            *part = (struct iovec){(char *)part->iov_base + taken, part->iov_len - taken};
            left -= taken;
        }
    }
    return 0;
}

int h1_output_write(struct h1_output *output, const void *bytes, size_t n, const char *tail,
                    bool flushes)
{
    struct buffer *const buffer = &output->buffer;
    const size_t tail_size = strlen(tail);
    const size_t size = n + tail_size;
    if (buffer_size(buffer) + size > MOST_BUFFERED || (flushes && size > buffer_room(buffer)))
        return write_through(output, bytes ? bytes : "", n, tail);
    if (buffer_append(buffer, bytes, n) != 0 || buffer_append(buffer, tail, tail_size) != 0)
        return -ENOMEM;
    return flushes ? h1_output_flush(output) : 0;
}

/* The kernel holds the last bytes back, to share a packet with what follows at once. */
static int flush_before_more(struct h1_output *output)
{
    struct buffer *const buffer = &output->buffer;
    if (buffer_size(buffer) == 0)
        return 0;
    const struct msghdr head = {
        .msg_iov = &(struct iovec){buffer_data(buffer), buffer_size(buffer)}, .msg_iovlen = 1};
    const ssize_t sent = twill_sendmsg(output->io, &head, MSG_MORE, TWILL_NOWAIT);
    if (sent < 0 && sent != -ETIMEDOUT)
        return (int)sent;
    buffer_drop(buffer, (size_t)MAX(sent, 0));
    return h1_output_flush(output);
}

int h1_output_write_last(struct h1_output *output, const void *bytes, size_t n)
{
    if (n > buffer_room(&output->buffer))
        return write_through(output, bytes, n, "");
    (void)buffer_append(&output->buffer, bytes, n);
    const int error = flush_before_more(output);
    if (!error)
        (void)twill_shutdown(output->io, SHUT_WR, TWILL_NOWAIT);
    return error == -ENOTSUP ? h1_output_flush(output) : error;
}

/* As send_some, but never with TWILL_NOWAIT, which would refuse a file that is not cached. */
static ssize_t send_some_of_file(struct h1_output *output, twill_io *file, off_t at, size_t n)
{
    if (pace_has_run_out(&output->pace, output->limits))
        return -ETIMEDOUT;
    const twill_time deadline = pace_begin_wait(&output->pace, output->limits);
    ssize_t sent = twill_sendfile(output->io, file, at, n, deadline);
    pace_end_wait(&output->pace);
    if (sent == -ETIMEDOUT)
        sent = twill_sendfile(output->io, file, at, n, deadline);
    if (sent > 0)
        pace_earn(&output->pace, output->limits, (size_t)sent);
    return sent == 0 ? -ENODATA : sent;
}

int h1_output_send_file(struct h1_output *output, twill_io *file, off_t at, size_t n)
{
    const int error = n < LEAST_FOR_SENDFILE ? -ENOTSUP : flush_before_more(output);
    if (error)
        return error;
    for (size_t done = 0; done < n;) {
        const ssize_t sent = send_some_of_file(output, file, at + (off_t)done, n - done);
        if (sent < 0) {
            output->partly_sent = done;
            return sent == -ENOTSUP && done > 0 ? -EIO : (int)sent;
        }
        done += (size_t)sent;
    }
    return 0;
}
