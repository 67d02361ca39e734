/* Connections on loopback, files in a scratch folder, and fibers that are known to be waiting. */
#ifndef TWILL_TESTS_IO_FIXTURES_H
#define TWILL_TESTS_IO_FIXTURES_H

#include <fcntl.h>
#include <linux/net_tstamp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fiber/fiber.h"
#include "support/dialogue.h"

struct server {
    twill_io *listener;
    char address[TWILL_ADDRESS_SIZE];
};

/* Two ends of a stream. For a pipe, `near` reads and `far` writes. */
struct pair {
    twill_io *near;
    twill_io *far;
};

static inline struct server must_listen(const char *address)
{
    struct server server;
    CHECK_OK(twill_listen(&server.listener, address));
    CHECK_OK(twill_io_local_address(server.listener, server.address, sizeof server.address));
    return server;
}

static inline struct pair pair_through(const struct server *server)
{
    struct pair pair;
    CHECK_OK(twill_connect(&pair.far, server->address, TWILL_FOREVER));
    CHECK_OK(twill_accept(server->listener, &pair.near, TWILL_FOREVER));
    return pair;
}

static inline struct pair tcp_pair(void)
{
    const struct server server = must_listen("127.0.0.1:0");
    const struct pair pair = pair_through(&server);
    CHECK_OK(twill_close(server.listener));
    return pair;
}

/* As a connection is between requests: each end has had to wait, and has been read until empty. */
static inline struct pair used_tcp_pair(void)
{
    const struct pair pair = tcp_pair();
    twill_io *const ends[] = {pair.near, pair.far};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        char text[2];
        CHECK_EQ(twill_read(ends[i], text, sizeof text, twill_after(TWILL_US)), -ETIMEDOUT);
        say(ends[1 - i], "x");
        CHECK_EQ(twill_read(ends[i], text, sizeof text, TWILL_FOREVER), 1);
    }
    return pair;
}

static inline twill_io *must_adopt(int fd)
{
    twill_io *io = NULL;
    CHECK_OK(twill_io_adopt(&io, fd));
    return io;
}

static inline struct pair unix_pair(void)
{
    int fds[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds));
    return (struct pair){must_adopt(fds[0]), must_adopt(fds[1])};
}

static inline struct pair pipe_pair(void)
{
    int fds[2];
    CHECK_OK(pipe2(fds, O_CLOEXEC));
    return (struct pair){must_adopt(fds[0]), must_adopt(fds[1])};
}

static inline void close_pair(struct pair pair)
{
    CHECK_OK(twill_close(pair.near));
    CHECK_OK(twill_close(pair.far));
}

/* Runs body on TCP connections, a Unix one and a pipe. It sets any end that it closes to NULL. */
static inline void for_each_stream(void (*body)(struct pair *))
{
    struct pair (*const makers[])(void) = {tcp_pair, used_tcp_pair, unix_pair, pipe_pair};
    static const char *const names[] = {"tcp", "used tcp", "unix", "pipe"};
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        test_set_detail(names[i]);
        struct pair pair = makers[i]();
        body(&pair);
        close_pair(pair);
    }
}

static inline void close_end(twill_io **end)
{
    CHECK_OK(twill_close(*end));
    *end = NULL;
}

/* A fiber's body. Returns what twill_read does. */
static inline int read_a_byte(void *io)
{
    char byte;
    return (int)twill_read(io, &byte, 1, TWILL_FOREVER);
}

/* Writes until the kernel takes no more, and returns how much that was. */
static inline size_t fill(twill_io *io)
{
    static const char zeros[1 << 16];
    size_t total = 0;
    ssize_t count;
    while ((count = twill_write(io, zeros, sizeof zeros, TWILL_NOWAIT)) > 0)
        total += (size_t)count;
    CHECK_EQ(count, -ETIMEDOUT);
    return total;
}

/* Sends a byte, whose timestamp stays in the error queue: the socket polls as POLLERR for good. */
static inline void queue_a_timestamp(twill_io *io)
{
    const int flags = SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE;
    CHECK_OK(setsockopt(twill_io_fd(io), SOL_SOCKET, SO_TIMESTAMPING, &flags, sizeof flags));
    CHECK_EQ(twill_write(io, "x", 1, TWILL_FOREVER), 1);
    CHECK_EQ(twill_poll(&(struct pollfd){twill_io_fd(io), POLLERR, 0}, 1, TWILL_FOREVER), 1);
}

#define SKIP_WITHOUT_TIMESTAMPS() SKIP_IF(test_under_qemu(), "qemu-user lacks SO_TIMESTAMPING")

/*
 * A ring tries a read on the near end again and again, and then blocks a kernel thread in it. A
 * cancel that comes between two tries misses.
 */
static inline struct pair udp_pair_with_a_timestamp(void)
{
    struct pair pair;
    CHECK_OK(twill_bind(&pair.near, "127.0.0.1:0", NULL));
    CHECK_OK(twill_bind(&pair.far, "127.0.0.1:0", NULL));
    struct sockaddr far;
    socklen_t length = sizeof far;
    CHECK_OK(getsockname(twill_io_fd(pair.far), &far, &length));
    CHECK_OK(connect(twill_io_fd(pair.near), &far, length));
    queue_a_timestamp(pair.near);
    return pair;
}

/* The byte at an offset of a stream in which loss, repetition and disorder all show. */
static inline unsigned char pattern_at(size_t offset)
{
    return (unsigned char)((offset * UINT64_C(0x9e3779b97f4a7c15)) >> 56);
}

static inline unsigned char *new_pattern(size_t size)
{
    unsigned char *const bytes = malloc(size);
    CHECK(bytes);
    for (size_t i = 0; i < size; i++)
        bytes[i] = pattern_at(i);
    return bytes;
}

static inline void check_pattern(const unsigned char *bytes, size_t size, size_t offset)
{
    for (size_t i = 0; i < size; i++)
        CHECK_EQ(bytes[i], pattern_at(offset + i));
}

/* Reads the pattern up to the end of the stream, and returns its length. A fiber's body. */
static inline int read_pattern(void *io)
{
    unsigned char buffer[16384];
    size_t total = 0;
    ssize_t count;
    while ((count = twill_read(io, buffer, sizeof buffer, TWILL_FOREVER)) > 0) {
        check_pattern(buffer, (size_t)count, total);
        total += (size_t)count;
    }
    CHECK_OK(count);
    return (int)total;
}

static inline void await_waiting(twill_fiber *fiber)
{
    YIELD_UNTIL(verdict_is_open(&fiber->verdict));
}

static inline twill_fiber *spawn_until_waiting(twill_fn fn, void *arg)
{
    twill_fiber *const fiber = must_spawn(fn, arg);
    await_waiting(fiber);
    return fiber;
}

struct scratch {
    char folder[32];
    char path[48]; /* a name in it, with nothing there yet */
};

static inline struct scratch new_scratch(void)
{
    struct scratch scratch = {.folder = "/tmp/twill-io-XXXXXX"};
    CHECK(mkdtemp(scratch.folder));
    snprintf(scratch.path, sizeof scratch.path, "%s/item", scratch.folder);
    return scratch;
}

static inline void delete_scratch(const struct scratch *scratch)
{
    (void)unlink(scratch->path);
    CHECK_OK(rmdir(scratch->folder));
}

/* A file with no name that holds the pattern, with its position at the start. */
static inline twill_io *pattern_file(size_t size)
{
    const struct scratch scratch = new_scratch();
    twill_io *file = NULL;
    CHECK_OK(twill_open(&file, scratch.path, O_RDWR | O_CREAT, 0600, TWILL_FOREVER));
    delete_scratch(&scratch);
    unsigned char *const bytes = new_pattern(size);
    CHECK_EQ(twill_pwrite(file, bytes, size, 0, TWILL_FOREVER), size);
    free(bytes);
    return file;
}

static inline bool has_ipv6(void)
{
    twill_io *io = NULL;
    return twill_listen(&io, "[::1]:0") == 0 && twill_close(io) == 0;
}

#endif
