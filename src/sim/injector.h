/* Carries out a seed's plan of faults, with a fiber on "main" for each while it lasts. */
#ifndef TWILL_SIM_INJECTOR_H
#define TWILL_SIM_INJECTOR_H

#include <twill/locks.h>
#include <twill/scope.h>

#include "base/list.h"

struct simulation;

/* Zero injects nothing. */
struct injector {
    twill_fiber *fiber;
    twill_waitgroup running;
    struct list active;
};

/* These are for the simulation's first fiber. The first returns 0 or -ENOMEM. */
int injector_start(struct simulation *simulation);
void injector_finish(struct injector *injector);

#endif
