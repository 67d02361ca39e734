/*
 * A parallel loop is a scope with a child for each worker. Each takes ranges off one counter, and
 * sizes the next by how long the last one took.
 */
#include <twill/parallel.h>

#include "base/options.h"
#include "os/clock.h"
#include "runtime/runtime.h"
#include "sync/scope.h"

struct loop {
    twill_range_fn fn;
    void *arg;
    size_t n;
    size_t takers;       /* 0 until the runtime is known */
    twill_time deadline; /* of the caller's stretch */
    const void *site;
    /* These order nothing: the scope does. */
    OWN_LINE ATOMIC(size_t) taken;
    ATOMIC(size_t) done;
};

/* Takes up to `wanted` iterations from *begin on, and returns how many. */
static size_t take_range(struct loop *loop, size_t wanted, size_t *begin)
{
    size_t count;
    *begin = load_relaxed(&loop->taken);
    do {
        const size_t left = loop->n - *begin;
        /* They shrink towards the end, so that the takers finish together. */
        count = MIN(MIN(wanted, left / loop->takers / 2 + 1), left);
    } while (count > 0 && !cas(&loop->taken, begin, *begin + count, RELAXED));
    return count;
}

static int take_ranges(void *arg)
{
    struct loop *const loop = arg;
    const size_t longest = loop->n / loop->takers / RANGES_AT_LEAST + 1;
    size_t wanted = 1;
    size_t done = 0;
    twill_time now = clock_now();
    twill_time turn_began = now;
    int error = 0;
    for (size_t begin, count; !error && (count = take_range(loop, wanted, &begin)) > 0;) {
        error = twill_cancelled() ? -ECANCELED : loop->fn(loop->arg, begin, begin + count);
        if (error < 0)
            break;
        done += count;
        const twill_time before = now;
        now = clock_now();
        if (now - before < RANGE_TIME / 2)
            wanted = MIN(2 * wanted, longest);
        else if (now - before > 2 * RANGE_TIME)
            wanted = MAX(count / (size_t)((now - before) / RANGE_TIME), 1);
        error = 0;
        if (now - turn_began >= TIME_SLICE && this_worker()) {
            error = twill_yield();
            turn_began = now = clock_now();
        }
    }
    fetch_add(&loop->done, done, RELAXED);
    return error;
}

/* The scope's timer could not fire while every worker is in a long range. */
static int take_ranges_in_stretch(void *arg)
{
    const struct loop *const loop = arg;
    if (loop->deadline != TWILL_FOREVER)
        stretch_set(wait_self(), (struct stretch){loop->deadline, 1, 0});
    return take_ranges(arg);
}

static int run_in_scope(void *arg)
{
    struct loop *const loop = arg;
    if (loop->takers == 0)
        loop->takers =
            caller_is_simulated() ? SIMULATED_TAKERS : twill_runtime_workers(twill_runtime_self());
    loop->takers = MIN(loop->takers, loop->n);
    twill_scope *scope;
    int error = twill_scope_open(&scope, NULL);
    if (error)
        return error;
    /* Any one taker can do it all, so none is started after a failure, or once nothing is left. */
    for (size_t i = 0; i < loop->takers && !error && load_relaxed(&loop->taken) < loop->n; i++) {
        struct fiber_plan plan = {take_ranges_in_stretch, loop, .spawn_site = loop->site};
        struct twill_fiber *taker;
        if (!(error = scope_create_child(scope, &plan, TWILL_FOREVER, &taker)))
            fiber_launch(taker);
    }
    const int cause = twill_scope_close(scope);
    return cause ? cause : error;
}

int twill_parallel_for(size_t n, twill_range_fn fn, void *arg,
                       const twill_parallel_options *options)
{
    twill_parallel_options chosen;
    if (!fn || !options_read(&chosen, sizeof chosen, sizeof chosen, options))
        return -EINVAL;
    if (n == 0)
        return 0;
    struct loop loop = {.fn = fn,
                        .arg = arg,
                        .n = n,
                        .takers = chosen.limit,
                        .deadline = stretch_deadline(wait_self()),
                        .site = __builtin_return_address(0)};
    int error;
    if (chosen.runtime && !runtime_is_callers(chosen.runtime)) {
        error = twill_call(chosen.runtime, run_in_scope, &loop);
    } else if (calling_fiber()) {
        error = run_in_scope(&loop);
    } else {
        loop.takers = 1;
        error = take_ranges(&loop);
    }
    return load_relaxed(&loop.done) == n ? 0 : error;
}
