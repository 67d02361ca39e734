#include "debug/watch.h"

#include <stdlib.h>

#include "base/memory.h"
#include "debug/stall.h"
#include "debug/timeline.h"

/* The gdb extension starts from here. */
static struct watch *volatile watched_runtimes __attribute__((used));
static unsigned runtimes_made;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The child of a fork has none of its parent's runtimes. */
static void start_afresh(void)
{
    pthread_mutex_init(&lock, NULL);
    watched_runtimes = NULL;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    (void)pthread_atfork(NULL, NULL, start_afresh);
}

int on_runtime_starting(struct twill_runtime *runtime, const twill_options *options)
{
    struct watch *const watch = memory_zeroed(1, sizeof *watch);
    if (!watch)
        return -ENOMEM;
    const int saved = errno;
    runtime->watch = watch;
    watch->runtime = runtime;
    pthread_mutex_lock(&lock);
    watch->number = ++runtimes_made;
    struct watch *volatile *end = &watched_runtimes;
    while (*end)
        end = &(*end)->next;
    *end = watch;
    pthread_mutex_unlock(&lock);

    int error = 0;
    if (!runtime->scheduler.observer)
        error = timeline_start(&watch->timeline, &runtime->scheduler, watch->number,
                               options->measure_delays != 0);
    if (!error && options->stall_after > 0)
        error = stall_watch_start(&watch->stalls, &runtime->scheduler, options->stall_after);
    errno = saved;
    return error;
}

void on_runtime_stopped(struct twill_runtime *runtime)
{
    struct watch *const watch = runtime->watch;
    if (!watch)
        return;
    const int saved = errno;
    pthread_mutex_lock(&lock);
    struct watch *volatile *link = &watched_runtimes;
    while (*link && *link != watch)
        link = &(*link)->next;
    if (*link)
        *link = watch->next;
    pthread_mutex_unlock(&lock);
    if (watch->stalls)
        stall_watch_stop(watch->stalls);
    if (watch->timeline)
        timeline_stop(watch->timeline);
    free(watch);
    errno = saved;
}

void watch_for_each(void (*visit)(struct watch *, void *), void *arg)
{
    pthread_mutex_lock(&lock);
    for (struct watch *watch = watched_runtimes; watch; watch = watch->next)
        visit(watch, arg);
    pthread_mutex_unlock(&lock);
}
