/* The CPUs that a thread may run on. None of these touches errno. */
#ifndef TWILL_OS_CPUS_H
#define TWILL_OS_CPUS_H

#include <sched.h>

/* Room for the 8192 CPUs that Linux can be built for. */
struct cpus {
    cpu_set_t sets[8192 / CPU_SETSIZE];
};

/* After cpus_bind, the set that was passed to it. If the kernel will not say, all online CPUs. */
void cpus_of_thread(struct cpus *out);
unsigned cpus_count(const struct cpus *cpus);
void cpus_add(struct cpus *cpus, const struct cpus *more);

/* How many CPUs affinity and cgroup quota let the caller keep busy; at least 1. */
unsigned cpus_usable(void);

/* These set the calling thread's affinity as far as they can: CPUs may go away at any time. */
void cpus_confine(const struct cpus *cpus);
/* To the nth CPU, modulo their count. *cpus must last until cpus_unbind, which is always safe. */
void cpus_bind(const struct cpus *cpus, unsigned n);
void cpus_unbind(void);

#endif
