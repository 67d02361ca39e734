/* What the debug layer keeps for each runtime, and the list of them all. */
#ifndef TWILL_DEBUG_WATCH_H
#define TWILL_DEBUG_WATCH_H

#include "runtime/runtime.h"

struct watch {
    struct twill_runtime *runtime;
    struct watch *next;
    unsigned number;            /* the process's runtimes count from 1 */
    struct stall_watch *stalls; /* these two may be NULL */
    struct timeline *timeline;
};

/* No runtime comes or goes meanwhile. */
void watch_for_each(void (*visit)(struct watch *, void *), void *arg);

#endif
