/* Descriptors for the tests of libtwill-libc. Any failure fails the test. */
#ifndef TWILL_TESTS_LIBC_ENDS_H
#define TWILL_TESTS_LIBC_ENDS_H

#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "support/test.h"

struct address {
    struct sockaddr_storage storage;
    socklen_t length;
};

static inline int must_have(int fd)
{
    CHECK_GE(fd, 0);
    return fd;
}

static inline void close_if_open(int *fd)
{
    if (*fd >= 0)
        CHECK_OK(close(*fd));
    *fd = -1;
}

static inline void set_option(int fd, int level, int name, int value)
{
    CHECK_OK(setsockopt(fd, level, name, &value, sizeof value));
}

static inline void set_timeouts(int fd, struct timeval timeout)
{
    CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
    CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout));
}

static inline void set_blocking(int fd, bool blocks)
{
    const int flags = fcntl(fd, F_GETFL);
    CHECK_OK(fcntl(fd, F_SETFL, blocks ? flags & ~O_NONBLOCK : flags | O_NONBLOCK));
}

static inline struct address address_of(int fd)
{
    struct address address = {.length = sizeof address.storage};
    CHECK_OK(getsockname(fd, (struct sockaddr *)&address.storage, &address.length));
    return address;
}

static inline int connect_to(int fd, const struct address *address)
{
    return connect(fd, (const struct sockaddr *)&address->storage, address->length);
}

/* The kernel chooses its address: a port on loopback, or an abstract name. */
static inline int bound_socket(int family, int type)
{
    const struct sockaddr_in address = {(sa_family_t)family, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = must_have(socket(family, type | SOCK_CLOEXEC, 0));
    CHECK_OK(bind(fd, (const struct sockaddr *)&address,
                  family == AF_INET ? sizeof address : sizeof(sa_family_t)));
    return fd;
}

/* A backlog of 0 has room for one connection. */
static inline int listening_socket(int family, int type, int backlog)
{
    const int fd = bound_socket(family, type);
    CHECK_OK(listen(fd, backlog));
    return fd;
}

static inline int client_of(int listener, int type)
{
    const struct address address = address_of(listener);
    const int fd = must_have(socket(address.storage.ss_family, type | SOCK_CLOEXEC, 0));
    CHECK_OK(connect_to(fd, &address));
    return fd;
}

/* As pipe(2) gives them. */
static inline void open_fifo(int ends[2])
{
    char folder[] = "/tmp/twill-fifo-XXXXXX";
    char path[sizeof folder + 8];
    CHECK(mkdtemp(folder));
    (void)snprintf(path, sizeof path, "%s/fifo", folder);
    CHECK_OK(mkfifo(path, 0600));
    ends[0] = must_have(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    ends[1] = must_have(open(path, O_WRONLY | O_CLOEXEC));
    set_blocking(ends[0], true);
    CHECK_OK(unlink(path));
    CHECK_OK(rmdir(folder));
}

/* The master first. It is in raw mode. */
static inline void open_terminal(int ends[2])
{
    char path[64];
    struct termios modes;
    ends[0] = must_have(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    CHECK_OK(unlockpt(ends[0]));
    CHECK_OK(ptsname_r(ends[0], path, sizeof path));
    ends[1] = must_have(open(path, O_RDWR | O_NOCTTY | O_CLOEXEC));
    CHECK_OK(tcgetattr(ends[1], &modes));
    cfmakeraw(&modes);
    CHECK_OK(tcsetattr(ends[1], TCSANOW, &modes));
}

/* Two opens of one file that has no name. */
static inline void open_file(int ends[2], int flags)
{
    char path[] = "/tmp/twill-file-XXXXXX";
    ends[0] = must_have(mkostemp(path, O_CLOEXEC | flags));
    ends[1] = must_have(open(path, O_RDWR | O_CLOEXEC));
    CHECK_OK(unlink(path));
}

/* Writes until a pipe or a Unix socket takes no more, and returns how much that was. */
static inline size_t fill(int fd)
{
    static const char zeros[4096];
    const int flags = fcntl(fd, F_GETFL);
    size_t total = 0;
    set_blocking(fd, false);
    for (ssize_t count; (count = write(fd, zeros, sizeof zeros)) > 0;)
        total += (size_t)count;
    CHECK_OK(fcntl(fd, F_SETFL, flags));
    return total;
}

#endif
