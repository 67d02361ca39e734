/* The CPUs that a thread may run on. None of these touches errno. */
#ifndef TWILL_OS_CPUS_H
#define TWILL_OS_CPUS_H

#include <sched.h>

/* Room for the 8192 CPUs that Linux can be built for. */
struct cpus {
    cpu_set_t sets[8192 / CPU_SETSIZE];
};

/* A bound thread gives those that it was bound from. If the kernel will not say, it is all online.
 */
void cpus_of_thread(struct cpus *out);
unsigned cpus_count(const struct cpus *cpus);
void cpus_add(struct cpus *cpus, const struct cpus *more);

/* How many CPUs affinity and cgroup quota let the caller keep busy; at least 1. */
unsigned cpus_usable(void);

/* These set the calling thread's affinity as far as they can: CPUs may go away at any time. */
void cpus_confine(const struct cpus *cpus);
/* To the nth, going round. *cpus has to last until cpus_unbind, which an unbound thread may call.
 */
void cpus_bind(const struct cpus *cpus, unsigned n);
void cpus_unbind(void);

#endif
