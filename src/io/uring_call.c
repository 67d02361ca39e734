#include "io/uring_call.h"

#include "fiber/tools.h"
#include "io/perform.h"

/* A request, and what a pause needs in order to take it back. */
struct uring_wait {
    struct uring_request request;
    struct pause_hook hook;
    struct uring *uring;
    twill_io *io;
    const struct operation *operation;
};

static bool suits_a_uring(const twill_io *io, const struct operation *operation)
{
    /* A waiting request outlives a killed process, and would keep its port from a restart. */
    if (operation->kind == OP_ACCEPT ||
        (io->kind == IO_DATAGRAM && operation_side(operation) == SIDE_READ))
        return false;
    /* What a uring does with flags and control data has changed from one kernel to the next. */
    if (operation->kind == OP_RECVMSG || operation->kind == OP_SENDMSG)
        return operation->flags == 0 && operation->message->msg_controllen == 0;
    return true;
}

static bool was_stopped(const struct uring_request *request)
{
    return request->result == -ECANCELED || request->result == -EINTR || request->result == -EAGAIN;
}

static bool is_half_sent(const struct operation *operation, int result)
{
    size_t length = operation->kind == OP_SEND ? operation->length : 0;
    for (size_t i = 0; operation->kind == OP_SENDMSG && i < operation->message->msg_iovlen; i++)
        length += operation->message->msg_iov[i].iov_len;
    return result > 0 && (size_t)result < length;
}

/* Runs before the hook that detaches the call, so it can still use the handle for a result. */
static void withdraw_on_pause(struct pause_hook *hook, int outcome)
{
    (void)outcome;
    struct uring_wait *const wait = container_of(hook, struct uring_wait, hook);
    struct uring_request *const request = &wait->request;
    uring_withdraw(wait->uring, request);
    if (was_stopped(request))
        return;
    if (is_half_sent(wait->operation, request->result))
        io_call_veto_detach(hook);
    else
        request->result = (int)operation_result(wait->io, wait->operation, request->result);
}

/* Returns what ended the wait, if that was a deadline, a signal, a pause or an abort. */
static int await_request(struct uring_wait *wait, twill_time deadline)
{
    struct uring_request *const request = &wait->request;
    uring_start(wait->uring, request, wait->io->fd, wait->operation, wait->io);
    const int error = request->is_send ? wait_block_fenced(this_worker(), request->waiter.fiber,
                                                           WAIT_GUARDED, TWILL_FOREVER)
                                       : io_block(wait->io, deadline);
    uring_finish(wait->uring, request);
    return MIN(error, 0);
}

/* Gives -ECANCELED, with what ended the wait in *error, if the request did nothing. */
static ssize_t try_request(struct uring_wait *wait, int *error, twill_time deadline)
{
    const struct worker *const worker = this_worker();
    struct twill_fiber *const self = worker->current;
    const struct uring_request *const request = &wait->request;
    (void)io_poller_use(worker->scheduler);
    /* A request stays in flight through a pause, unless its call may be detached. */
    const bool is_hooked = self->pause_hook != NULL;
    if (is_hooked)
        pause_hook_push(worker, self, &wait->hook, withdraw_on_pause);
    *error = await_request(wait, deadline);
    if (is_hooked && pause_hook_pop(self, &wait->hook))
        return was_stopped(request) ? WAIT_SET_ASIDE : request->result;
    if (unlikely(was_stopped(request)))
        return -ECANCELED;
    return operation_result(wait->io, wait->operation, request->result);
}

/* A request that a retiring worker recalled is made again, on the new worker's uring. */
static ssize_t perform(struct uring_set *urings, twill_io *io, const struct operation *operation,
                       twill_time deadline)
{
    struct uring_wait wait = {.io = io, .operation = operation};
    while ((wait.uring = uring_set_own(urings))) {
        int error;
        const ssize_t result = try_request(&wait, &error, deadline);
        if (likely(result != -ECANCELED) || io_is_aborted(io)) {
            wait_put_back(wait_self(), error);
            return result == -ECANCELED ? -EBADF : result;
        }
        if (error || wait.request.result == -EAGAIN)
            return error ? error : -EAGAIN;
    }
    return -EAGAIN;
}

static COLD void tell_tools_of_read(const struct operation *operation, size_t bytes)
{
    if (operation->kind == OP_RECV)
        tools_kernel_wrote(operation->buffer, bytes);
    if (operation->kind != OP_RECVMSG)
        return;
    tools_kernel_wrote(operation->message, sizeof *operation->message);
    tools_kernel_wrote(operation->message->msg_name, operation->message->msg_namelen);
    for (const struct iovec *vector = operation->message->msg_iov; bytes > 0; vector++) {
        tools_kernel_wrote(vector->iov_base, MIN(bytes, vector->iov_len));
        bytes -= MIN(bytes, vector->iov_len);
    }
}

HOT ssize_t uring_perform(struct uring_set *urings, twill_io *io, const struct operation *operation,
                          twill_time deadline)
{
    if (!suits_a_uring(io, operation) || wait_is_signalled(wait_self()))
        return -EAGAIN;
    const ssize_t result = perform(urings, io, operation, deadline);
    if (result >= 0 && tools_include_valgrind())
        tell_tools_of_read(operation, (size_t)result);
    return result;
}
