/* What bench->param fibers cost at once, in memory and in time, and what is given back. */
#include "workloads.h"

#include <stdatomic.h>

enum { RETURN_PATIENCE_S = 10, RETURN_POLL_MS = 100, RETURN_GOAL_PERCENT = 90 };

struct crowd {
    size_t size;
    twill_waitgroup arriving;
    twill_waitgroup leaving;
    twill_waitgroup gate;
    twill_chan *tickets; /* if set, the crowd waits here and not at the gate */
    _Atomic uint64_t passed;
};

static int wait_in_crowd(void *arg)
{
    struct crowd *crowd = arg;
    uint64_t ticket = 1;
    twill_waitgroup_done(&crowd->arriving);
    if (crowd->tickets)
        MUST(twill_chan_recv(crowd->tickets, &ticket, TWILL_FOREVER));
    else
        MUST(twill_waitgroup_wait(&crowd->gate, TWILL_FOREVER));
    crowd->passed += ticket;
    twill_waitgroup_done(&crowd->leaving);
    return 0;
}

static void spawn_crowd(struct crowd *crowd)
{
    twill_waitgroup_add(&crowd->gate, 1);
    twill_waitgroup_add(&crowd->arriving, crowd->size);
    twill_waitgroup_add(&crowd->leaving, crowd->size);
    for (size_t i = 0; i < crowd->size; i++)
        MUST(twill_spawn(NULL, wait_in_crowd, crowd));
}

static void gather_crowd(struct crowd *crowd)
{
    spawn_crowd(crowd);
    MUST(twill_waitgroup_wait(&crowd->arriving, TWILL_FOREVER));
}

static void release_crowd(struct crowd *crowd)
{
    const uint64_t ticket = 1;
    twill_waitgroup_done(&crowd->gate);
    for (size_t i = 0; crowd->tickets && i < crowd->size; i++)
        MUST(twill_chan_send(crowd->tickets, &ticket, TWILL_FOREVER));
    MUST(twill_waitgroup_wait(&crowd->leaving, TWILL_FOREVER));
    bench_check(crowd->passed == crowd->size, "every fiber passes once");
}

uint64_t waves_round(const struct bench *bench, uint64_t repeats)
{
    for (uint64_t wave = 0; wave < repeats; wave++) {
        struct crowd crowd = {.size = bench->param};
        gather_crowd(&crowd);
        release_crowd(&crowd);
    }
    return repeats * bench->param;
}

static int time_first_wave(void *bench)
{
    const int64_t start = bench_now();
    const uint64_t fibers = waves_round(bench, 1);
    bench_report(bench, "ns", (double)(bench_now() - start) / (double)fibers);
    return 0;
}

void run_first_wave(struct bench *bench)
{
    run_on_fiber(bench, time_first_wave);
}

static int measure_unstarted(void *arg)
{
    struct bench *bench = arg;
    struct crowd crowd = {.size = bench->param};
    const struct bench_memory before = bench_memory_now();
    spawn_crowd(&crowd);
    bench_report_memory(bench, before, crowd.size);
    release_crowd(&crowd);
    return 0;
}

void run_unstarted(struct bench *bench)
{
    bench_check(bench->workers == 1, "WORKERS is 1, since a second would start the fibers");
    run_on_fiber(bench, measure_unstarted);
}

static void measure_crowd(struct bench *bench, twill_chan *tickets)
{
    struct crowd crowd = {.size = bench->param, .tickets = tickets};
    const struct bench_memory before = bench_memory_now();
    const int64_t start = bench_now();
    gather_crowd(&crowd);
    bench_report_memory(bench, before, crowd.size);
    release_crowd(&crowd);
    bench_report(bench, "ns", (double)(bench_now() - start) / (double)crowd.size);
}

static int measure_parked(void *bench)
{
    measure_crowd(bench, NULL);
    return 0;
}

void run_parked(struct bench *bench)
{
    run_on_fiber(bench, measure_parked);
}

static int measure_waiters(void *bench)
{
    twill_chan *tickets = new_word_channel(1);
    measure_crowd(bench, tickets);
    twill_chan_free(tickets);
    return 0;
}

void run_waiters(struct bench *bench)
{
    run_on_fiber(bench, measure_waiters);
}

static double percent_returned(double before, double peak, double now)
{
    return peak > before ? 100 * (peak - now) / (peak - before) : 100;
}

static int measure_spike(void *arg)
{
    struct bench *bench = arg;
    struct crowd crowd = {.size = bench->param};
    const struct bench_memory before = bench_memory_now();
    gather_crowd(&crowd);
    const struct bench_memory peak = bench_memory_now();
    release_crowd(&crowd);

    const twill_time give_up = twill_after(RETURN_PATIENCE_S * TWILL_SEC);
    double resident = 0;
    double tables = 0;
    while ((resident < RETURN_GOAL_PERCENT || tables < RETURN_GOAL_PERCENT) &&
           twill_after(RETURN_POLL_MS * TWILL_MS) <= give_up) {
        MUST(twill_sleep(RETURN_POLL_MS * TWILL_MS));
        const struct bench_memory now = bench_memory_now();
        resident = percent_returned(before.resident, peak.resident, now.resident);
        tables = percent_returned(before.page_tables, peak.page_tables, now.page_tables);
    }
    bench_report(bench, "resident", resident);
    bench_report(bench, "page-tables", tables);
    return 0;
}

void run_spike(struct bench *bench)
{
    run_on_fiber(bench, measure_spike);
}
