/*
 * pipeline BLOCKS: how many primes each block of ten thousand numbers holds.
 *
 * The blocks are worked on in parallel, yet printed in order: the producer starts a fiber for each
 * and queues its handle, and the printer joins the handles as they come. The queue is bounded, so a
 * slow reader of the output holds the producer back, and memory stays flat.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <twill.h>

enum { BLOCK_SIZE = 10000, WINDOW = 32, MOST_BLOCKS = 1000000000 };

struct pipeline {
    uintptr_t blocks;
    twill_chan *pending; /* of twill_fiber *, in the order of the output */
};

static bool is_prime(uint64_t n)
{
    for (uint64_t divisor = 2; divisor * divisor <= n; divisor++) {
        if (n % divisor == 0)
            return false;
    }
    return n >= 2;
}

static int count_primes(void *block)
{
    const uint64_t first = (uintptr_t)block * BLOCK_SIZE;
    int primes = 0;
    for (uint64_t n = first; n < first + BLOCK_SIZE; n++)
        primes += is_prime(n);
    return primes;
}

static int produce(void *arg)
{
    const struct pipeline *pipeline = arg;
    int result = 0;
    for (uintptr_t block = 0; block < pipeline->blocks && result == 0; block++) {
        twill_fiber *fiber = NULL;
        result = twill_spawn(&fiber, count_primes, (void *)block);
        if (result == 0)
            result = twill_chan_send(pipeline->pending, &fiber, TWILL_FOREVER);
        if (result < 0)
            twill_detach(fiber);
    }
    twill_chan_close(pipeline->pending);
    return result;
}

static int print_in_order(twill_chan *pending)
{
    twill_fiber *fiber = NULL;
    for (uint64_t first = 0; twill_chan_recv(pending, &fiber, TWILL_FOREVER) == 0;
         first += BLOCK_SIZE) {
        int primes = 0;
        twill_join(fiber, &primes, TWILL_FOREVER); /* with no deadline, it cannot fail */
        if (printf("%" PRIu64 " %d\n", first, primes) < 0 || fflush(stdout) != 0)
            return -errno;
    }
    return 0;
}

static int run(void *arg)
{
    struct pipeline *pipeline = arg;
    twill_fiber *producer = NULL;
    int produced = twill_spawn(&producer, produce, pipeline);
    if (produced < 0)
        return produced;
    const int printed = print_in_order(pipeline->pending);

    /* If the printer failed, stop the producer and let go of what it had queued. */
    twill_cancel(producer);
    twill_join(producer, &produced, TWILL_FOREVER);
    twill_fiber *fiber = NULL;
    while (twill_chan_recv(pipeline->pending, &fiber, TWILL_NOWAIT) == 0)
        twill_detach(fiber);
    return printed < 0 ? printed : produced;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    struct pipeline pipeline = {.blocks = argc == 2 ? strtoul(argv[1], &end, 10) : 0};
    if (pipeline.blocks == 0 || pipeline.blocks > MOST_BLOCKS || *end != '\0') {
        fprintf(stderr, "usage: pipeline BLOCKS (1 to %d)\n", MOST_BLOCKS);
        return 2;
    }
    int result = twill_chan_new(&pipeline.pending, sizeof(twill_fiber *), WINDOW);
    if (result == 0)
        result = twill_run(run, &pipeline, NULL);
    twill_chan_free(pipeline.pending);
    if (result < 0)
        fprintf(stderr, "pipeline: %s\n", twill_strerror(result));
    return result < 0;
}
