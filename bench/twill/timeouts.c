/*
 * A token goes down a chain of bench->param fibers, each of which waits for it with a timeout. So
 * every hop clears one timeout and sets another, while all the others stay pending.
 */
#include "workloads.h"

#include <stdlib.h>

#define NEVER_REACHED (3600 * TWILL_SEC)

/* `arg` points at the fiber's own channel, and the next fiber's follows it. */
static int relay_token(void *arg)
{
    twill_chan *const *links = (twill_chan *const *)arg;
    twill_chan *const from = links[0];
    twill_chan *const to = links[1];
    for (;;) {
        uint64_t hops = 0;
        const int result = twill_chan_recv(from, &hops, twill_after(NEVER_REACHED));
        if (result == -EPIPE)
            return twill_chan_close(to);
        must_succeed(result, "twill_chan_recv");
        hops++;
        MUST(twill_chan_send(to, &hops, TWILL_FOREVER));
    }
}

uint64_t timeouts_round(const struct bench *bench, uint64_t repeats)
{
    twill_chan *const *links = (twill_chan *const *)bench->state;
    uint64_t hops = 0;
    for (uint64_t lap = 0; lap < repeats; lap++) {
        MUST(twill_chan_send(links[0], &hops, TWILL_FOREVER));
        MUST(twill_chan_recv(links[bench->param], &hops, TWILL_FOREVER));
    }
    bench_check(hops == repeats * bench->param, "the token visits every fiber");
    return hops;
}

static int measure_timeouts(void *arg)
{
    struct bench *bench = arg;
    const size_t length = bench->param;
    const struct bench_memory before = bench_memory_now();
    twill_chan **links = (twill_chan **)bench_alloc(length + 1, sizeof(twill_chan *));
    twill_fiber **relays = (twill_fiber **)bench_alloc(length, sizeof(twill_fiber *));
    for (size_t i = 0; i <= length; i++)
        links[i] = new_word_channel(1);
    for (size_t i = 0; i < length; i++)
        MUST(twill_spawn(&relays[i], relay_token, (void *)&links[i]));

    bench->state = (void *)links;
    bench_time_rounds(bench);
    bench_report_memory(bench, before, length);

    MUST(twill_chan_close(links[0]));
    join_group(relays, length);
    for (size_t i = 0; i <= length; i++)
        twill_chan_free(links[i]);
    free((void *)links);
    return 0;
}

void run_timeouts(struct bench *bench)
{
    run_on_fiber(bench, measure_timeouts);
}
