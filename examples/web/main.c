/*
 * A web server: HTTP/1.1, HTTP/2 and WebSocket, with TLS or without. routes.c lists what it serves.
 *
 *     web 127.0.0.1:8080 --root examples/web/public &
 *     curl 127.0.0.1:8080/api/notes -d '{"text": "buy thread"}'
 */
#include "options.h"
#include "routes.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

enum { GRACE_S = 30 };

struct site {
    twill_tls_config *tls;
    twill_http_server *server;
};

static sigset_t stop_signals;

/* Says why `result` is an error, if it is, and returns it. */
static int check(int result, const char *action, const char *object)
{
    if (result < 0)
        fprintf(stderr, "web: cannot %s %s: %s\n", action, object, twill_strerror(result));
    return result;
}

static int read_certificate(twill_tls_config **out, const struct options *options)
{
    char why[512] = "";
    const int result = twill_tls_config_new(
        out,
        TWILL_TLS_OPTIONS(.certificate_file = options->certificate, .key_file = options->key,
                          .protocols = TWILL_HTTP_PROTOCOLS),
        why, sizeof why);
    if (result < 0)
        fprintf(stderr, "web: %s\n", why);
    return result;
}

static int set_up(struct site *site, const struct options *options)
{
    int result = options->certificate ? read_certificate(&site->tls, options) : 0;
    if (result < 0)
        return result;
    result = twill_http_server_new(&site->server, TWILL_HTTP_SERVER_OPTIONS(.log = count_request));
    if (result == 0)
        result = add_routes(site->server);
    if (check(result, "make", "a server") < 0 || !options->root)
        return result;
    result = twill_http_route_files(site->server, "/", options->root, NULL);
    return check(result, "serve", options->root);
}

/* The first signal lets the requests under way finish, and a second one does not. */
static int stop_on_signal(void *server)
{
    twill_case signal = {.op = TWILL_SIGNAL, .signals = &stop_signals};
    for (int64_t grace = GRACE_S * TWILL_SEC; twill_select(&signal, 1, TWILL_FOREVER) == 0;
         grace = 0)
        twill_http_stop(server, twill_after(grace));
    return 0;
}

static int serve(const struct site *site, const char *address)
{
    twill_io *listener = NULL;
    twill_fiber *stopper = NULL;
    char bound[TWILL_ADDRESS_SIZE];
    int result = twill_listen(&listener, address);
    if (result == 0)
        result = twill_io_local_address(listener, bound, sizeof bound);
    if (result == 0)
        result = twill_spawn(&stopper, stop_on_signal, site->server);
    if (check(result, "listen on", address) < 0) {
        (void)twill_close(listener);
        return result;
    }
    printf("listening on %s\n", bound);
    fflush(stdout);

    result = twill_http_serve(site->server, listener, site->tls);
    twill_cancel(stopper);
    (void)twill_join(stopper, NULL, TWILL_FOREVER);
    if (result != -ETIMEDOUT)
        return check(result, "serve", bound);
    fputs("web: stopped before every request had finished\n", stderr);
    return 0;
}

/* Returns the exit status. */
static int run(void *arg)
{
    const struct options *const options = arg;
    struct site site = {0};
    const bool failed = set_up(&site, options) < 0 || serve(&site, options->address) < 0;
    twill_http_server_free(site.server);
    twill_tls_config_free(site.tls);
    return failed;
}

int main(int argc, char **argv)
{
    struct options options = parse_options(argc, argv);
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

    const int result = twill_run(run, &options, TWILL_OPTIONS(.workers = options.workers));
    return check(result, "start", "the runtime") != 0;
}
