/* What came of a step, and how two of those differ. */
#ifndef TWILL_TESTS_DIFFERENTIAL_OUTCOME_H
#define TWILL_TESTS_DIFFERENTIAL_OUTCOME_H

#include "world.h"

struct outcome {
    bool was_made;
    ssize_t result;
    uint64_t digest; /* of the bytes that it read */
    int message_flags;
    unsigned size_signals; /* SIGXFSZ */
    unsigned pipe_signals; /* SIGPIPE */
    struct world_state state;
};

/* Prints a line for each difference, unless out is NULL. */
bool outcomes_differ(const struct outcome *expected, const struct outcome *got, FILE *out);

/* Prints a count, or an error's name. */
void result_print(FILE *out, ssize_t result);

#endif
