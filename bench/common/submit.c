#include "submit.h"

#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

enum { POLLS_BEFORE_YIELD = 2000, TRICKLE_GAP_NS = 1000000 };

struct callers {
    const struct submit_target *target;
    uint64_t calls_each;
};

struct tally {
    alignas(BENCH_CACHE_LINE) _Atomic uint64_t jobs_run;
};

static int count_call(void *arg)
{
    ++*(uint64_t *)arg;
    return 0;
}

void submit_calls(const struct submit_target *target, uint64_t count)
{
    uint64_t calls_run = 0;
    for (uint64_t i = 1; i <= count; i++) {
        target->call(target->pool, count_call, &calls_run);
        bench_check(calls_run == i, "a call has run once when it returns");
    }
}

static void *caller_thread(void *arg)
{
    const struct callers *callers = arg;
    submit_calls(callers->target, callers->calls_each);
    return NULL;
}

uint64_t submit_call_round(const struct bench *bench, uint64_t repeats)
{
    struct callers callers = {bench->state, repeats};
    pthread_t threads[SUBMIT_CALLERS];
    for (size_t i = 0; i < SUBMIT_CALLERS; i++)
        bench_check(!pthread_create(&threads[i], NULL, caller_thread, &callers), "a thread starts");
    for (size_t i = 0; i < SUBMIT_CALLERS; i++)
        pthread_join(threads[i], NULL);
    return repeats * SUBMIT_CALLERS;
}

static int count_post(void *arg)
{
    struct tally *tally = arg;
    /* Pairs with the load in await_jobs, after which the tally may be gone. */
    atomic_fetch_add_explicit(&tally->jobs_run, 1, memory_order_release);
    return 0;
}

/* Polls, so that the figure holds the pool's wake-up and not the submitter's as well. */
static void await_jobs(struct tally *tally, uint64_t posted)
{
    for (uint64_t polls = 0;; polls++) {
        const uint64_t run = atomic_load_explicit(&tally->jobs_run, memory_order_acquire);
        bench_check(run <= posted, "no job runs twice");
        if (run == posted)
            return;
        if (polls >= POLLS_BEFORE_YIELD)
            sched_yield();
    }
}

uint64_t submit_post_round(const struct bench *bench, uint64_t repeats)
{
    const struct submit_target *target = bench->state;
    struct tally tally = {0};
    for (uint64_t burst = 1; burst <= repeats; burst++) {
        for (size_t i = 0; i < bench->param; i++)
            target->post(target->pool, count_post, &tally);
        await_jobs(&tally, burst * bench->param);
    }
    return repeats * bench->param;
}

void submit_trickle(struct bench *bench, const struct submit_target *target)
{
    const uint64_t posts = (uint64_t)(2 * bench->duration_ns / TRICKLE_GAP_NS) + 1;
    struct tally tally = {0};
    submit_calls(target, 1); /* start-up is over */
    const int64_t cpu_before = bench_process_cpu();
    for (uint64_t i = 0; i < posts; i++) {
        target->post(target->pool, count_post, &tally);
        bench_sleep(TRICKLE_GAP_NS);
    }
    /* Nanoseconds for each post are microseconds for each thousand, however late the sleeps ran. */
    bench_report(bench, "cpu", (double)(bench_process_cpu() - cpu_before) / (double)posts);
    await_jobs(&tally, posts);
}
