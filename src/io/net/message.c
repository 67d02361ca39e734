/* Sending and receiving one message at a time. */
#include <stdlib.h>
#include <string.h>

#include "io/custom.h"
#include "io/environment.h"
#include "io/net/resolve.h"
#include "io/net/socket.h"
#include "io/perform.h"
#include "io/read_write.h"

struct message_args {
    struct msghdr *message;
    int flags;
};

static int refusal_of(const twill_io *io)
{
    if (io_is_socket(io))
        return 0;
    return io->kind == IO_CUSTOM ? -ENOTSUP : -ENOTSOCK;
}

static ssize_t receive_locked(struct io_call *call, void *arg, twill_time deadline)
{
    const struct message_args *const args = arg;
    struct msghdr *const message = args->message;
    const int flags = args->flags;
    twill_io *const io = call->io;
    const struct io_environment *const environment = io_environment();
    if (io->kind == IO_CUSTOM && environment->receive)
        return custom_result(io, environment->receive(io, message, flags, deadline));
    if (refusal_of(io))
        return refusal_of(io);
    if (unlikely(load_relaxed(&io->staged) > 0)) {
        if (flags & (MSG_PEEK | MSG_OOB | MSG_ERRQUEUE))
            return -EBUSY;
        message->msg_namelen = 0;
        message->msg_controllen = 0;
        message->msg_flags = 0;
        return io_read_staged(io, message->msg_iov, message->msg_iovlen);
    }
    /* Reads still stop at the mark, but no event will tell of it once its byte is taken. */
    if (flags & MSG_OOB)
        store_relaxed(&io->readiness->reads_stop_early, true);
    const struct operation operation = {OP_RECVMSG, flags, .message = message};
    const ssize_t result = operation_perform(io, &operation, deadline);
    /* The kernel echoes this flag, which the caller may not have given. */
    if (result >= 0)
        message->msg_flags &= ~MSG_CMSG_CLOEXEC;
    return result;
}

ssize_t twill_recvmsg(twill_io *io, struct msghdr *msg, int flags, twill_time deadline)
{
    if (flags & MSG_DONTWAIT)
        deadline = TWILL_NOWAIT;
    if (!io || !msg)
        return -EINVAL;
    return io_call_run(io, SIDE_READ, receive_locked, &(struct message_args){msg, flags}, deadline);
}

static ssize_t send_locked(struct io_call *call, void *arg, twill_time deadline)
{
    const struct message_args *const args = arg;
    struct msghdr *const message = args->message;
    twill_io *const io = call->io;
    ssize_t result;
    const struct io_environment *const environment = io_environment();
    const bool is_simulated = io->kind == IO_CUSTOM && environment->send;
    if ((!is_simulated && (result = refusal_of(io))) ||
        (result = io_take_write_error(io, deadline)))
        return result;
    if (is_simulated)
        return custom_result(io, environment->send(io, message, args->flags, deadline));
    const struct operation operation = {OP_SENDMSG, args->flags, .message = message};
    const struct sockaddr *const to = message->msg_name;
    if (!to || message->msg_namelen < sizeof to->sa_family || to->sa_family != AF_UNIX)
        return operation_perform(io, &operation, deadline);
    unsigned sleeps = 0;
    while ((result = operation_call(io, &operation)) == -EAGAIN &&
           (result = io_back_off(io, &sleeps, deadline)) == 0) {
    }
    return result;
}

ssize_t twill_sendmsg(twill_io *io, const struct msghdr *msg, int flags, twill_time deadline)
{
    if (flags & MSG_DONTWAIT)
        deadline = TWILL_NOWAIT;
    if (!io || !msg)
        return -EINVAL;
    struct message_args args = {(struct msghdr *)msg, flags};
    return io_call_run(io, SIDE_WRITE, send_locked, &args, deadline);
}

static ssize_t send_to_address(twill_io *io, struct iovec data, struct address *to,
                               twill_time deadline)
{
    const struct msghdr message = {
        .msg_name = &to->any, .msg_namelen = to->length, .msg_iov = &data, .msg_iovlen = 1};
    return twill_sendmsg(io, &message, 0, deadline);
}

/* To the first address of a sort that the socket can reach. */
static ssize_t resolve_and_send(struct io_call *call, struct iovec data,
                                const struct endpoint *endpoint, twill_time deadline)
{
    /* A close need not wait for the lookup, nor for this fiber to run again. */
    io_call_detach(call);
    struct address_list *list = NULL;
    ssize_t result = resolve(&list, endpoint, ADDRESS_TO_REACH, deadline);
    if (io_call_reattach(call) || io_is_aborted(call->io)) {
        wait_put_back(wait_self(), result);
        result = -EBADF;
    } else if (result == 0) {
        size_t next = 0;
        do
            result = send_to_address(call->io, data, &list->at[next++], deadline);
        while (next < list->count && result < 0 && socket_error_is_local((int)result));
    }
    free(list);
    return result;
}

ssize_t twill_send_to(twill_io *io, const void *buf, size_t n, const char *address,
                      twill_time deadline)
{
    struct endpoint endpoint;
    const int error = io && (buf || n == 0) ? address_parse(&endpoint, address) : -EINVAL;
    if (error)
        return error;
    const struct iovec data = {(void *)buf, n};
    if (endpoint.kind == HOST_LITERAL)
        return send_to_address(io, data, &endpoint.address, deadline);
    const struct io_environment *const environment = io_environment();
    if (environment->look_up) {
        const int failure = environment->look_up(io, address, &endpoint.address);
        return failure ? failure : send_to_address(io, data, &endpoint.address, deadline);
    }
    struct io_call call = {.io = io};
    ssize_t result = io_call_enter(&call, deadline);
    if (result == 0)
        result = resolve_and_send(&call, data, &endpoint, deadline);
    io_call_end(&call);
    return result;
}

ssize_t twill_recv_from(twill_io *io, void *buf, size_t n, char *from, twill_time deadline)
{
    if (!buf && n > 0)
        return -EINVAL;
    struct address sender = {.length = 0};
    struct msghdr message = {.msg_name = &sender.any,
                             .msg_namelen = sizeof sender.local,
                             .msg_iov = &(struct iovec){buf, n},
                             .msg_iovlen = 1};
    const ssize_t result = twill_recvmsg(io, &message, 0, deadline);
    sender.length = message.msg_namelen;
    /* A Unix socket that was never bound has no address. */
    if (result >= 0 && from && address_format(&sender, from, TWILL_ADDRESS_SIZE) != 0)
        from[0] = '\0';
    return result;
}
