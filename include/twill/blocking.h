/* Running code that blocks its thread, without holding up a worker. */
#ifndef TWILL_BLOCKING_H
#define TWILL_BLOCKING_H

#include <twill/base.h>
#include <twill/locks.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/**
 * Runs fn on a helper thread and returns its result. fn starts with the caller's errno, and the
 * caller gets fn's. It also starts with the caller's floating-point modes, and a change to those
 * ends with it. Guards a lifetime. A plain thread, or a fiber with its own, just calls fn.
 *
 * The job acts for the calling fiber. It reads and sets that fiber's keys, and starts with its
 * shields and its stretch's deadline. Once the fiber is cancelled, twill_cancelled says so in the
 * job, and the job's twill calls give -ECANCELED. In all else it is a plain thread.
 *
 * Helpers belong to the caller's runtime, and have its signal mask, priority, CPUs and namespaces;
 * fn should leave those as it found them. They start on demand, and end after two idle seconds. A
 * runtime runs at most 512 such jobs at once, and further ones queue in order. twill's own calls
 * have other helpers.
 *
 * In a simulation the helper is a fiber with a stack of 8 MiB, so fn may wait only in twill's
 * calls.
 *
 * If fn cannot be started, the result is -EINVAL, -EAGAIN or -ENOMEM.
 */
TWILL_API int twill_blocking(twill_fn fn, void *arg);

/** How to run a job. Write TWILL_BLOCKING_OPTIONS(.limit = &database_slots). */
typedef struct twill_blocking_options {
    size_t size;
    twill_time start_by;          /* how long to wait for a permit and a helper; default for ever */
    twill_sem *limit;             /* the job holds one permit; default none */
    void (*on_cancel)(void *arg); /* makes the job return soon; default none */
} twill_blocking_options;
#define TWILL_BLOCKING_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_blocking_options, __VA_ARGS__)

/**
 * As twill_blocking, but until fn has started it fails as any wait does, with -ETIMEDOUT,
 * -ECANCELED or -EINTR, and fn is then never called. Once fn has started, it waits for the result.
 *
 * If the caller is cancelled while fn runs, on_cancel(arg) is called once, on the calling fiber and
 * under a shield. It may wait. fn may be just starting or have just returned, so the hook must be
 * harmless then, and fn should look at twill_cancelled before it blocks. The hook sees no keys,
 * since the job has them. On a plain thread it is never called. With a hook, even a fiber that has
 * its own thread runs fn on a helper.
 */
TWILL_API int twill_blocking_with(twill_fn fn, void *arg, const twill_blocking_options *options);

TWILL_END_DECLS

#endif
