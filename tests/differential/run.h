/* Carrying out a plan: first as system calls, and then in another way that has to match. */
#ifndef TWILL_TESTS_DIFFERENTIAL_RUN_H
#define TWILL_TESTS_DIFFERENTIAL_RUN_H

#include "outcome.h"

/* After the last step's outcome comes one whose digest is of the final contents. */
struct transcript {
    struct outcome outcomes[MOST_STEPS + 1];
};

#define NO_MISMATCH SIZE_MAX

/* Call it once, before the rest. */
void run_prepare(void);

void run_reference(const struct plan *plan, struct transcript *transcript);

/* Stops at the first outcome that is not as expected, and returns its index, or NO_MISMATCH. */
size_t run_against(const struct plan *plan, const struct way *way,
                   const struct transcript *expected, struct transcript *got);

#endif
