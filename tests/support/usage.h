/* What this process holds and has used, for tests of leaks and of idleness. */
#ifndef TWILL_TESTS_USAGE_H
#define TWILL_TESTS_USAGE_H

#include <stdint.h>

int64_t test_open_descriptors(void);
int64_t test_threads(void);
int64_t test_resident_bytes(void);
int64_t test_mapped_bytes(void);

/* Returns how often threads other than the caller have left a CPU, asleep or preempted. */
int64_t test_switches_of_other_threads(void);

#endif
