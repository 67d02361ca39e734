/* A sleeper and an echo, each beside a load. common/probe.h has the rules. */
#include "loads.h"
#include "probe.h"
#include "workloads.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static twill_fiber *spawn_one(twill_fn fn, void *arg, const twill_fiber_options *options)
{
    twill_fiber *fiber = NULL;
    MUST(twill_spawn_with(&fiber, fn, arg, options));
    return fiber;
}

static void join_one(twill_fiber *fiber)
{
    int result = 0;
    MUST(twill_join(fiber, &result, TWILL_FOREVER));
    must_succeed(result, "a fiber of the workload");
}

/* The probe starts the load, so that it is running before anything can starve it. */
static twill_fiber *start_load(struct load *load, const struct bench *bench, twill_time start)
{
    load->workers = bench->workers;
    load->stop = start + bench->duration_ns + PROBE_MARGIN_NS;
    const struct load_kind *kind = chosen_load();
    const twill_fiber_options *low = TWILL_FIBER_OPTIONS(.priority = TWILL_PRIORITY_LOW);
    return spawn_one(kind->run, load, kind->is_background ? low : NULL);
}

static void finish_load(const struct load *load, twill_fiber *leader, struct bench *bench)
{
    join_one(leader);
    bench_report(bench, "steps", (double)load->steps);
}

static int time_sleeps(void *arg)
{
    struct bench *bench = arg;
    struct probe_log log = probe_log_new(bench->duration_ns);
    struct load load = {0};
    const twill_time start = twill_after(PROBE_MARGIN_NS);
    twill_fiber *leader = start_load(&load, bench, start);
    for (twill_time due = start; due < start + bench->duration_ns;) {
        MUST(twill_sleep_until(due));
        const twill_time woken = twill_now();
        probe_log_add(&log, woken - due);
        due = woken + PROBE_GAP_NS;
    }
    finish_load(&load, leader, bench);
    probe_log_finish(&log);
    return 0;
}

static twill_io *accept_client(void)
{
    twill_io *listener = NULL;
    twill_io *client = NULL;
    char address[TWILL_ADDRESS_SIZE];
    MUST(twill_listen(&listener, "127.0.0.1:0"));
    MUST(twill_io_local_address(listener, address, sizeof address));
    printf("port %s\n", strrchr(address, ':') + 1);
    bench_check(fflush(stdout) == 0, "the driver is listening");
    MUST(twill_accept(listener, &client, TWILL_FOREVER));
    MUST(twill_close(listener));
    return client;
}

static int answer_requests(void *bench)
{
    twill_io *client = accept_client();
    const uint8_t greeting = 0;
    MUST(twill_write(client, &greeting, sizeof greeting, TWILL_FOREVER));
    struct load load = {0};
    twill_fiber *leader = start_load(&load, bench, twill_after(PROBE_MARGIN_NS));
    MUST(echo_until_closed(client));
    finish_load(&load, leader, bench);
    return 0;
}

static int run_probe(twill_fn probe, void *bench)
{
    const twill_fiber_options *high = TWILL_FIBER_OPTIONS(.priority = TWILL_PRIORITY_HIGH);
    join_one(spawn_one(probe, bench, chosen_load()->is_background ? high : NULL));
    return 0;
}

static int run_timer_probe(void *bench)
{
    return run_probe(time_sleeps, bench);
}

static int run_request_probe(void *bench)
{
    return run_probe(answer_requests, bench);
}

void run_timer(struct bench *bench)
{
    run_on_fiber(bench, run_timer_probe);
}

void run_request(struct bench *bench)
{
    run_on_fiber(bench, run_request_probe);
}
