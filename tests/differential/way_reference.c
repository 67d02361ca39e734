/*
 * What twill has to match: plain system calls. Every difference from them that is allowed is here,
 * and is one that twill/io.h or docs/io.md states.
 */
#include <fcntl.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "folder.h"
#include "support/test.h"
#include "way.h"

static ssize_t call_system(struct request *request)
{
    const int fd = request->handle->fd;
    const struct iovec *const vector = request->message.msg_iov;
    const int pieces = (int)request->message.msg_iovlen;
    switch (request->call) {
    case CALL_CLOSE:
        return close(fd);
    case CALL_READ:
        return read(fd, vector->iov_base, vector->iov_len);
    case CALL_READV:
        return readv(fd, vector, pieces);
    case CALL_PREAD:
        return pread(fd, vector->iov_base, vector->iov_len, request->offset);
    case CALL_RECVMSG:
        return recvmsg(fd, &request->message, request->flags);
    case CALL_WRITE:
        return write(fd, vector->iov_base, vector->iov_len);
    case CALL_WRITEV:
        return writev(fd, vector, pieces);
    case CALL_PWRITE:
        return pwrite(fd, vector->iov_base, vector->iov_len, request->offset);
    case CALL_SENDMSG:
        return sendmsg(fd, &request->message, request->flags);
    case CALL_FSYNC:
        return fsync(fd);
    case CALL_TRANSFER:
        return sendfile(fd, request->other->fd, NULL, vector->iov_len);
    case CALL_SHUTDOWN:
        return shutdown(fd, request->flags);
    default:
        FAIL("there is no system call for %d", request->call);
    }
}

static bool is_read(const struct request *request)
{
    return request->call == CALL_READ || request->call == CALL_READV ||
           request->call == CALL_RECVMSG;
}

static int poll_one(int fd, short events, int timeout)
{
    struct pollfd state = {.fd = fd, .events = events};
    while (poll(&state, 1, timeout) < 0)
        CHECK_EQ(errno, EINTR);
    return state.revents;
}

static bool is_write(const struct request *request)
{
    return request->call == CALL_WRITE || request->call == CALL_WRITEV;
}

static ssize_t call_without_waiting(struct request *request)
{
    const int fd = request->handle->fd;
    const int flags = fcntl(fd, F_GETFL);
    CHECK_OK(fcntl(fd, F_SETFL, flags | O_NONBLOCK));
    const ssize_t result = result_of(call_system(request));
    CHECK_OK(fcntl(fd, F_SETFL, flags));
    return result;
}

static ssize_t amend_read(const struct handle *handle, ssize_t result)
{
    /* A connection that was reset never reads as one that ended. */
    if (result == 0 && handle->was_reset)
        return -ECONNRESET;
    /* A read waits for a FIFO's first writer. */
    if (result == 0 && handle->kind == HANDLE_PIPE)
        return poll_one(handle->fd, POLLIN, 0) & POLLHUP ? 0 : -EAGAIN;
    /* After SHUT_RD it gives what a blocking read(2) does. */
    if (result == -EAGAIN && handle->kind == HANDLE_MESSAGE_SOCKET)
        return poll_one(handle->fd, POLLRDHUP, 0) & POLLRDHUP ? 0 : -EAGAIN;
    return result;
}

/* A shutdown that finds the connection gone takes the socket's error, for the next write. */
static void keep_error(struct handle *handle)
{
    int error = 0;
    CHECK_OK(getsockopt(handle->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}));
    if (error)
        handle->write_error = -error;
    handle->was_reset |= error == ECONNRESET;
}

static ssize_t take_kept_error(struct handle *handle)
{
    const int error = handle->write_error;
    handle->write_error = 0;
    return error;
}

static ssize_t try_stream(struct request *request)
{
    struct handle *const handle = request->handle;
    const ssize_t result = call_without_waiting(request);
    handle->was_reset |= result == -ECONNRESET && handle->is_tcp;
    if (result == -ENOTCONN && request->call == CALL_SHUTDOWN && request->flags != SHUT_RD)
        keep_error(handle);
    return is_read(request) ? amend_read(handle, result) : result;
}

/* It waits only if there is no deadline: nothing else happens while a step with one is made. */
static ssize_t call_stream(struct request *request)
{
    ssize_t result;
    while ((result = try_stream(request)) == -EAGAIN && request->deadline == TWILL_FOREVER)
        (void)poll_one(request->handle->fd, is_read(request) ? POLLIN : POLLOUT, -1);
    return result == -EAGAIN ? -ETIMEDOUT : result;
}

/* A write goes on until it is done. */
static ssize_t write_stream(struct request *request)
{
    ssize_t total = 0;
    do {
        const ssize_t result = call_stream(request);
        if (result < 0)
            return total > 0 ? total : result;
        total += result;
        request_advance(request, (size_t)result);
    } while (request_length(request) > 0);
    return total;
}

/* -ENOTSUP stands for every pair of handles that the kernel cannot join. */
static ssize_t transfer(struct request *request)
{
    const enum handle_kind sink = request->handle->kind;
    if (sink != HANDLE_PIPE && sink != HANDLE_STREAM_SOCKET)
        return -ENOTSUP;
    if (request_length(request) == 0)
        return 0;
    if (request->handle->write_error)
        return take_kept_error(request->handle);
    const ssize_t result = call_stream(request);
    return result == -EINVAL ? -ENOTSUP : result;
}

static bool is_empty(const struct request *request)
{
    if (request_length(request) > 0)
        return false;
    if (request->call == CALL_PREAD || request->call == CALL_PWRITE)
        return !handle_is_stream(request->handle) && request->offset >= 0;
    return is_write(request) || request->call == CALL_READ || request->call == CALL_READV;
}

/* A read or write of no bytes checks only that a file is open for it, as readv(2) does. */
static ssize_t move_nothing(const struct request *request)
{
    const int fd = request->handle->fd;
    if (request->handle->kind != HANDLE_FILE)
        return 0;
    if (request->call == CALL_PREAD)
        return result_of(preadv(fd, NULL, 0, request->offset));
    if (request->call == CALL_PWRITE)
        return result_of(pwritev(fd, NULL, 0, request->offset));
    return result_of(is_write(request) ? writev(fd, NULL, 0) : readv(fd, NULL, 0));
}

static ssize_t call_reference(struct request *request)
{
    switch (request->call) {
    case CALL_OPEN:
        request->handle->fd = open_without_waiting(request->path, request->flags);
        return request->handle->fd < 0 ? request->handle->fd : 0;
    case CALL_ADOPT:
        return 0;
    case CALL_TRANSFER:
        return transfer(request);
    default:
        break;
    }
    if (request->handle->write_error && (is_write(request) || request->call == CALL_SENDMSG))
        return take_kept_error(request->handle);
    if (is_empty(request))
        return move_nothing(request);
    if (request->call == CALL_CLOSE || !handle_is_stream(request->handle))
        return result_of(call_system(request));
    return is_write(request) ? write_stream(request) : call_stream(request);
}

const struct way reference_way = {"system calls", .call = call_reference};
