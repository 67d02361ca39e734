/* Pinning a fiber to a worker, which then cannot retire. */
#ifndef TWILL_CORE_SCHED_PIN_H
#define TWILL_CORE_SCHED_PIN_H

#include "core/sched/worker.h"

/* Undoes all of the running fiber's pins. */
void pin_end(struct worker *worker, struct twill_fiber *self);

#endif
