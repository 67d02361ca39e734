/* The reads and writes at a descriptor's position, which serve every kind of file. */
#include <limits.h>
#include <linux/major.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include "files.h"
#include "transfer.h"

enum { GUESSES = 1024, KMSG_MINOR = 11 };

/* Whether that number was last seen on something else than a socket. It only orders the tries. */
static atomic_bool seems_no_socket[GUESSES];

/* As /dev/null and /dev/urandom. */
static bool never_waits(dev_t device)
{
    return major(device) == MEM_MAJOR && minor(device) != KMSG_MINOR;
}

/* poll(2) promises room in an eventfd for no more than 1. */
static bool fits_counter(const struct transfer *transfer)
{
    const struct iovec *const buffer = transfer->message->msg_iov;
    uint64_t value = UINT64_MAX;
    if (transfer->has_one_buffer && buffer->iov_base && buffer->iov_len >= sizeof value)
        memcpy(&value, buffer->iov_base, sizeof value);
    return value <= 1 && poll_now(transfer->call.fd, POLLOUT);
}

static ssize_t by_kind(struct transfer *transfer, const struct stat *status)
{
    const bool writes = transfer->call.writes;
    struct system_call *const plain =
        SYSTEM_CALL(writes ? SYS_writev : SYS_readv, transfer->call.fd, transfer->message->msg_iov,
                    transfer->message->msg_iovlen);
    switch (status->st_mode & S_IFMT) {
    case S_IFSOCK:
        return transfer_on_socket(transfer);
    case S_IFIFO:
        return transfer_on_pipe(transfer);
    case S_IFCHR:
        return never_waits(status->st_rdev) ? make_system_call(plain, 0)
                                            : transfer_on_device(transfer);
    case 0:
        /* An eventfd, a timerfd or the like. */
        if (!writes)
            return transfer_on_counter(transfer);
        return fits_counter(transfer) ? make_system_call(plain, 0) : transfer_on_device(transfer);
    default:
        /* A read stays whole, and so in place, since others may share the position. */
        return writes ? file_write(transfer->call.fd, plain) : make_system_call(plain, 0);
    }
}

static ssize_t move(int fd, bool writes, const struct iovec *vector, int count)
{
    struct msghdr message = {.msg_iov = (struct iovec *)(uintptr_t)vector,
                             .msg_iovlen = (size_t)count};
    struct transfer transfer = {
        .call = {.fd = fd, .writes = writes}, .message = &message, .has_one_buffer = count == 1};
    atomic_bool *const guess = &seems_no_socket[(unsigned)fd % GUESSES];
    ssize_t result = -ENOTSOCK;
    if (!atomic_load_explicit(guess, memory_order_relaxed))
        result = transfer_on_socket(&transfer);
    struct stat status = {.st_mode = S_IFSOCK};
    if (result == -ENOTSOCK && (result = RAW(SYS_fstat, fd, &status)) == 0) {
        atomic_store_explicit(guess, !S_ISSOCK(status.st_mode), memory_order_relaxed);
        result = by_kind(&transfer, &status);
    }
    /* Code that uses a file expects no switch, unless the call takes long. */
    if (S_ISSOCK(status.st_mode) || S_ISFIFO(status.st_mode) || !(status.st_mode & S_IFMT))
        give_way_if_due();
    return with_errno(result);
}

/* A read or a vector of nothing returns at once, where a receive or a send would not. */
static bool may_wait(const struct iovec *vector, int count)
{
    return is_on_fiber() && vector && count > 0 && count <= IOV_MAX &&
           vector_length(vector, (size_t)count) > 0;
}

INTERPOSED ssize_t read(int fd, void *buffer, size_t size)
{
    return is_on_fiber() && size > 0 && size <= SSIZE_MAX
               ? move(fd, false, &(struct iovec){buffer, size}, 1)
               : REAL(read)(fd, buffer, size);
}

INTERPOSED ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room)
{
    if (size > room)
        __chk_fail();
    return read(fd, buffer, size);
}

INTERPOSED ssize_t write(int fd, const void *buffer, size_t size)
{
    /* Even an empty datagram can wait for room. */
    const bool is_ours =
        is_on_fiber() && size <= SSIZE_MAX && (size > 0 || socket_option(fd, SO_TYPE) > 0);
    return is_ours ? move(fd, true, &(struct iovec){(void *)(uintptr_t)buffer, size}, 1)
                   : REAL(write)(fd, buffer, size);
}

INTERPOSED ssize_t readv(int fd, const struct iovec *vector, int count)
{
    return may_wait(vector, count) ? move(fd, false, vector, count)
                                   : REAL(readv)(fd, vector, count);
}

INTERPOSED ssize_t writev(int fd, const struct iovec *vector, int count)
{
    return may_wait(vector, count) ? move(fd, true, vector, count)
                                   : REAL(writev)(fd, vector, count);
}

static ssize_t offload_with_flags(long number, int fd, const struct iovec *vector, int count,
                                  off_t at, int flags)
{
    return with_errno(offload(at == AT_FILE_POSITION ? JOB_THAT_STOPS : JOB_ON_FILE,
                              make_system_call,
                              SYSTEM_CALL(number, fd, vector, count, at, 0, flags)));
}

INTERPOSED ssize_t preadv2(int fd, const struct iovec *vector, int count, off_t at, int flags)
{
    if (!is_on_fiber() || flags & RWF_NOWAIT)
        return REAL(preadv2)(fd, vector, count, at, flags);
    if (flags)
        return offload_with_flags(SYS_preadv2, fd, vector, count, at, flags);
    return at == AT_FILE_POSITION ? readv(fd, vector, count) : preadv(fd, vector, count, at);
}

INTERPOSED ssize_t pwritev2(int fd, const struct iovec *vector, int count, off_t at, int flags)
{
    if (!is_on_fiber() || flags & RWF_NOWAIT)
        return REAL(pwritev2)(fd, vector, count, at, flags);
    if (flags)
        return offload_with_flags(SYS_pwritev2, fd, vector, count, at, flags);
    return at == AT_FILE_POSITION ? writev(fd, vector, count) : pwritev(fd, vector, count, at);
}

ALIAS(preadv64v2, preadv2);
ALIAS(pwritev64v2, pwritev2);
