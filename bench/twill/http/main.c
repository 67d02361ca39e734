/* twill_http_bench: libtwill-http's server and client, with their default options. */
#include "../workloads.h"

#include "http.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <twill/http.h>

enum { BODY_SIZE = sizeof HTTP_BODY - 1 };

static int hello(twill_http_request *request, void *unused)
{
    (void)unused;
    http_count(1);
    return twill_http_respond(request, 200, "text/plain", HTTP_BODY, BODY_SIZE);
}

static int send_file(twill_http_request *request, void *root)
{
    http_count(1);
    return twill_http_send_file(request, root, twill_http_param(request, "name"), NULL);
}

/* Returns NULL for a server without TLS. */
static twill_tls_config *read_certificate(void)
{
    const char *const file = getenv("BENCH_CERTIFICATE");
    twill_tls_config *tls = NULL;
    char why[256] = "";
    if (file &&
        twill_tls_config_new(&tls, TWILL_TLS_OPTIONS(.certificate_file = file), why, sizeof why))
        bench_exit(1, why, 0);
    return tls;
}

static int serve(void *unused)
{
    (void)unused;
    twill_http_server *server = NULL;
    MUST(twill_http_server_new(&server, NULL));
    MUST(twill_http_route(server, "GET /", hello, NULL));
    char *const root = getenv("BENCH_ROOT");
    if (root)
        MUST(twill_http_route(server, "GET /{name}", send_file, root));
    twill_tls_config *const tls = read_certificate();
    twill_io *listener = NULL;
    MUST(twill_listen(&listener, "127.0.0.1:0"));
    char address[TWILL_ADDRESS_SIZE];
    MUST(twill_io_local_address(listener, address, sizeof address));
    http_announce_port(strtoul(strrchr(address, ':') + 1, NULL, 10));
    return twill_http_serve(server, listener, tls);
}

struct target {
    twill_http_client *client;
    char url[64];
};

static int ask_forever(void *arg)
{
    const struct target *const target = arg;
    for (;;) {
        twill_http_response *response = NULL;
        const char *body = NULL;
        MUST(twill_http_fetch(target->client, &response, target->url, NULL, TWILL_FOREVER));
        bench_check(twill_http_response_status(response) == 200 &&
                        twill_http_response_read_all(response, &body) == BODY_SIZE &&
                        memcmp(body, HTTP_BODY, BODY_SIZE) == 0,
                    "the reply is right");
        twill_http_response_free(response);
        http_count(1);
    }
    return 0;
}

static int ask(void *arg)
{
    const struct bench *const bench = arg;
    const char *const text = getenv("BENCH_PORT");
    const size_t port = bench_parse_count(text ? text : "", 65535, "BENCH_PORT must be a port");
    struct target target = {0};
    snprintf(target.url, sizeof target.url, "http://127.0.0.1:%zu/", port);
    MUST(twill_http_client_new(&target.client, NULL));
    http_announce_port(port);
    join_group(spawn_group(bench->param, ask_forever, &target), bench->param);
    return 0;
}

static void run_server(struct bench *bench)
{
    run_on_fiber(bench, serve);
}

static void run_client(struct bench *bench)
{
    run_on_fiber(bench, ask);
}

int main(int argc, char **argv)
{
    static const struct bench_workload workloads[] = {
        {"http", 0, run_server, NULL},
        {"http-client", 64, run_client, NULL},
    };
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
