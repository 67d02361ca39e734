/* Random choices that can be repeated: the seed is printed, and TWILL_TEST_SEED sets it. */
#ifndef TWILL_TESTS_RNG_H
#define TWILL_TESTS_RNG_H

#include <stdbool.h>
#include <stdint.h>

/* One generator for one fiber or thread. */
struct test_rng {
    uint64_t state;
};

/* Returns this process's seed. The first call prints it. */
uint64_t test_seed(void);

/* Returns a generator that depends only on the seed and on stream. */
struct test_rng test_rng_new(uint64_t stream);

uint64_t test_rng_next(struct test_rng *rng);

/* Returns a number from 0 to bound - 1. */
uint32_t test_rng_below(struct test_rng *rng, uint32_t bound);

bool test_rng_one_in(struct test_rng *rng, uint32_t n);

#endif
