#include "os/cpus.h"

#include <errno.h>
#include <unistd.h>

#include "base/compiler.h"
#include "os/cgroup.h"

static _Thread_local const struct cpus *bound_from;

/* Never inlined: a caller would keep the thread-local's address across a switch. */
NOINLINE void cpus_of_thread(struct cpus *out)
{
    if (bound_from) {
        *out = *bound_from;
        return;
    }
    const int saved = errno;
    *out = (struct cpus){0};
    if (sched_getaffinity(0, sizeof *out, out->sets) != 0) {
        const long online = sysconf(_SC_NPROCESSORS_ONLN);
        for (size_t cpu = 0; cpu < (size_t)MAX(online, 1); cpu++)
            CPU_SET_S(cpu, sizeof *out, out->sets);
    }
    errno = saved;
}

unsigned cpus_count(const struct cpus *cpus)
{
    return (unsigned)CPU_COUNT_S(sizeof *cpus, cpus->sets);
}

void cpus_add(struct cpus *cpus, const struct cpus *more)
{
    CPU_OR_S(sizeof *cpus, cpus->sets, cpus->sets, more->sets);
}

unsigned cpus_usable(void)
{
    struct cpus allowed;
    cpus_of_thread(&allowed);
    const unsigned count = cpus_count(&allowed);
    const unsigned quota = cgroup_cpu_limit("/proc/self/cgroup", "/proc/self/mountinfo");
    return MIN(count, quota);
}

void cpus_confine(const struct cpus *cpus)
{
    const int saved = errno;
    (void)sched_setaffinity(0, sizeof *cpus, cpus->sets);
    errno = saved;
}

void cpus_bind(const struct cpus *cpus, unsigned n)
{
    unsigned to_skip = n % cpus_count(cpus);
    size_t cpu = 0;
    while (!CPU_ISSET_S(cpu, sizeof *cpus, cpus->sets) || to_skip-- > 0)
        cpu++;
    struct cpus one = {0};
    CPU_SET_S(cpu, sizeof one, one.sets);
    cpus_confine(&one);
    bound_from = cpus;
}

void cpus_unbind(void)
{
    if (bound_from)
        cpus_confine(bound_from);
    bound_from = NULL;
}
