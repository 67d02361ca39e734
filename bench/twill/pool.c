/* A runtime used from outside: calls, posts, wake-ups, and what it costs to keep one idle. */
#include "submit.h"
#include "workloads.h"

enum { IDLE_SETTLING_NS = 100000000 };

static void call_pool(void *pool, submit_job job, void *arg)
{
    MUST(twill_call(pool, job, arg));
}

static void post_to_pool(void *pool, submit_job job, void *arg)
{
    MUST(twill_post(pool, job, arg, TWILL_FOREVER));
}

static struct submit_target start_target(const struct bench *bench)
{
    return (struct submit_target){start_pool(bench->workers), call_pool, post_to_pool};
}

static void with_pool(struct bench *bench, void (*measure)(struct bench *bench))
{
    struct submit_target target = start_target(bench);
    bench->state = &target;
    measure(bench);
    bench->state = NULL;
    MUST(twill_runtime_free(target.pool));
}

void time_pool_from_thread(struct bench *bench)
{
    with_pool(bench, bench_time_rounds);
}

static void time_on_own_runtime(struct bench *bench)
{
    MUST(twill_run(time_rounds_here, bench, TWILL_OPTIONS(.workers = 1)));
}

void time_pool_from_fiber(struct bench *bench)
{
    with_pool(bench, time_on_own_runtime);
}

struct calling_fibers {
    const struct submit_target *target;
    uint64_t calls_each;
};

static int calling_fiber(void *arg)
{
    const struct calling_fibers *callers = arg;
    submit_calls(callers->target, callers->calls_each);
    return 0;
}

uint64_t fiber_call_round(const struct bench *bench, uint64_t repeats)
{
    struct calling_fibers callers = {bench->state, repeats};
    join_group(spawn_group(SUBMIT_CALLERS, calling_fiber, &callers), SUBMIT_CALLERS);
    return repeats * SUBMIT_CALLERS;
}

struct sleeper {
    twill_chan *sent_at;
    twill_chan *latency;
};

static int answer_wakes(void *arg)
{
    const struct sleeper *sleeper = arg;
    int64_t sent_at = 0;
    while (twill_chan_recv(sleeper->sent_at, &sent_at, TWILL_FOREVER) == 0) {
        const int64_t latency = bench_now() - sent_at;
        MUST(twill_chan_send(sleeper->latency, &latency, TWILL_FOREVER));
    }
    return 0;
}

static int64_t wake_sleeper(void *arg)
{
    const struct sleeper *sleeper = arg;
    const int64_t now = bench_now();
    int64_t latency = -1;
    MUST(twill_chan_send(sleeper->sent_at, &now, TWILL_FOREVER));
    MUST(twill_chan_recv(sleeper->latency, &latency, TWILL_FOREVER));
    return latency;
}

/* Measures a runtime whose only fiber is asleep on a channel. */
static void with_sleeper(struct bench *bench, void (*measure)(struct bench *, struct sleeper *))
{
    twill_runtime *pool = start_pool(bench->workers);
    struct sleeper sleeper = {new_word_channel(1), new_word_channel(1)};
    MUST(twill_post(pool, answer_wakes, &sleeper, TWILL_FOREVER));
    wake_sleeper(&sleeper);
    measure(bench, &sleeper);
    MUST(twill_runtime_free(pool));
    twill_chan_free(sleeper.sent_at);
    twill_chan_free(sleeper.latency);
}

static void measure_wakes(struct bench *bench, struct sleeper *sleeper)
{
    bench_time_wakes(bench, wake_sleeper, sleeper);
}

void run_wake(struct bench *bench)
{
    with_sleeper(bench, measure_wakes);
}

static void measure_idle_cpu(struct bench *bench, struct sleeper *sleeper)
{
    const int64_t window = 2 * bench->duration_ns;
    bench_sleep(IDLE_SETTLING_NS);
    /* Our own readings enclose the process's, so the cost of reading is never put on the workers.
     */
    const int64_t own_before = bench_thread_cpu();
    const int64_t all_before = bench_process_cpu();
    bench_sleep(window);
    const int64_t all = bench_process_cpu() - all_before;
    const int64_t own = bench_thread_cpu() - own_before;
    bench_report(bench, "cpu", all > own ? (double)(all - own) * 1e6 / (double)window : 0);
    bench_check(wake_sleeper(sleeper) >= 0, "the idle runtime still answers");
}

void run_idle(struct bench *bench)
{
    with_sleeper(bench, measure_idle_cpu);
}

static void measure_trickle(struct bench *bench)
{
    submit_trickle(bench, bench->state);
}

void run_trickle(struct bench *bench)
{
    with_pool(bench, measure_trickle);
}
