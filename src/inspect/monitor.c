#include "inspect/monitor.h"

#include <stdlib.h>

#include "base/memory.h"
#include "inspect/stall.h"
#include "trace/timeline.h"

/* The gdb extension starts from here. */
static struct monitor *volatile monitored_runtimes __attribute__((used));
static unsigned runtimes_made;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The child of a fork has none of its parent's runtimes. */
static void start_afresh(void)
{
    pthread_mutex_init(&lock, NULL);
    monitored_runtimes = NULL;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    (void)pthread_atfork(NULL, NULL, start_afresh);
}

int on_runtime_starting(struct twill_runtime *runtime, const twill_options *options)
{
    struct monitor *const monitor = memory_zeroed(1, sizeof *monitor);
    if (!monitor)
        return -ENOMEM;
    const int saved = errno;
    runtime->monitor = monitor;
    monitor->runtime = runtime;
    pthread_mutex_lock(&lock);
    monitor->number = ++runtimes_made;
    struct monitor *volatile *end = &monitored_runtimes;
    while (*end)
        end = &(*end)->next;
    *end = monitor;
    pthread_mutex_unlock(&lock);

    int error = 0;
    if (!runtime->scheduler.hooks.observer)
        error = timeline_start(&monitor->timeline, &runtime->scheduler, monitor->number,
                               options->measure_delays != 0);
    if (!error && options->stall_after > 0)
        error = stall_watch_start(&monitor->stalls, &runtime->scheduler, options->stall_after);
    errno = saved;
    return error;
}

void on_runtime_stopped(struct twill_runtime *runtime)
{
    struct monitor *const monitor = runtime->monitor;
    if (!monitor)
        return;
    const int saved = errno;
    pthread_mutex_lock(&lock);
    struct monitor *volatile *link = &monitored_runtimes;
    while (*link && *link != monitor)
        link = &(*link)->next;
    if (*link)
        *link = monitor->next;
    pthread_mutex_unlock(&lock);
    if (monitor->stalls)
        stall_watch_stop(monitor->stalls);
    if (monitor->timeline)
        timeline_stop(monitor->timeline);
    free(monitor);
    errno = saved;
}

void monitor_for_each(void (*visit)(struct monitor *, void *), void *arg)
{
    pthread_mutex_lock(&lock);
    for (struct monitor *monitor = monitored_runtimes; monitor; monitor = monitor->next)
        visit(monitor, arg);
    pthread_mutex_unlock(&lock);
}
