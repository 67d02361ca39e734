/* System calls, each with an error that it really gives. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netdb.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "inject.h"

/* clang-format off */
WRAP_PLAIN(int, accept4, (int fd, void *to, socklen_t *n, int flags), (fd, to, n, flags), -1, EMFILE, true)
WRAP_PLAIN(int, bind, (int fd, const void *to, socklen_t n), (fd, to, n), -1, ENOMEM, false)
WRAP_PLAIN(int, connect, (int fd, const void *to, socklen_t n), (fd, to, n), -1, EADDRNOTAVAIL, false)
WRAP_PLAIN(FILE *, fopen, (const char *path, const char *mode), (path, mode), NULL, EMFILE, false)
WRAP_PLAIN(int, fstat, (int fd, struct stat *out), (fd, out), -1, ENOMEM, true)
WRAP_PLAIN(int, fsync, (int fd), (fd), -1, EIO, true)
WRAP_PLAIN(int, getpeername, (int fd, void *out, socklen_t *n), (fd, out, n), -1, ENOBUFS, false)
WRAP_PLAIN(int, getsockname, (int fd, void *out, socklen_t *n), (fd, out, n), -1, ENOBUFS, false)
WRAP_PLAIN(int, getsockopt, (int fd, int level, int name, void *out, socklen_t *n), (fd, level, name, out, n), -1, EACCES, false)
WRAP_PLAIN(int, listen, (int fd, int backlog), (fd, backlog), -1, EADDRINUSE, false)
WRAP_PLAIN(int, pipe2, (int *ends, int flags), (ends, flags), -1, EMFILE, false)
WRAP_PLAIN(int, poll, (struct pollfd *fds, nfds_t n, int ms), (fds, n, ms), -1, ENOMEM, true)
WRAP_PLAIN(int, sched_getaffinity, (pid_t id, size_t n, cpu_set_t *set), (id, n, set), -1, EINVAL, false)
WRAP_PLAIN(int, sched_setaffinity, (pid_t id, size_t n, const cpu_set_t *set), (id, n, set), -1, EPERM, false)
WRAP_PLAIN(int, setsockopt, (int fd, int level, int name, const void *value, socklen_t n), (fd, level, name, value, n), -1, ENOBUFS, false)
WRAP_PLAIN(int, shutdown, (int fd, int how), (fd, how), -1, ENOBUFS, false)
WRAP_PLAIN(int, sigaltstack, (const stack_t *given, stack_t *out), (given, out), -1, ENOMEM, false)
WRAP_PLAIN(int, signalfd, (int fd, const sigset_t *set, int flags), (fd, set, flags), -1, EMFILE, false)
WRAP_PLAIN(int, socket, (int family, int type, int protocol), (family, type, protocol), -1, EMFILE, false)
WRAP_PLAIN(pid_t, waitpid, (pid_t id, int *status, int flags), (id, status, flags), -1, 0, true)
/* clang-format on */

/* Where this exists, the library takes it that its calls are watched, and makes none directly. */
WRAP(void, __interceptor_recv, (void))
{
}

/* A transfer's size becomes 1. */
#define WRAP_COUNTED(type, name, parameters, arguments, error)                                 \
    WRAP(type, name, parameters)                                                               \
    {                                                                                          \
        const enum fault_kind kind = inject_consult(CALL(#name, error, true, true));           \
        if (kind == FAULT_SHORT_COUNT)                                                         \
            n = n > 0;                                                                         \
        return kind == FAULT_NONE || kind == FAULT_SHORT_COUNT ? __real_##name arguments : -1; \
    }

/* A vector is cut to its first byte. */
#define WRAP_VECTORED(type, name, parameters, arguments, error)                                \
    WRAP(type, name, parameters)                                                               \
    {                                                                                          \
        struct iovec first;                                                                    \
        const enum fault_kind kind = inject_consult(CALL(#name, error, true, true));           \
        if (kind == FAULT_SHORT_COUNT) {                                                       \
            first = first_byte(v, (size_t)n);                                                  \
            v = &first;                                                                        \
            n = 1;                                                                             \
        }                                                                                      \
        return kind == FAULT_NONE || kind == FAULT_SHORT_COUNT ? __real_##name arguments : -1; \
    }

static struct iovec first_byte(const struct iovec *vector, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (vector[i].iov_len > 0)
            return (struct iovec){vector[i].iov_base, 1};
    }
    return (struct iovec){NULL, 0};
}

/* clang-format off */
WRAP_COUNTED(ssize_t, recv, (int fd, void *to, size_t n, int flags), (fd, to, n, flags), ENOMEM)
WRAP_COUNTED(ssize_t, send, (int fd, const void *from, size_t n, int flags), (fd, from, n, flags), ENOBUFS)
WRAP_COUNTED(ssize_t, sendfile, (int to, int from, off_t *at, size_t n), (to, from, at, n), EIO)
WRAP_COUNTED(ssize_t, splice, (int from, off_t *at, int to, off_t *to_at, size_t n, unsigned flags), (from, at, to, to_at, n, flags), ENOMEM)
WRAP_VECTORED(ssize_t, readv, (int fd, const struct iovec *v, int n), (fd, v, n), EIO)
WRAP_VECTORED(ssize_t, writev, (int fd, const struct iovec *v, int n), (fd, v, n), ENOSPC)
WRAP_VECTORED(ssize_t, preadv, (int fd, const struct iovec *v, int n, off_t at), (fd, v, n, at), EIO)
WRAP_VECTORED(ssize_t, pwritev, (int fd, const struct iovec *v, int n, off_t at), (fd, v, n, at), ENOSPC)
WRAP_VECTORED(ssize_t, preadv2, (int fd, const struct iovec *v, int n, off_t at, int flags), (fd, v, n, at, flags), EIO)
WRAP_VECTORED(ssize_t, pwritev2, (int fd, const struct iovec *v, int n, off_t at, int flags), (fd, v, n, at, flags), ENOSPC)
/* clang-format on */

/* A datagram goes whole or not at all, so only a message on a stream is cut. */
static bool is_cut(enum fault_kind kind, int fd)
{
    int type = 0;
    return kind == FAULT_SHORT_COUNT &&
           __real_getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
           type == SOCK_STREAM;
}

WRAP(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags))
{
    const enum fault_kind kind = inject_consult(CALL("sendmsg", ENOBUFS, true, true));
    struct iovec first = first_byte(message->msg_iov, message->msg_iovlen);
    const struct msghdr cut = {.msg_iov = &first, .msg_iovlen = 1};
    if (kind == FAULT_ERROR || kind == FAULT_INTERRUPT)
        return -1;
    return __real_sendmsg(fd, is_cut(kind, fd) ? &cut : message, flags);
}

WRAP(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags))
{
    const enum fault_kind kind = inject_consult(CALL("recvmsg", ENOMEM, true, true));
    struct iovec first = first_byte(message->msg_iov, message->msg_iovlen);
    struct msghdr cut = {.msg_iov = &first, .msg_iovlen = 1};
    if (kind == FAULT_ERROR || kind == FAULT_INTERRUPT)
        return -1;
    return __real_recvmsg(fd, is_cut(kind, fd) ? &cut : message, flags);
}

/* Linux releases the descriptor whatever close returns. */
WRAP(int, close, (int fd))
{
    const int result = __real_close(fd);
    return inject_fails(CALL("close", EIO, true, false)) ? -1 : result;
}

/* Every name is the loopback address, so no query leaves the process. */
WRAP(int, getaddrinfo,
     (const char *name, const char *port, const struct addrinfo *hints, struct addrinfo **out))
{
    const struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = hints->ai_socktype};
    (void)name;
    if (inject_fails(CALL("getaddrinfo", ENOMEM, false, false)))
        return EAI_MEMORY;
    return __real_getaddrinfo("127.0.0.1", port, &numeric, out);
}

/* Like the C library, these read as many words as the call can have, whatever was passed. */
#define READS_ANY_WORDS __attribute__((no_sanitize("address")))
#define TAKE_WORDS(words, last)                                     \
    va_list arguments;                                              \
    va_start(arguments, last);                                      \
    for (size_t i = 0; i < sizeof(words) / sizeof((words)[0]); i++) \
        (words)[i] = va_arg(arguments, long);                       \
    va_end(arguments)

WRAP(int, open, (const char *path, int flags, ...))
{
    long mode[1];
    TAKE_WORDS(mode, flags);
    return inject_fails(CALL("open", EMFILE, true, false)) ? -1 : __real_open(path, flags, mode[0]);
}

WRAP(int, fcntl, (int fd, int command, ...))
{
    long word[1];
    TAKE_WORDS(word, command);
    return inject_fails(CALL("fcntl", EPERM, true, false)) ? -1
                                                           : __real_fcntl(fd, command, word[0]);
}

WRAP(int, prctl, (int option, ...))
{
    long words[4];
    TAKE_WORDS(words, option);
    if (inject_fails(CALL("prctl", EPERM, false, false)))
        return -1;
    return __real_prctl(option, words[0], words[1], words[2], words[3]);
}

static const struct call *raw_call(long number, const long *words)
{
    enum { EPOLL_PWAIT2 = 441 };
    switch (number) {
    case SYS_futex:
        return (words[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET ? CALL("futex", 0, true, false)
                                                                : NULL;
    case SYS_epoll_create1:
        return CALL("epoll_create1", EMFILE, false, false);
    case SYS_eventfd2:
        return CALL("eventfd2", EMFILE, false, false);
    case SYS_epoll_ctl:
        return (int)words[1] == EPOLL_CTL_ADD ? CALL("epoll_ctl", ENOSPC, false, false) : NULL;
    case SYS_epoll_pwait:
        return CALL("epoll_pwait", 0, true, false);
    case EPOLL_PWAIT2:
        return CALL("epoll_pwait2", ENOSYS, true, false);
    case SYS_pidfd_open:
        return CALL("pidfd_open", EMFILE, false, false);
    case SYS_read:
        return CALL("read", 0, true, false);
    case SYS_write:
        return CALL("write", 0, true, false);
    default:
        return NULL;
    }
}

READS_ANY_WORDS long __wrap_syscall(long number, ...);

WRAP(long, syscall, (long number, ...))
{
    long words[6];
    TAKE_WORDS(words, number);
    const struct call *call = raw_call(number, words);
    if (call && inject_fails(call))
        return -1;
    return __real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
