/* What the C servers share: the reply, the request scanner, and the line to the driver. */
#ifndef BENCH_HTTP_H
#define BENCH_HTTP_H

#include <stddef.h>

#define HTTP_BODY "Hello, world!"
#define HTTP_REPLY \
    "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\n" HTTP_BODY

enum { HTTP_REPLY_SIZE = sizeof HTTP_REPLY - 1, HTTP_READ_SIZE = 1024, HTTP_BACKLOG = 4096 };

/* One for each connection, since the blank line that ends a request may span two reads. */
struct http_scanner {
    unsigned line_ends;
};

void http_count(size_t requests);

/* Returns how many requests end in these bytes, and counts them as served. */
size_t http_scan(struct http_scanner *scanner, const char *bytes, size_t size);

/*
 * Prints the port of `listener`. From then on a thread answers each line of standard input with
 * the number of requests served, and ends the program when the input ends.
 */
void http_announce(int listener);

/* The same for a client, with the port that it uses. */
void http_announce_port(size_t port);

#endif
