#include "http.h"

#include "harness.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

static atomic_size_t requests_served;

void http_count(size_t requests)
{
    atomic_fetch_add_explicit(&requests_served, requests, memory_order_relaxed);
}

size_t http_scan(struct http_scanner *scanner, const char *bytes, size_t size)
{
    size_t requests = 0;
    unsigned line_ends = scanner->line_ends;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n' && ++line_ends == 2) {
            requests++;
            line_ends = 0;
        } else if (bytes[i] != '\n' && bytes[i] != '\r') {
            line_ends = 0;
        }
    }
    scanner->line_ends = line_ends;
    http_count(requests);
    return requests;
}

static void tell_driver(const char *name, size_t value)
{
    printf("%s %zu\n", name, value);
    bench_check(fflush(stdout) == 0, "the driver is listening");
}

static void *answer_driver(void *unused)
{
    (void)unused;
    for (int byte = getchar(); byte != EOF; byte = getchar()) {
        if (byte == '\n')
            tell_driver("requests", atomic_load_explicit(&requests_served, memory_order_relaxed));
    }
    _Exit(0);
}

void http_announce(int listener)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    bench_check(getsockname(listener, (struct sockaddr *)&address, &size) == 0, "getsockname");
    http_announce_port(ntohs(address.sin_port));
}

void http_announce_port(size_t port)
{
    tell_driver("port", port);
    pthread_t thread;
    bench_check(!pthread_create(&thread, NULL, answer_driver, NULL), "a thread starts");
    pthread_detach(thread);
}
