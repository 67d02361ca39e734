/*
 * A thread's C++ exceptions. Each C++ runtime in the process keeps them in a thread-local record,
 * which the Itanium ABI defines. twill links to no such runtime, and finds those that are there.
 *
 * A program that had none at first may load one at any time. It cannot throw without using that
 * runtime's thread-locals, which changes the thread's TLS generation. So a switch compares that
 * number, and looks through the loaded libraries only when it has changed.
 */
#ifndef TWILL_OS_EXCEPTIONS_H
#define TWILL_OS_EXCEPTIONS_H

#include "arch/thread_local.h"
#include "base/compiler.h"

enum { MAX_CXX_RUNTIMES = 8 };

/* The ABI's __cxa_eh_globals. */
struct exception_record {
    void *caught;      /* the chain of those being handled */
    unsigned uncaught; /* thrown, and not yet caught */
};

/* What one thread needs to tell quickly that it has no exceptions. */
struct exception_watch {
    const struct exception_record *record; /* the thread's, or an empty one */
    uintptr_t generation;                  /* `record` is the only one while the thread has this */
    unsigned runtimes;                     /* how many were known then */
};

struct saved_exceptions {
    struct exception_record records[MAX_CXX_RUNTIMES];
    unsigned count;
};

/* False if the calling thread may have loaded a library since the watch was brought up to date. */
static ALWAYS_INLINE bool exceptions_watch_is_current(const struct exception_watch *watch)
{
    return likely(tls_generation() == watch->generation);
}

/* Unless this is 0, call exceptions_take. It is a word, so that a switch can test it with another.
 */
static ALWAYS_INLINE uintptr_t exceptions_may_exist(const struct exception_watch *watch)
{
    /* Such a record is never unloaded, so it can be read whatever the generation. */
    const struct exception_record *const record = watch->record;
    return (uintptr_t)record->caught | record->uncaught | (tls_generation() ^ watch->generation);
}

/* Leaves the calling thread with no exceptions, and brings its watch up to date. */
void exceptions_take(struct exception_watch *watch, struct saved_exceptions *out);
/* On any thread that has none. */
void exceptions_restore(const struct saved_exceptions *saved);

/* Looks for C++ runtimes. It may wait for a dlopen on another thread, if that is loading one. */
void exceptions_find_runtimes(void);

/*
 * With TLS descriptors, the default on AArch64, a load may change the generation of the loading
 * thread alone. So a thread calls the first of these before it queues anything that another worker
 * could take, and a worker calls the second before it runs such work.
 */
void exceptions_notice_loads(void);
void exceptions_update_watch(struct exception_watch *watch);

#endif
