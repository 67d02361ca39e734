/*
 * The attributes that a thread passes on to the threads and processes that it starts. twill's
 * threads are started by whoever first needs one, so each then sets those that it should have had.
 * None of these calls touches errno.
 */
#ifndef TWILL_OS_THREAD_ATTRS_H
#define TWILL_OS_THREAD_ATTRS_H

#include <signal.h>

#include "os/cpus.h"
#include "os/namespaces.h"

struct priority {
    int policy;
    int level; /* within a real-time policy */
    int nice;
    int io;
};

struct thread_attrs {
    sigset_t mask;
    long slack;
    struct priority priority;
    struct namespaces namespaces;
    struct cpus cpus;
};

/* What a thread that the caller started now would get, ignoring cpus_bind. */
void thread_attrs_get(struct thread_attrs *out);
struct priority priority_of_thread(void);

/* Sets them on the calling thread, as far as its privileges allow. */
void thread_attrs_set(const struct thread_attrs *attrs);

#endif
