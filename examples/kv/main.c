/*
 * A key-value server that speaks the Redis protocol.
 *
 *     kv 127.0.0.1:6379 &
 *     redis-cli set greeting hello
 */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include <twill.h>

#include "server.h"

static const char usage[] =
    "usage: kv ADDRESS\n"
    "Serves GET, SET, INCR, DEL, PING and ECHO on ADDRESS, such as 127.0.0.1:6379, until SIGTERM\n"
    "or SIGINT. The store holds 256 MiB. A request has at most 128 words of 1 MiB and 4 MiB in\n"
    "all, or 16 KiB if inline. A client has 30 s to finish a request or to read a reply.\n";

static sigset_t stop_signals;

static int run(void *address)
{
    struct kv_config config = {.capacity = (size_t)256 << 20, .patience = 30 * TWILL_SEC};
    int result = twill_listen(&config.listener, address);
    if (result < 0)
        return result;
    char bound[TWILL_ADDRESS_SIZE];
    twill_case stops[] = {{.op = TWILL_FIBER_ENDS}, {.signals = &stop_signals, .op = TWILL_SIGNAL}};
    result = twill_io_local_address(config.listener, bound, sizeof bound);
    if (result == 0)
        result = twill_spawn(&stops[0].fiber, kv_serve, &config);
    if (result == 0) {
        printf("listening on %s\n", bound);
        fflush(stdout);
        if ((result = twill_select(stops, 2, TWILL_FOREVER)) >= 0)
            result = stops[result].result;
        twill_cancel(stops[0].fiber);
        (void)twill_join(stops[0].fiber, NULL, TWILL_FOREVER);
    }
    (void)twill_close(config.listener);
    return result;
}

int main(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] == '-') {
        fputs(usage, stderr);
        return 2;
    }
    /* Each client takes a descriptor, and the soft limit is often 1024. */
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    const int result = twill_run(run, argv[1], NULL);
    if (result < 0)
        fprintf(stderr, "kv: %s: %s\n", argv[1], twill_strerror(result));
    return result < 0;
}
