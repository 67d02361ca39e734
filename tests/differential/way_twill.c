/* Calls through twill: on a fiber under each backend, and on a plain thread. */
#include "support/fibers.h"
#include "way.h"

static ssize_t call_twill(struct request *request)
{
    struct handle *const handle = request->handle;
    twill_io *const io = handle->io;
    const struct iovec *const vector = request->message.msg_iov;
    const int pieces = (int)request->message.msg_iovlen;
    const twill_time deadline = request->deadline;
    int error;
    switch (request->call) {
    case CALL_OPEN:
        error = twill_open(&handle->io, request->path, request->flags, CREATION_MODE, deadline);
        handle->fd = error ? -1 : twill_io_fd(handle->io);
        return error;
    case CALL_ADOPT:
        if (!(error = twill_io_adopt(&handle->io, handle->fd)))
            CHECK_EQ(twill_io_fd(handle->io), handle->fd);
        return error;
    case CALL_CLOSE:
        return twill_close(io);
    case CALL_READ:
        return twill_read(io, vector->iov_base, vector->iov_len, deadline);
    case CALL_READV:
        return twill_readv(io, vector, pieces, deadline);
    case CALL_PREAD:
        return twill_pread(io, vector->iov_base, vector->iov_len, request->offset, deadline);
    case CALL_RECVMSG:
        return twill_recvmsg(io, &request->message, request->flags, deadline);
    case CALL_WRITE:
        return twill_write(io, vector->iov_base, vector->iov_len, deadline);
    case CALL_WRITEV:
        return twill_writev(io, vector, pieces, deadline);
    case CALL_PWRITE:
        return twill_pwrite(io, vector->iov_base, vector->iov_len, request->offset, deadline);
    case CALL_SENDMSG:
        return twill_sendmsg(io, &request->message, request->flags, deadline);
    case CALL_FSYNC:
        return twill_fsync(io, deadline);
    case CALL_TRANSFER:
        return twill_transfer(io, request->other->io, vector->iov_len, deadline);
    case CALL_SHUTDOWN:
        return twill_shutdown(io, request->flags, deadline);
    default:
        FAIL("twill has no call %d", request->call);
    }
}

/* With one worker and with two. They last for a whole test, as ending one can take 30 ms. */
static twill_runtime *runtimes[2];

static const char *start_runtimes(const struct way *way)
{
    for (unsigned i = 0; i < COUNT_OF(runtimes); i++) {
        const int error = twill_runtime_new(
            &runtimes[i], TWILL_OPTIONS(.workers = i + 1, .backend = way->backend));
        if (error && i == 0 && way->backend == TWILL_BACKEND_URING)
            return "io_uring is not available";
        CHECK_OK(error);
    }
    return NULL;
}

static void end_runtimes(void)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        twill_runtime_free(runtimes[i]);
}

static void host_on_fiber(size_t number, twill_fn body, void *arg)
{
    CHECK_OK(must_join(must_spawn_on(runtimes[number % COUNT_OF(runtimes)], body, arg)));
}

static const char *begin_nothing(const struct way *way)
{
    (void)way;
    return NULL;
}

static void end_nothing(void)
{
}

static void host_on_thread(size_t number, twill_fn body, void *arg)
{
    (void)number;
    CHECK_OK(body(arg));
}

#define FIBER_WAY(name, backend)                                               \
    {                                                                          \
        name, start_runtimes, end_runtimes, host_on_fiber, call_twill, backend \
    }

const struct way default_way = FIBER_WAY("default", TWILL_BACKEND_AUTO);
const struct way epoll_way = FIBER_WAY("epoll", TWILL_BACKEND_EPOLL);
const struct way uring_way = FIBER_WAY("uring", TWILL_BACKEND_URING);
const struct way thread_way = {"thread", begin_nothing, end_nothing, host_on_thread,
                               .call = call_twill};
