/* What _FORTIFY_SOURCE turns calls into. Only it declares them. `room` is the buffer's size. */
#ifndef TWILL_TESTS_LIBC_FORTIFIED_H
#define TWILL_TESTS_LIBC_FORTIFIED_H

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-*) */
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
ssize_t __pread_chk(int fd, void *buffer, size_t size, off_t at, size_t room);
ssize_t __pread64_chk(int fd, void *buffer, size_t size, off64_t at, size_t room);
ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
                       __SOCKADDR_ARG from, socklen_t *from_length);
int __poll_chk(struct pollfd *fds, nfds_t n, int ms, size_t room);
int __ppoll_chk(struct pollfd *fds, nfds_t n, const struct timespec *timeout, const sigset_t *mask,
                size_t room);
/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-*) */

#endif
