/* A server on loopback, a scratch folder for its files, and a client that sends what it is given.
 */
#ifndef TWILL_TESTS_HTTP_SITE_H
#define TWILL_TESTS_HTTP_SITE_H

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <twill/http.h>

#include "support/dialogue.h"

enum { SITE_REPLY_SIZE = 1 << 20 };

static struct {
    twill_http_server *server;
    twill_io *listener;
    twill_fiber *fiber;
    char address[TWILL_ADDRESS_SIZE];
} site;

/* The last response. */
static struct {
    char head[SITE_REPLY_SIZE];
    const char *body;
    size_t size;
} reply;

static inline int site_serve(void *unused)
{
    (void)unused;
    return twill_http_serve(site.server, site.listener, NULL);
}

static inline void site_start(void (*add_routes)(twill_http_server *))
{
    CHECK_OK(twill_http_server_new(&site.server, NULL));
    add_routes(site.server);
    site.listener = listen_on_loopback(site.address);
    site.fiber = must_spawn(site_serve, NULL);
}

static inline void site_stop(void)
{
    twill_http_stop(site.server, TWILL_FOREVER);
    CHECK_OK(must_join(site.fiber));
    twill_http_server_free(site.server);
}

/* It speaks HTTP/1.0, so that no body comes in chunks. `headers` has no line end after the last. */
static inline twill_io *site_ask(const char *method_and_target, const char *headers)
{
    static char text[16384];
    twill_io *const io = dial(site.address);
    (void)snprintf(text, sizeof text, "%s HTTP/1.0\r\n%s%s\r\n", method_and_target, headers,
                   *headers ? "\r\n" : "");
    say(io, text);
    return io;
}

/* Reads a head and no more, and returns its status. */
static inline int site_hear_head(twill_io *io)
{
    size_t size = 0;
    while (size < 4 || memcmp(reply.head + size - 4, "\r\n\r\n", 4) != 0)
        hear_bytes(io, reply.head + size++, 1);
    reply.head[size] = '\0';
    reply.body = reply.head + size + 1;
    return (int)strtol(reply.head + strlen("HTTP/1.1 "), NULL, 10);
}

static inline int site_fetch(const char *method_and_target, const char *headers)
{
    twill_io *const io = site_ask(method_and_target, headers);
    const int status = site_hear_head(io);
    char *const body = strchr(reply.head, '\0') + 1;
    const size_t room = (size_t)(reply.head + SITE_REPLY_SIZE - 1 - body);
    ssize_t count;
    reply.size = 0;
    while ((count = twill_read(io, body + reply.size, room - reply.size, TWILL_FOREVER)) > 0)
        reply.size += (size_t)count;
    CHECK_OK(count);
    body[reply.size] = '\0';
    CHECK_OK(twill_close(io));
    return status;
}

/* The value of a header of the last response, or "". It lasts until the next call. */
static inline const char *reply_header(const char *name)
{
    static char value[256];
    (void)snprintf(value, sizeof value, "\r\n%s: ", name);
    const char *const line = strcasestr(reply.head, value);
    const char *const start = line ? line + strlen(value) : "";
    (void)snprintf(value, sizeof value, "%.*s", (int)strcspn(start, "\r"), start);
    return value;
}

/* Fetches with headers in which each @ stands for `value`. */
static inline int site_fetch_with(const char *method_and_target, const char *headers,
                                  const char *value)
{
    char text[1024] = "";
    char *end = text;
    for (const char *at = headers; *at; at++)
        end = *at == '@' ? stpcpy(end, value) : mempcpy(end, at, 1);
    test_set_detail(headers);
    return site_fetch(method_and_target, text);
}

static inline void put_file(const char *path, const void *bytes, size_t size)
{
    FILE *const file = fopen(path, "we");
    CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static inline int site_remove(const char *path, const struct stat *status, int type, struct FTW *at)
{
    (void)status, (void)type, (void)at;
    return remove(path);
}

/* Runs the tests in a scratch folder, which `fill` fills. */
static inline int site_run(const char *group, const struct test *tests, size_t n,
                           void (*fill)(void))
{
    char folder[] = "/tmp/twill-site-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    fill();
    const int status = test_run_all(group, tests, n);
    CHECK_OK(nftw(folder, site_remove, 8, FTW_DEPTH | FTW_PHYS));
    return status;
}

#endif
