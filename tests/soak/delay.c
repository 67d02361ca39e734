#include "delay.h"

#include <errno.h>
#include <sched.h>
#include <time.h>

#include "base/atomic.h"
#include "base/random.h"

/* On a loaded machine each of these can cost a time slice, so a round has only so many. */
enum { DEPARTURES_PER_ROUND = 300 };

/* All relaxed, so that the delays order nothing. */
static ATOMIC(uint64_t) salt;
static ATOMIC(uint32_t) place_rarity;
static ATOMIC(int) departures_left;
static ATOMIC(uint64_t) threads_seen;
static _Thread_local ATOMIC(uint64_t) thread_random;

void delay_choose_places(uint64_t seed, uint32_t rarity)
{
    store_relaxed(&salt, seed);
    store_relaxed(&place_rarity, rarity);
    store_relaxed(&departures_left, DEPARTURES_PER_ROUND);
}

static void leave_the_cpu(uint64_t *random)
{
    const int saved = errno;
    if (random_below(random, 2) == 0) {
        sched_yield();
    } else {
        /* Now and then for long enough to be taken for stuck. */
        const uint32_t longest = random_below(random, 16) == 0 ? 2000000 : 50000;
        const struct timespec nap = {0, random_below(random, longest)};
        (void)clock_nanosleep(CLOCK_MONOTONIC, 0, &nap, NULL);
    }
    errno = saved;
}

NOINLINE void delay_here(void)
{
    const uint32_t rarity = load_relaxed(&place_rarity);
    uint64_t place = (uintptr_t)__builtin_return_address(0) - (uintptr_t)delay_here;
    place ^= load_relaxed(&salt);
    if (rarity == 0 || random_below(&place, rarity) != 0)
        return;
    uint64_t random = load_relaxed(&thread_random);
    if (random == 0)
        random = place + fetch_add(&threads_seen, 1, RELAXED);
    /* Each place has odds of its own, so that busy ones do not use up the round's departures. */
    const uint32_t odds = 2U << random_below(&place, 10);
    if (random_below(&random, odds) == 0 && load_relaxed(&departures_left) > 0) {
        fetch_sub(&departures_left, 1, RELAXED);
        leave_the_cpu(&random);
    } else if (random_below(&random, 4) == 0) {
        cpu_pause_times(random_below(&random, 2U << random_below(&random, 8)));
    }
    store_relaxed(&thread_random, random);
}
