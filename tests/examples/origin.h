/*
 * A web server on loopback, whose paths say when to answer:
 *
 *     /bytes/N   at once, with N bytes
 *     /after/N   once N requests in all have come
 *     /slow/N    with N bytes, one every 20 ms
 *     /end/N     with N bytes, once the client has finished sending
 *     /endless   with bytes as fast as they are taken, until the client hangs up
 *     /never     not at all; it counts the client's hanging up
 */
#ifndef TWILL_TESTS_EXAMPLES_ORIGIN_H
#define TWILL_TESTS_EXAMPLES_ORIGIN_H

#include <stdlib.h>

#include "support/program.h"

static struct origin {
    char address[TWILL_ADDRESS_SIZE];
    twill_io *listener;
    twill_fiber *acceptor;
    atomic_int requests;
    atomic_int hang_ups;
} origin;

static inline void origin_answer(twill_io *io, const char *path)
{
    const long n = strtol(strrchr(path, '/') + 1, NULL, 10);
    atomic_fetch_add(&origin.requests, 1);
    if (strstr(path, "/never")) {
        CHECK_LE(hear_end(io), 0);
        atomic_fetch_add(&origin.hang_ups, 1);
        return;
    }
    if (strstr(path, "/after/"))
        POLL_UNTIL(atomic_load(&origin.requests) >= n);
    if (strstr(path, "/end/"))
        CHECK_OK(hear_end(io));
    say(io, "HTTP/1.0 200 OK\r\n\r\n");
    if (strstr(path, "/endless")) {
        static const char zeros[65536];
        while (twill_write(io, zeros, sizeof zeros, TWILL_FOREVER) > 0)
            continue;
        return;
    }
    if (!strstr(path, "/slow/")) {
        say_sequence(io, (size_t)n);
        return;
    }
    for (long i = 0; i < n; i++) {
        CHECK_OK(twill_sleep(20 * TWILL_MS));
        say(io, ".");
    }
}

static inline int origin_serve(void *io)
{
    twill_stream *stream = NULL;
    CHECK_OK(twill_stream_new(&stream, io));
    const char *head = NULL;
    char path[64];
    if (twill_stream_read_until(stream, &head, "\r\n\r\n", 4, 4096, TWILL_FOREVER) > 4) {
        const char *const start = head + strlen("GET ");
        snprintf(path, sizeof path, "%.*s", (int)strcspn(start, " "), start);
        origin_answer(io, path);
    }
    twill_stream_free(stream);
    return twill_close(io);
}

static inline int origin_accept(void *unused)
{
    (void)unused;
    twill_scope *clients = NULL;
    CHECK_OK(twill_scope_open(&clients, NULL));
    for (twill_io *io = NULL; twill_accept(origin.listener, &io, TWILL_FOREVER) == 0;)
        CHECK_OK(twill_scope_spawn(clients, origin_serve, io, TWILL_FOREVER));
    return twill_scope_close(clients);
}

static inline void origin_start(void)
{
    origin = (struct origin){.listener = NULL};
    origin.listener = listen_on_loopback(origin.address);
    origin.acceptor = must_spawn(origin_accept, NULL);
}

static inline void origin_stop(void)
{
    twill_io_abort(origin.listener);
    CHECK_OK(must_join(origin.acceptor));
    CHECK_OK(twill_close(origin.listener));
}

#endif
