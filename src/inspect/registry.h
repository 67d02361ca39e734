/* The list of the process's runtimes, for dumps on a signal and for gdb. */
#ifndef TWILL_INSPECT_REGISTRY_H
#define TWILL_INSPECT_REGISTRY_H

#include "core/sched/scheduler.h"

struct registry_entry {
    struct scheduler *scheduler;
    struct registry_entry *next;
    unsigned number; /* the process's runtimes count from 1 */
};

/* The entry starts zeroed. */
void registry_add(struct registry_entry *entry, struct scheduler *scheduler);
/* Does nothing for an entry that is not listed. */
void registry_remove(struct registry_entry *entry);

/* Oldest first. No runtime comes or goes meanwhile. */
void registry_for_each(void (*visit)(const struct registry_entry *, void *), void *arg);

#endif
