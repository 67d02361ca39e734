/* twill_tls_bench: the keep-alive server over TLS. It is apart so that twill_bench needs no
 * OpenSSL. */
#include "../servers.h"

#include <stdlib.h>
#include <twill/tls.h>

static twill_tls_config *config;

static int shake_hands(void *client)
{
    if (twill_tls_handshake(client, client_deadline()) != 0)
        return twill_close(client);
    MUST(twill_continue_when_readable(client, answer_and_leave_stack, client, client_deadline()));
    return 0;
}

static void welcome_securely(twill_io *transport)
{
    twill_io *client = NULL;
    MUST(twill_tls_server(&client, transport, config));
    MUST(twill_spawn(NULL, shake_hands, client));
}

static void run_keep_alive_tls(struct bench *bench)
{
    const char *file = getenv("BENCH_CERTIFICATE");
    if (!file)
        bench_exit(BENCH_EXIT_USAGE, "BENCH_CERTIFICATE must name a PEM certificate and key", 0);
    char why[256] = "";
    if (twill_tls_config_new(&config, TWILL_TLS_OPTIONS(.certificate_file = file), why, sizeof why))
        bench_exit(1, why, 0);
    serve_keep_alive(bench, welcome_securely);
}

int main(int argc, char **argv)
{
    static const struct bench_workload workloads[] = {
        {"keep-alive-tls", 0, run_keep_alive_tls, NULL},
    };
    return bench_main(argc, argv, workloads, COUNT_OF(workloads));
}
