/* What the tests run on, and how much work that can bear. */
#ifndef TWILL_TESTS_HOST_H
#define TWILL_TESTS_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool test_under_asan(void);
bool test_under_tsan(void);
bool test_under_valgrind(void);
bool test_under_qemu(void);

/* Any of the above: the process is slow, and its memory and threads are not all its own. */
bool test_is_slowed(void);

/* Scales an iteration count down when slowed, and by TWILL_TEST_SCALE. It is at least 1. */
size_t test_scaled(size_t iterations);

/* Caps a number of fibers that are alive at once to what the kernel and any tool can hold. */
size_t test_scaled_fibers(size_t fibers);

/* Tells whether the kernel can guard a stack without spending a mapping (Linux 6.13). */
bool test_has_guard_regions(void);

/* Returns how many CPUs the calling thread may run on. */
unsigned test_cpus(void);

/* Returns the number in an environment variable, or fallback if it is not set. */
uint64_t test_setting(const char *variable, uint64_t fallback);

#endif
