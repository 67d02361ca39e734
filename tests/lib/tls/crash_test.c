/* Simulated hosts that crash in the middle of TLS. A leak checker sees what they leave. */
#include "pair.h"

enum { ROUNDS = 40 };

static twill_tls_config *make_config(const twill_tls_options *options)
{
    twill_tls_config *config = NULL;
    CHECK_OK(twill_tls_config_new(&config, options, NULL, 0));
    return config;
}

/* Its write leaves a record to the flusher, and its close has to wait for the peer. */
static int write_and_close(void *io)
{
    static const char bytes[100000];
    if (twill_tls_handshake(io, twill_after(TWILL_SEC)) == 0)
        (void)twill_write(io, bytes, sizeof bytes, twill_after(TWILL_MS));
    (void)twill_close(io);
    return 0;
}

static int serve(void *unused)
{
    (void)unused;
    twill_tls_config *const config = make_config(SERVING("good.pem"));
    twill_io *listener;
    CHECK_OK(twill_listen(&listener, ":443"));
    for (twill_io *io; twill_accept(listener, &io, TWILL_FOREVER) == 0;) {
        CHECK_OK(twill_tls_server(&io, io, config));
        CHECK_OK(twill_spawn(NULL, write_and_close, io));
    }
    return 0;
}

static int call_again_and_again(void *config)
{
    while (twill_sleep(TWILL_MS) == 0) {
        twill_io *io;
        if (twill_connect(&io, "good.test:443", twill_after(10 * TWILL_MS)) != 0)
            continue;
        CHECK_OK(twill_tls_client(&io, io, config, "good.test"));
        (void)write_and_close(io);
    }
    return 0;
}

static int crash_both_sides(void *deadlocks)
{
    twill_tls_config *const config = make_config(TRUSTING());
    twill_host *hosts[2];
    CHECK_OK(twill_host_start(&hosts[0], "good.test", serve, NULL, NULL));
    CHECK_OK(twill_host_start(&hosts[1], "client", call_again_and_again, config, NULL));
    for (size_t round = 0; round < test_scaled(ROUNDS); round++) {
        CHECK_OK(twill_sleep((int64_t)(twill_random() % (20 * TWILL_MS))));
        twill_host *const host = hosts[twill_random() % 2];
        CHECK_OK(twill_host_crash(host, (int)(twill_random() % 2)));
        CHECK_OK(twill_host_restart(host));
    }
    CHECK_OK(twill_host_crash(hosts[1], TWILL_CRASH_MACHINE));
    if (deadlocks)
        CHECK_OK(twill_host_wait(hosts[0], NULL, TWILL_FOREVER));
    twill_tls_config_free(config);
    return 0;
}

static void a_crash_frees_connections_and_configurations(void)
{
    CHECK_OK(twill_explore(crash_both_sides, NULL, TWILL_EXPLORE_OPTIONS(.seeds = 5)));
}

static void an_abandoned_run_frees_them_too(void)
{
    CHECK_EQ(twill_simulate(crash_both_sides, &(bool){true}, 1), -EDEADLK);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_crash_frees_connections_and_configurations),
        TEST(an_abandoned_run_frees_them_too),
    };
    certificates_make();
    const int status = RUN_TESTS(tests);
    certificates_remove();
    return status;
}
