#include "os/thread_attrs.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"
#include "os/clock.h"

/* IOPRIO_WHO_PROCESS. On Linux this and PRIO_PROCESS, with an id of 0, mean the calling thread. */
#define IO_PRIORITY_OF_THREAD 1L

static bool is_real_time(int policy)
{
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

static int io_priority(void)
{
    return (int)syscall(SYS_ioprio_get, IO_PRIORITY_OF_THREAD, 0L);
}

struct priority priority_of_thread(void)
{
    const int saved = errno;
    const int found = sched_getscheduler(0);
    struct priority priority = {.policy = MAX(found, SCHED_OTHER),
                                .nice = getpriority(PRIO_PROCESS, 0),
                                .io = io_priority()};
    if (priority.policy & SCHED_RESET_ON_FORK) {
        const int policy = priority.policy & ~SCHED_RESET_ON_FORK;
        priority.policy = policy == SCHED_BATCH || policy == SCHED_IDLE ? policy : SCHED_OTHER;
        priority.nice = MAX(priority.nice, 0);
    }
    struct sched_param parameters;
    if (is_real_time(priority.policy) && sched_getparam(0, &parameters) == 0)
        priority.level = parameters.sched_priority;
    errno = saved;
    return priority;
}

void thread_attrs_get(struct thread_attrs *out)
{
    sigemptyset(&out->mask);
    pthread_sigmask(SIG_BLOCK, NULL, &out->mask);
    out->slack = clock_slack();
    out->priority = priority_of_thread();
    namespaces_of_thread(&out->namespaces);
    cpus_of_thread(&out->cpus);
}

static void adopt_priority(struct priority wanted)
{
    const struct priority own = priority_of_thread();
    /* First, since the right to leave SCHED_IDLE depends on it. */
    if (own.nice != wanted.nice)
        (void)setpriority(PRIO_PROCESS, 0, wanted.nice);
    if (own.policy != wanted.policy || own.level != wanted.level)
        (void)sched_setscheduler(0, wanted.policy,
                                 &(struct sched_param){.sched_priority = wanted.level});
    /* Read again, since the default I/O priority follows the nice value and the policy. */
    if (io_priority() != wanted.io)
        (void)syscall(SYS_ioprio_set, IO_PRIORITY_OF_THREAD, 0L, (long)wanted.io);
}

/* It sets only what differs, since a sandbox may kill a process for these calls. */
void thread_attrs_set(const struct thread_attrs *attrs)
{
    const int saved = errno;
    adopt_priority(attrs->priority);
    struct cpus cpus;
    cpus_of_thread(&cpus);
    if (memcmp(&cpus, &attrs->cpus, sizeof cpus) != 0)
        cpus_confine(&attrs->cpus);
    if (clock_slack() != attrs->slack)
        clock_restore_slack(attrs->slack);
    namespaces_enter(&attrs->namespaces);
    pthread_sigmask(SIG_SETMASK, &attrs->mask, NULL);
    errno = saved;
}
