/*
 * Each seed has a mix of its own, and leaves some kinds out altogether, since one fault often hides
 * another's effect: swarm testing (Groce, Zhang, Eide, Chen and Regehr, 2012).
 */
#include "sim/fault_plan.h"

#include <stdlib.h>

#include <twill/time.h>

#include "base/compiler.h"
#include "base/random.h"

#define LONGEST_DEFAULT_SPAN (64 * TWILL_SEC)
#define LONGEST_SPAN (INT64_C(1) << 55)

static const uint64_t flag_of[FAULT_KINDS] = {
    [FAULT_PROCESS_CRASH] = TWILL_FAULT_CRASH, [FAULT_MACHINE_CRASH] = TWILL_FAULT_CRASH,
    [FAULT_POWER_FAILURE] = TWILL_FAULT_CRASH, [FAULT_ISOLATION] = TWILL_FAULT_PARTITION,
    [FAULT_SPLIT] = TWILL_FAULT_PARTITION,     [FAULT_BROKEN_LINK] = TWILL_FAULT_PARTITION,
    [FAULT_SLOW_LINKS] = TWILL_FAULT_NETWORK,  [FAULT_LOSSY_LINKS] = TWILL_FAULT_NETWORK,
    [FAULT_RESET] = TWILL_FAULT_NETWORK,       [FAULT_SLOW_DISK] = TWILL_FAULT_DISK,
    [FAULT_FULL_DISK] = TWILL_FAULT_DISK,      [FAULT_READ_ERRORS] = TWILL_FAULT_DISK,
    [FAULT_WRITE_ERRORS] = TWILL_FAULT_DISK,   [FAULT_SYNC_ERRORS] = TWILL_FAULT_DISK,
    [FAULT_CLOCK_JUMP] = TWILL_FAULT_CLOCK,
};

int64_t draw_magnitude(uint64_t *random, int64_t most, uint32_t halvings)
{
    const uint64_t half = ((uint64_t)most >> (1 + random_below(random, halvings))) + 1;
    return (int64_t)(half + random_next(random) % half);
}

/* Returns their sum. */
static uint32_t draw_weights(uint32_t weights[FAULT_KINDS], uint64_t *random, uint64_t flags)
{
    uint32_t sum = 0;
    while (sum == 0) {
        for (size_t kind = 0; kind < FAULT_KINDS; kind++) {
            const bool is_used = (flags & flag_of[kind]) && random_below(random, 2) == 0;
            sum += weights[kind] = is_used ? 1U << random_below(random, 4) : 0;
        }
    }
    return sum;
}

static int by_start(const void *left, const void *right)
{
    const struct planned_fault *const a = left;
    const struct planned_fault *const b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->random, b->random);
}

size_t fault_plan_draw(struct planned_fault faults[MAX_FAULTS], uint64_t seed,
                       const twill_explore_options *options)
{
    uint64_t random = random_next(&(uint64_t){~seed});
    uint32_t weights[FAULT_KINDS];
    const uint32_t sum = draw_weights(weights, &random, options->faults);
    const int64_t span = options->fault_time ? MIN(options->fault_time, LONGEST_SPAN)
                                             : draw_magnitude(&random, LONGEST_DEFAULT_SPAN, 13);
    const size_t wanted = (size_t)draw_magnitude(&random, MAX_FAULTS, 5);
    const size_t count = MIN(wanted, MAX_FAULTS);
    for (size_t i = 0; i < count; i++) {
        struct planned_fault *const fault = &faults[i];
        uint32_t drawn = random_below(&random, sum);
        for (fault->kind = 0; drawn >= weights[fault->kind]; fault->kind++)
            drawn -= weights[fault->kind];
        fault->start = (int64_t)(random_next(&random) % (uint64_t)span);
        /* Bugs live in recovery, so half the faults come on the heels of another. */
        if (i > 0 && random_below(&random, 2) == 0)
            fault->start = fault[-1].start + random_below(&random, 2) * fault[-1].duration +
                           draw_magnitude(&random, span / 8, 8);
        fault->start %= span;
        /* Half are brief, so that a host is back before its peers have noticed. */
        fault->duration = draw_magnitude(&random, span / 2, random_below(&random, 2) ? 4 : 14);
        fault->patience = span / 8;
        fault->random = random_next(&random);
    }
    qsort(faults, count, sizeof *faults, by_start);
    return count;
}
