/*
 * A TCP proxy with half-close, an idle timeout, a connection cap and a graceful stop.
 *
 *     proxy 127.0.0.1:8080 127.0.0.1:80
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <twill.h>

#include "relay.h"

static const char usage[] =
    "usage: proxy [-c CONNECTIONS] [-i IDLE_MS] [-g GRACE_MS] ADDRESS TARGET\n"
    "  -c  relay this many connections at once; later ones wait their turn (default 128)\n"
    "  -i  reset a connection when no byte has moved for this long (default 60000)\n"
    "  -g  after SIGTERM or SIGINT, give open connections this long to finish (default 10000)\n";

static struct {
    const char *address;
    const char *target;
    int64_t connections;
    int64_t idle_ms;
    int64_t grace_ms;
} settings = {.connections = 128, .idle_ms = 60000, .grace_ms = 10000};

static sigset_t stop_signals;
static twill_sem vacancies;

struct proxy {
    twill_io *listener;
    twill_scope *connections;
};

/* A reset keeps the peer from taking a broken transfer for a whole one. */
static void hang_up(twill_io *io, bool broken)
{
    const struct linger reset = {.l_onoff = 1, .l_linger = 0};
    if (io && broken)
        (void)setsockopt(twill_io_fd(io), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    (void)twill_close(io);
}

static int serve(void *client)
{
    const int64_t idle = settings.idle_ms * TWILL_MS;
    twill_io *server = NULL;
    int result = twill_connect(&server, settings.target, twill_after(idle));
    if (result == 0)
        result = relay(client, server, idle);
    if (result < 0)
        fprintf(stderr, "proxy: %s: %s\n", settings.target, twill_strerror(result));
    hang_up(server, result < 0);
    hang_up(client, result < 0);
    twill_sem_release(&vacancies, 1);
    return 0; /* an error would cancel the other connections */
}

/* At the cap it stops accepting, so that clients wait in the kernel's queue at no cost to us. */
static int accept_clients(void *arg)
{
    const struct proxy *const proxy = arg;
    twill_sem_release(&vacancies, (size_t)settings.connections);
    int result = 0;
    while ((result = twill_sem_acquire(&vacancies, 1, TWILL_FOREVER)) == 0) {
        twill_io *client = NULL;
        result = twill_accept(proxy->listener, &client, TWILL_FOREVER);
        if (result < 0 && !twill_accept_may_retry(result))
            break;
        if (result == 0)
            result = twill_scope_spawn(proxy->connections, serve, client, TWILL_FOREVER);
        if (result < 0) {
            if (result != -ECANCELED)
                fprintf(stderr, "proxy: accept: %s\n", twill_strerror(result));
            hang_up(client, true);
            twill_sem_release(&vacancies, 1);
        }
    }
    return result;
}

/* Returns 0 after a signal, or the listener's error. */
static int accept_until_stopped(struct proxy *proxy)
{
    char bound[TWILL_ADDRESS_SIZE];
    twill_case stops[] = {{.op = TWILL_FIBER_ENDS}, {.signals = &stop_signals, .op = TWILL_SIGNAL}};
    int result = twill_io_local_address(proxy->listener, bound, sizeof bound);
    if (result == 0)
        result = twill_spawn(&stops[0].fiber, accept_clients, proxy);
    if (result < 0)
        return result;
    printf("listening on %s\n", bound);
    fflush(stdout);
    if ((result = twill_select(stops, 2, TWILL_FOREVER)) >= 0)
        result = stops[result].result;
    twill_cancel(stops[0].fiber);
    (void)twill_join(stops[0].fiber, NULL, TWILL_FOREVER);
    return result < 0 ? result : 0;
}

static int run(void *unused)
{
    (void)unused;
    struct proxy proxy = {NULL, NULL};
    int result = twill_scope_open(&proxy.connections, TWILL_SCOPE_OPTIONS(.name = "relay"));
    if (result < 0)
        return result;
    result = twill_listen(&proxy.listener, settings.address);
    if (result == 0)
        result = accept_until_stopped(&proxy);
    (void)twill_close(proxy.listener);
    if (result == 0) {
        puts("stopping");
        fflush(stdout);
    }
    if (twill_scope_wait(proxy.connections, twill_after(settings.grace_ms * TWILL_MS)) < 0)
        twill_scope_cancel(proxy.connections);
    (void)twill_scope_close(proxy.connections);
    return result;
}

static bool parse_number(int option, int64_t least, int64_t *value)
{
    char *end = NULL;
    *value = strtoll(optarg, &end, 10);
    if (end != optarg && *end == '\0' && *value >= least && *value <= INT32_MAX)
        return true;
    fprintf(stderr, "proxy: -%c takes a whole number from %d to %d\n", option, (int)least,
            INT32_MAX);
    return false;
}

static bool parse_arguments(int argc, char **argv)
{
    for (int option = 0; (option = getopt(argc, argv, "c:i:g:")) != -1;) {
        if (!(option == 'c' && parse_number(option, 1, &settings.connections)) &&
            !(option == 'i' && parse_number(option, 1, &settings.idle_ms)) &&
            !(option == 'g' && parse_number(option, 0, &settings.grace_ms)))
            return false;
    }
    if (argc - optind != 2)
        return false;
    settings.address = argv[optind];
    settings.target = argv[optind + 1];
    return true;
}

int main(int argc, char **argv)
{
    if (!parse_arguments(argc, argv)) {
        fputs(usage, stderr);
        return 2;
    }
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    const int result = twill_run(run, NULL, NULL);
    if (result < 0)
        fprintf(stderr, "proxy: %s: %s\n", settings.address, twill_strerror(result));
    return result < 0;
}
