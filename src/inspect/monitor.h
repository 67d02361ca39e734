/* What the debug layer keeps for each runtime, and the list of them all. */
#ifndef TWILL_INSPECT_MONITOR_H
#define TWILL_INSPECT_MONITOR_H

#include "runtime/runtime.h"

struct monitor {
    struct twill_runtime *runtime;
    struct monitor *next;
    unsigned number;            /* the process's runtimes count from 1 */
    struct stall_watch *stalls; /* these two may be NULL */
    struct timeline *timeline;
};

/* No runtime comes or goes meanwhile. */
void monitor_for_each(void (*visit)(struct monitor *, void *), void *arg);

#endif
