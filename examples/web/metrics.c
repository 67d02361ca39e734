/* Counts requests, and shows the counts: to Prometheus, and as a stream of events. */
#include "routes.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { STATUS_LIMIT = 600, STATS_SIZE = 12 << 10 };

/* Relaxed throughout, since they order nothing else. */
static _Atomic uint64_t requests_by_status[STATUS_LIMIT];

void count_request(twill_http_request *request, const twill_http_outcome *outcome, void *unused)
{
    (void)request, (void)unused;
    atomic_fetch_add_explicit(&requests_by_status[outcome->status], 1, memory_order_relaxed);
}

static uint64_t requests_with(int status)
{
    return atomic_load_explicit(&requests_by_status[status], memory_order_relaxed);
}

static int write_request_counts(twill_http_request *request)
{
    static const char heading[] = "# HELP web_requests_total Requests that have been answered.\n"
                                  "# TYPE web_requests_total counter\n";
    int result = twill_http_write(request, heading, strlen(heading));
    for (int status = 0; result == 0 && status < STATUS_LIMIT; status++) {
        const uint64_t count = requests_with(status);
        if (count == 0)
            continue;
        char line[64];
        snprintf(line, sizeof line, "web_requests_total{status=\"%d\"} %" PRIu64 "\n", status,
                 count);
        result = twill_http_write(request, line, strlen(line));
    }
    return result;
}

int show_metrics(twill_http_request *request, void *unused)
{
    (void)unused;
    twill_stats stats = {.size = sizeof stats};
    int result = twill_runtime_stats(twill_runtime_self(), &stats);
    if (result < 0)
        return result;
    char text[STATS_SIZE];
    const ssize_t size = twill_stats_format(&stats, NULL, text, sizeof text);
    if (size < 0 || size >= STATS_SIZE)
        return size < 0 ? (int)size : -ENOBUFS;
    result = twill_http_begin(request, 200, "text/plain; version=0.0.4; charset=utf-8",
                              TWILL_HTTP_UNKNOWN_LENGTH);
    if (result == 0)
        result = twill_http_write(request, text, (size_t)size);
    return result < 0 ? result : write_request_counts(request);
}

/* Runs until the client leaves or the server stops, either of which cancels it. */
int send_events(twill_http_request *request, void *unused)
{
    (void)unused;
    int result = twill_http_begin_events(request);
    while (result == 0) {
        uint64_t total = 0;
        for (int status = 0; status < STATUS_LIMIT; status++)
            total += requests_with(status);
        char data[64];
        snprintf(data, sizeof data, "{\"requests\": %" PRIu64 "}", total);
        if ((result = twill_http_send_event(request, data, NULL)) == 0)
            result = twill_sleep(TWILL_SEC);
    }
    return result;
}
