/* Talking to a peer over a twill_io, with calls that fail the test instead of returning an error.
 */
#ifndef TWILL_TESTS_DIALOGUE_H
#define TWILL_TESTS_DIALOGUE_H

#include <string.h>

#include "fibers.h"

static inline void make_linked_handles(twill_io **a, twill_io **b)
{
    int fds[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds));
    CHECK_OK(twill_io_adopt(a, fds[0]));
    CHECK_OK(twill_io_adopt(b, fds[1]));
}

/* Listens on a free port of 127.0.0.1. */
static inline twill_io *listen_on_loopback(char address[TWILL_ADDRESS_SIZE])
{
    twill_io *listener = NULL;
    CHECK_OK(twill_listen(&listener, "127.0.0.1:0"));
    CHECK_OK(twill_io_local_address(listener, address, TWILL_ADDRESS_SIZE));
    return listener;
}

static inline const char *port_in(const char *address)
{
    return strrchr(address, ':') + 1;
}

static inline twill_io *dial(const char *address)
{
    twill_io *io = NULL;
    CHECK_OK(twill_connect(&io, address, TWILL_FOREVER));
    return io;
}

static inline void say(twill_io *io, const char *text)
{
    CHECK_EQ(twill_write(io, text, strlen(text), TWILL_FOREVER), strlen(text));
}

static inline void hear_bytes(twill_io *io, void *bytes, size_t n)
{
    for (size_t have = 0; have < n;) {
        const ssize_t got = twill_read(io, (char *)bytes + have, n - have, TWILL_FOREVER);
        CHECK_GE(got, 1);
        have += (size_t)got;
    }
}

static inline void hear(twill_io *io, const char *expected)
{
    char text[1024] = "";
    CHECK(strlen(expected) < sizeof text);
    hear_bytes(io, text, strlen(expected));
    CHECK_TEXT(text, expected);
}

/* Returns what reading one byte gives: 0 at the end, or an error. */
static inline int hear_end(twill_io *io)
{
    char byte = 0;
    return (int)twill_read(io, &byte, 1, TWILL_FOREVER);
}

/* Bulk data in which a lost, repeated or misplaced byte shows. */
static inline void fill_with_sequence(char *bytes, size_t n, size_t offset)
{
    for (size_t i = 0; i < n; i++)
        bytes[i] = (char)((offset + i) % 251);
}

/* Reads that data to the end, and returns how much there was. It can be a fiber's body. */
static inline int hear_sequence(void *io)
{
    char bytes[8192];
    char expected[sizeof bytes];
    size_t total = 0;
    for (ssize_t got = 0; (got = twill_read(io, bytes, sizeof bytes, TWILL_FOREVER)) != 0;) {
        CHECK_GE(got, 1);
        fill_with_sequence(expected, (size_t)got, total);
        CHECK_OK(memcmp(bytes, expected, (size_t)got));
        total += (size_t)got;
    }
    return (int)total;
}

static inline void say_sequence(twill_io *io, size_t total)
{
    char bytes[20000];
    for (size_t sent = 0; sent < total; sent += sizeof bytes) {
        const size_t n = total - sent < sizeof bytes ? total - sent : sizeof bytes;
        fill_with_sequence(bytes, n, sent);
        CHECK_EQ(twill_write(io, bytes, n, TWILL_FOREVER), n);
    }
}

/* Waits for a condition that nothing announces, such as one in another process. */
#define POLL_UNTIL(condition) \
    while (!(condition))      \
    (void)twill_sleep(2 * TWILL_MS)

#endif
