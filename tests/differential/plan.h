/* A random sequence of steps. It depends only on the seed, the setting and its number. */
#ifndef TWILL_TESTS_DIFFERENTIAL_PLAN_H
#define TWILL_TESTS_DIFFERENTIAL_PLAN_H

#include "setting.h"

enum { MOST_STEPS = 48 };

struct plan {
    const struct setting *setting;
    size_t number;
    bool link_blocks; /* its ends begin without O_NONBLOCK */
    size_t length;
    struct step steps[MOST_STEPS];
};

void plan_make(struct plan *plan, const struct setting *setting, size_t number);

/* What is left is still a valid plan. */
void plan_remove_step(struct plan *plan, size_t index);

#endif
