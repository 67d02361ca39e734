/* The sends and receives. */
#include <sys/uio.h>

#include <twill/fiber.h>

#include "transfer.h"

static ssize_t run(struct transfer *transfer)
{
    give_way_if_due();
    return transfer_on_socket(transfer);
}

static ssize_t receive(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG from,
                       socklen_t *from_length)
{
    if (!is_on_fiber())
        return REAL(recvfrom)(fd, buffer, size, flags, from, from_length);
    struct msghdr message = {
        .msg_name = from.__sockaddr__, .msg_iov = &(struct iovec){buffer, size}, .msg_iovlen = 1};
    return with_errno(run(&(struct transfer){.call.fd = fd,
                                             .message = &message,
                                             .flags = flags,
                                             .has_one_buffer = true,
                                             .address_length = from_length}));
}

INTERPOSED ssize_t recvfrom(int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG from,
                            socklen_t *from_length)
{
    return receive(fd, buffer, size, flags, from, from_length);
}

INTERPOSED ssize_t recv(int fd, void *buffer, size_t size, int flags)
{
    return receive(fd, buffer, size, flags, (struct sockaddr *)NULL, NULL);
}

INTERPOSED ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
                                  __SOCKADDR_ARG from, socklen_t *from_length)
{
    if (size > room)
        __chk_fail();
    return receive(fd, buffer, size, flags, from, from_length);
}

INTERPOSED ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags)
{
    return __recvfrom_chk(fd, buffer, size, room, flags, (struct sockaddr *)NULL, NULL);
}

INTERPOSED ssize_t sendto(int fd, const void *buffer, size_t size, int flags,
                          __CONST_SOCKADDR_ARG to, socklen_t to_length)
{
    if (!is_on_fiber())
        return REAL(sendto)(fd, buffer, size, flags, to, to_length);
    struct msghdr message = {.msg_name = (void *)(uintptr_t)to.__sockaddr__,
                             .msg_namelen = to_length,
                             .msg_iov = &(struct iovec){(void *)(uintptr_t)buffer, size},
                             .msg_iovlen = 1};
    return with_errno(run(&(struct transfer){.call = {.fd = fd, .writes = true},
                                             .message = &message,
                                             .flags = flags,
                                             .has_one_buffer = true}));
}

INTERPOSED ssize_t send(int fd, const void *buffer, size_t size, int flags)
{
    return sendto(fd, buffer, size, flags, (const struct sockaddr *)NULL, 0);
}

static ssize_t move(int fd, bool writes, const struct msghdr *message, int flags, size_t moved)
{
    return run(&(struct transfer){.call = {.fd = fd, .writes = writes},
                                  .message = (struct msghdr *)(uintptr_t)message,
                                  .flags = flags,
                                  .moved = moved});
}

INTERPOSED ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    return is_on_fiber() && message ? with_errno(move(fd, false, message, flags, 0))
                                    : REAL(recvmsg)(fd, message, flags);
}

INTERPOSED ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    return is_on_fiber() && message ? with_errno(move(fd, true, message, flags, 0))
                                    : REAL(sendmsg)(fd, message, flags);
}

/* The kernel takes as many as it can at once. The first that has to wait is then sent by itself. */
INTERPOSED int sendmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    if (!is_on_fiber() || !messages || count == 0 || flags & MSG_DONTWAIT)
        return REAL(sendmmsg)(fd, messages, count, flags);
    give_way_if_due();
    count = count < UIO_MAXIOV ? count : UIO_MAXIOV;
    const long batch = RAW(SYS_sendmmsg, fd, messages, count, flags | MSG_DONTWAIT);
    if (batch < 0 && batch != -EAGAIN)
        return (int)with_errno(batch);
    for (unsigned sent = batch > 0 ? (unsigned)batch - 1 : 0; sent < count; sent++) {
        struct mmsghdr *const next = &messages[sent];
        const size_t length = vector_length(next->msg_hdr.msg_iov, next->msg_hdr.msg_iovlen);
        const size_t moved = sent < batch ? next->msg_len : 0;
        if (sent < batch && moved == length)
            continue;
        const ssize_t result = move(fd, true, &next->msg_hdr, flags, moved);
        if (result < 0 && sent == 0)
            return (int)with_errno(result);
        if (result < 0) {
            put_back(result);
            return (int)sent;
        }
        next->msg_len = (unsigned)result;
        if ((size_t)result < length)
            return (int)sent + 1;
    }
    return (int)count;
}

struct first_messages {
    struct call call;
    struct mmsghdr *messages;
    unsigned count;
    int flags;
};

static ssize_t receive_first_messages(struct call *call, int fd, bool may_block)
{
    const struct first_messages *const batch = (struct first_messages *)call;
    return RAW(SYS_recvmmsg, fd, batch->messages, batch->count,
               may_block ? batch->flags : batch->flags | MSG_DONTWAIT);
}

INTERPOSED int recvmmsg(int fd, struct mmsghdr *messages, unsigned count, int flags,
                        struct timespec *timeout)
{
    if (!is_on_fiber() || count == 0 || flags & (MSG_DONTWAIT | MSG_ERRQUEUE | MSG_OOB))
        return REAL(recvmmsg)(fd, messages, count, flags, timeout);
    give_way_if_due();
    /* Only the kernel can keep an error that comes after some messages for the next call. */
    const bool waits_once = (count == 1 || flags & MSG_WAITFORONE) && !(flags & MSG_WAITALL);
    if (waits_once && !timeout) {
        struct first_messages batch = {
            {.fd = fd, .is_on_socket = true, .attempt = receive_first_messages},
            messages,
            count,
            flags};
        return (int)with_errno(call_run(&batch.call));
    }
    if (!is_in_blocking_mode(fd))
        return REAL(recvmmsg)(fd, messages, count, flags, timeout);
    const ssize_t result = offload(JOB_THAT_STOPS, make_system_call,
                                   SYSTEM_CALL(SYS_recvmmsg, fd, messages, count, flags, timeout));
    /* The kernel has kept the helper's interruption as the socket's error. */
    if (result > 0 && result < count && twill_cancelled())
        (void)socket_option(fd, SO_ERROR);
    return (int)with_errno(result);
}
