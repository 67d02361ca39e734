#include "transfer.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

/* Until a program sets SO_RCVLOWAT, no socket has to be asked about it. */
static atomic_bool has_low_water_marks;

INTERPOSED int setsockopt(int fd, int level, int name, const void *value, socklen_t size)
{
    if (level == SOL_SOCKET && name == SO_RCVLOWAT)
        atomic_store_explicit(&has_low_water_marks, true, memory_order_relaxed);
    return REAL(setsockopt)(fd, level, name, value, size);
}

size_t vector_length(const struct iovec *vector, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += vector[i].iov_len;
    return length;
}

static ssize_t move_message(const struct transfer *transfer, int fd, struct msghdr *message,
                            int flags)
{
    const bool writes = transfer->call.writes;
    if (transfer->call.is_on_socket)
        return RAW(writes ? SYS_sendmsg : SYS_recvmsg, fd, message, flags);
    if (!flags)
        return RAW(writes ? SYS_writev : SYS_readv, fd, message->msg_iov, message->msg_iovlen);
    return RAW(writes ? SYS_pwritev2 : SYS_preadv2, fd, message->msg_iov, message->msg_iovlen,
               AT_FILE_POSITION, 0, flags);
}

static ssize_t move_first_part(const struct transfer *transfer, int fd, int flags)
{
    struct msghdr *const message = transfer->message;
    if (!transfer->has_one_buffer || !transfer->call.is_on_socket)
        return move_message(transfer, fd, message, flags);
    const struct iovec buffer = *message->msg_iov;
    if (transfer->call.writes)
        return RAW(SYS_sendto, fd, buffer.iov_base, buffer.iov_len, flags, message->msg_name,
                   message->msg_namelen);
    return RAW(SYS_recvfrom, fd, buffer.iov_base, buffer.iov_len, flags, message->msg_name,
               transfer->address_length);
}

/* One that is waiting gets the socket's error first, and never SIGPIPE. */
static ssize_t send_as_unix_waiter(const struct transfer *transfer, int fd, int flags)
{
    const ssize_t result = move_first_part(transfer, fd, flags | MSG_NOSIGNAL);
    const int error = result == -EPIPE ? socket_option(fd, SO_ERROR) : 0;
    return error > 0 ? -error : result;
}

static bool has_failed(int fd)
{
    return (poll_now(fd, 0) & (POLLERR | POLLHUP)) == (POLLERR | POLLHUP);
}

static bool has_input(int fd)
{
    int count = 0;
    return RAW(SYS_ioctl, fd, FIONREAD, &count) == 0 && count > 0;
}

/* The address and the control data went with the first part. 0 if nothing is left. */
static ssize_t move_next_part(const struct transfer *transfer, int fd, int flags)
{
    struct msghdr rest = {.msg_iov = transfer->message->msg_iov,
                          .msg_iovlen = transfer->message->msg_iovlen};
    size_t skipped = transfer->moved;
    for (; rest.msg_iovlen > 0 && skipped >= rest.msg_iov->iov_len; rest.msg_iovlen--)
        skipped -= rest.msg_iov++->iov_len;
    if (rest.msg_iovlen == 0)
        return 0;
    struct iovec piece = {(char *)rest.msg_iov->iov_base + skipped,
                          rest.msg_iov->iov_len - skipped};
    if (skipped > 0)
        rest = (struct msghdr){.msg_iov = &piece, .msg_iovlen = 1};
    if (!transfer->call.is_on_socket)
        return move_message(transfer, fd, &rest, flags);

    /* After some bytes there is no SIGPIPE. TCP keeps its error for later, and Unix drops it. */
    if (has_failed(fd) && (transfer->call.writes || !has_input(fd))) {
        if (socket_option(fd, SO_DOMAIN) == AF_UNIX)
            (void)socket_option(fd, SO_ERROR);
        return 0;
    }
    return move_message(transfer, fd, &rest, transfer->call.writes ? flags | MSG_NOSIGNAL : flags);
}

static bool wants_more(const struct transfer *transfer, int fd)
{
    const struct msghdr *const message = transfer->message;
    if (!transfer->call.writes && !(transfer->flags & MSG_WAITALL))
        return false;
    return transfer->moved < vector_length(message->msg_iov, message->msg_iovlen) &&
           (transfer->call.writes || socket_option(fd, SO_TYPE) == SOCK_STREAM);
}

static ssize_t attempt(struct call *call, int fd, bool may_block)
{
    struct transfer *const transfer = (struct transfer *)call;
    const int no_wait = call->is_on_socket ? MSG_DONTWAIT : RWF_NOWAIT;
    const int flags = may_block ? transfer->flags : transfer->flags | no_wait;
    ssize_t result;
    if (transfer->moved == 0) {
        result = call->is_waiting_unix_writer ? send_as_unix_waiter(transfer, fd, flags)
                                              : move_first_part(transfer, fd, flags);
        if (result <= 0)
            return result;
        transfer->moved = (size_t)result;
        if (may_block || !wants_more(transfer, fd))
            return result;
    }
    while ((result = move_next_part(transfer, fd, flags)) > 0)
        transfer->moved += (size_t)result;
    return result;
}

static ssize_t count_or(const struct transfer *transfer, ssize_t result)
{
    if (transfer->moved == 0)
        return result;
    put_back(result);
    return (ssize_t)transfer->moved;
}

static bool is_empty(const struct msghdr *message)
{
    return message->msg_iovlen == 0 || (message->msg_iov && message->msg_iovlen <= UIO_MAXIOV &&
                                        vector_length(message->msg_iov, message->msg_iovlen) == 0);
}

/* Where a call that waits is more than a series of calls that do not. */
static bool needs_the_kernel_to_wait(const struct transfer *transfer)
{
    const struct msghdr *const message = transfer->message;
    if (transfer->call.writes)
        return transfer->flags & MSG_FASTOPEN;
    /* TCP gives 0 for this however the wait ends. */
    if (is_empty(message) && socket_option(transfer->call.fd, SO_TYPE) == SOCK_STREAM)
        return true;
    if (transfer->flags & MSG_WAITALL)
        return transfer->flags & MSG_PEEK || message->msg_controllen > 0;
    return atomic_load_explicit(&has_low_water_marks, memory_order_relaxed) &&
           socket_option(transfer->call.fd, SO_RCVLOWAT) > 1;
}

/*
 * A receive that follows a send mostly finds nothing yet, and a wait takes several system calls. If
 * a crowd is ready to run, the reply is likely to be there once they have.
 */
static void let_reply_come(const struct call *call)
{
    static _Thread_local int last_sent_on __attribute__((tls_model("initial-exec"))) = -1;
    const bool awaits_reply = !call->writes && call->fd == last_sent_on;
    last_sent_on = call->writes ? call->fd : -1;
    if (awaits_reply && BRIDGE.is_crowded() && !must_not_switch())
        BRIDGE.yield();
}

ssize_t transfer_on_socket(struct transfer *transfer)
{
    struct call *const call = &transfer->call;
    call->is_on_socket = true;
    call->attempt = attempt;
    const int never_waits = call->writes ? MSG_DONTWAIT : MSG_DONTWAIT | MSG_ERRQUEUE | MSG_OOB;
    if (transfer->flags & never_waits)
        return move_first_part(transfer, call->fd, transfer->flags);
    let_reply_come(call);
    if (needs_the_kernel_to_wait(transfer))
        return count_or(transfer, call_offload(call));
    if (call->writes && transfer->message->msg_name && transfer->message->msg_namelen > 0) {
        const ssize_t result = attempt(call, call->fd, false);
        if (result != -EAGAIN)
            return count_or(transfer, result);
        /* No event says that a Unix socket to which we are not connected has room again. */
        if (socket_option(call->fd, SO_DOMAIN) == AF_UNIX)
            return count_or(transfer, call_offload(call));
    }
    return count_or(transfer, call_run(call));
}

/* A FIFO does not take RWF_NOWAIT, nor does any pipe before Linux 6.4 or under qemu-user. */
static ssize_t transfer_without_waiting(struct transfer *transfer)
{
    transfer->call.is_on_socket = false;
    transfer->call.attempt = attempt;
    const ssize_t result = count_or(transfer, call_run(&transfer->call));
    return result == -ENOSYS ? -EOPNOTSUPP : result;
}

static ssize_t attempt_fifo_read(struct call *call, int fd, bool may_block)
{
    const struct msghdr *const message = ((struct transfer *)call)->message;
    struct system_call *const read =
        SYSTEM_CALL(SYS_readv, fd, message->msg_iov, message->msg_iovlen);
    const long flags = RAW(SYS_fcntl, fd, F_GETFL);
    if (may_block || flags < 0 || flags & O_NONBLOCK || (flags & O_ACCMODE) == O_WRONLY)
        return make_system_call(read, 0);
    ssize_t result = call_if_readable(fd, read);
    if (result != -EAGAIN || (flags & O_ACCMODE) != O_RDONLY)
        return result;
    /* A FIFO that has never had a writer is at its end, and poll(2) does not say so. */
    result = RAW(SYS_vmsplice, fd, message->msg_iov, message->msg_iovlen, SPLICE_F_NONBLOCK);
    return result < 0 ? -EAGAIN : result;
}

/* Readers take no helper, or enough of them would leave none for the writers. */
ssize_t transfer_on_pipe(struct transfer *transfer)
{
    const ssize_t result = transfer_without_waiting(transfer);
    if (result != -EOPNOTSUPP)
        return result;
    if (transfer->call.writes)
        return transfer_on_device(transfer);
    transfer->call.attempt = attempt_fifo_read;
    return call_run(&transfer->call);
}

ssize_t transfer_on_counter(struct transfer *transfer)
{
    const ssize_t result = transfer_without_waiting(transfer);
    return result == -EOPNOTSUPP ? transfer_on_device(transfer) : result;
}

ssize_t transfer_on_device(struct transfer *transfer)
{
    transfer->call.is_on_socket = false;
    transfer->call.attempt = attempt;
    return count_or(transfer, call_offload(&transfer->call));
}
