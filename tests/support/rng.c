#include "rng.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/random.h>

#include "check.h"
#include "host.h"

static uint64_t seed;

static void choose_seed(void)
{
    uint32_t fresh = 0;
    CHECK_OK(getentropy(&fresh, sizeof fresh));
    seed = test_setting("TWILL_TEST_SEED", fresh);
    printf("TWILL_TEST_SEED=%" PRIu64 "\n", seed);
}

uint64_t test_seed(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CHECK_OK(pthread_once(&once, choose_seed));
    return seed;
}

struct test_rng test_rng_new(uint64_t stream)
{
    struct test_rng mixer = {stream};
    return (struct test_rng){test_seed() ^ test_rng_next(&mixer)};
}

/* SplitMix64, by Steele, Lea and Flood. */
uint64_t test_rng_next(struct test_rng *rng)
{
    rng->state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t z = rng->state;
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

uint32_t test_rng_below(struct test_rng *rng, uint32_t bound)
{
    return (uint32_t)(((test_rng_next(rng) >> 32) * bound) >> 32);
}

bool test_rng_one_in(struct test_rng *rng, uint32_t n)
{
    return test_rng_below(rng, n) == 0;
}
