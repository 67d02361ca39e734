/* client_bench: times requests to any contender's echo, from outside its process. */
#include "harness.h"
#include "probe.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int connect_to_loopback(uint16_t port)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr = {htonl(INADDR_LOOPBACK)},
    };
    const int on = 1;
    const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0 || setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        connect(server, (const struct sockaddr *)&address, sizeof address) != 0)
        bench_exit(1, "connecting", errno);
    return server;
}

static int64_t time_request(int server, uint8_t filler)
{
    uint8_t request[PROBE_MESSAGE_BYTES];
    uint8_t reply[PROBE_MESSAGE_BYTES];
    memset(request, filler, sizeof request);
    const int64_t start = bench_now();
    bench_check(send(server, request, sizeof request, MSG_NOSIGNAL) == PROBE_MESSAGE_BYTES,
                "the request is sent");
    bench_check(recv(server, reply, sizeof reply, MSG_WAITALL) == PROBE_MESSAGE_BYTES,
                "the request is answered");
    const int64_t elapsed = bench_now() - start;
    bench_check(memcmp(request, reply, sizeof reply) == 0, "the reply repeats the request");
    return elapsed;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        bench_exit(BENCH_EXIT_USAGE, "the argument is PORT", 0);
    const size_t port = bench_parse_count(argv[1], UINT16_MAX, "PORT must be 1 to 65535");
    const int64_t duration = bench_sample_duration();
    struct probe_log log = probe_log_new(duration);
    const int server = connect_to_loopback((uint16_t)port);

    uint8_t greeting = 0;
    bench_check(recv(server, &greeting, sizeof greeting, 0) == 1, "the load starts");
    const int64_t end = bench_now() + PROBE_MARGIN_NS + duration;
    bench_sleep(PROBE_MARGIN_NS);
    do {
        probe_log_add(&log, time_request(server, (uint8_t)log.count));
        bench_sleep(PROBE_GAP_NS);
    } while (bench_now() < end);

    probe_log_finish(&log);
    return close(server) == 0 ? 0 : 1;
}
