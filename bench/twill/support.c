/* The set-up that most of twill's workloads need. */
#include "workloads.h"

#include <stdlib.h>

void run_on_fiber(struct bench *bench, twill_fn fn)
{
    const int result = twill_run(fn, bench, TWILL_OPTIONS(.workers = bench->workers));
    if (result == -ENOSYS || result == -EPERM || result == -ENOTSUP)
        bench_exit(BENCH_EXIT_SKIP, "the chosen backend cannot start", -result);
    must_succeed(result, "twill_run");
}

int time_rounds_here(void *bench)
{
    bench_time_rounds(bench);
    return 0;
}

void time_on_fiber(struct bench *bench)
{
    run_on_fiber(bench, time_rounds_here);
}

twill_runtime *start_pool(unsigned workers)
{
    twill_runtime *pool = NULL;
    MUST(twill_runtime_new(&pool, TWILL_OPTIONS(.workers = workers)));
    return pool;
}

twill_chan *new_channel(size_t item_size, size_t capacity)
{
    twill_chan *chan = NULL;
    MUST(twill_chan_new(&chan, item_size, capacity));
    return chan;
}

twill_chan *new_word_channel(size_t capacity)
{
    return new_channel(sizeof(uint64_t), capacity);
}

twill_fiber **spawn_group(size_t count, twill_fn fn, void *arg)
{
    twill_fiber **fibers = (twill_fiber **)bench_alloc(count, sizeof(twill_fiber *));
    for (size_t i = 0; i < count; i++)
        MUST(twill_spawn(&fibers[i], fn, arg));
    return fibers;
}

void join_group(twill_fiber **fibers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int result = 0;
        MUST(twill_join(fibers[i], &result, TWILL_FOREVER));
        must_succeed(result, "a fiber of the workload");
    }
    free((void *)fibers);
}
