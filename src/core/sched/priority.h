/* The public priorities, and a descriptor's, in which normal is 0. */
#ifndef TWILL_CORE_SCHED_PRIORITY_H
#define TWILL_CORE_SCHED_PRIORITY_H

#include <twill/fiber.h>

#include "core/sched/worker.h"

static inline bool priority_is_valid(int64_t option)
{
    return option >= TWILL_PRIORITY_INHERIT && option <= TWILL_PRIORITY_HIGH;
}

/* What a fiber gets if the caller starts it with this option. */
static inline int priority_from(int64_t option)
{
    if (option != TWILL_PRIORITY_INHERIT)
        return (int)option - TWILL_PRIORITY_NORMAL;
    /* The scheduler's own descriptor has the normal priority. */
    const struct worker *const worker = this_worker();
    const struct twill_fiber *const self = likely(worker) ? worker->current : own_thread_fiber();
    ASSUME(!worker || self);
    return self ? self->priority : 0;
}

#endif
