#include "io/file/route.h"

#include "blocking/helpers.h"
#include "io/custom.h"
#include "io/environment.h"
#include "io/file/kernel.h"
#include "io/file/listing.h"
#include "io/file_call.h"

struct request_job {
    struct job job;
    const struct file_request *request;
    struct io_call *call; /* NULL for a path */
    ssize_t result;
};

static bool is_sync(const struct file_request *request)
{
    return request->verb == FILE_SYNC || request->verb == FILE_SYNC_DATA;
}

/* Trying a lock is the only way to learn that it is free, and on a local disk it never waits. */
static bool is_refused_at_once(const struct file_request *request, twill_time deadline)
{
    return deadline == TWILL_NOWAIT && request->verb != FILE_LOCK;
}

static void serve_on_helper(struct job *job)
{
    struct request_job *const own = container_of(job, struct request_job, job);
    const twill_io *const io = job->wait_object;
    own->result = io && io_is_aborted(io) ? -EBADF : kernel_serve(io ? io->fd : -1, own->request);
    /* A close need not wait for the fiber, which may be paused. */
    io_call_detach(own->call);
}

static ssize_t ask_kernel(struct io_call *call, const struct file_request *request,
                          twill_time deadline)
{
    const bool is_on_thread = fiber_is_thread(wait_self());
    if (!is_on_thread && is_refused_at_once(request, deadline))
        return -ETIMEDOUT;
    if (is_on_thread || deadline == TWILL_NOWAIT)
        return file_result(kernel_serve(call ? call->io->fd : -1, request));
    struct request_job own = {.job = {.run = serve_on_helper,
                                      .lane = is_sync(request) ? LANE_SYNC : LANE_FILE,
                                      .wait_kind = WAIT_FILE,
                                      .wait_object = call ? call->io : NULL},
                              .request = request,
                              .call = call};
    const int error = helpers_run(&own.job, WAIT_UNTIL_SIGNALLED, deadline);
    return error ? error : file_result(own.result);
}

static ssize_t serve_file(struct io_call *call, const struct file_request *request,
                          twill_time deadline)
{
    twill_io *const io = call->io;
    if (io_is_served_file(io))
        return is_refused_at_once(request, deadline) ? -ETIMEDOUT
                                                     : custom_serve_file(io, request, deadline);
    if (io->kind == IO_CUSTOM || (io->kind != IO_FILE && is_sync(request)))
        return -EINVAL;
    if (is_sync(request))
        file_note_sync(io);
    return ask_kernel(call, request, deadline);
}

ssize_t route_to_file(twill_io *io, const struct file_request *request, twill_time deadline)
{
    if (!io)
        return -EINVAL;
    struct io_call call = {.io = io};
    ssize_t result = io_call_enter(&call, deadline);
    if (result == 0)
        result = serve_file(&call, request, deadline);
    io_call_end(&call);
    return result;
}

ssize_t route_to_path(const struct file_request *request, twill_time deadline)
{
    if (!request->path)
        return -EINVAL;
    const struct io_environment *const environment = io_environment();
    const int error = environment->serve_path ? wait_enter(deadline) : io_enter_kernel(deadline);
    if (error)
        return error;
    if (!environment->serve_path)
        return ask_kernel(NULL, request, deadline);
    if (is_refused_at_once(request, deadline))
        return -ETIMEDOUT;
    const ssize_t result = environment->serve_path(request, deadline);
    return request->verb == PATH_LIST ? listing_finish(request->listing, result) : result;
}
