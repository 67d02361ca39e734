/* Scopes: groups of fibers in which no child outlives its scope. */
#ifndef TWILL_SCOPE_H
#define TWILL_SCOPE_H

#include <twill/base.h>
#include <twill/fiber.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** A group of fibers that are cancelled together and awaited together. */
typedef struct twill_scope twill_scope;

/** How to open a scope. Write TWILL_SCOPE_OPTIONS(.limit = 8). */
typedef struct twill_scope_options {
    size_t size;
    twill_time deadline; /* cancels the children when it passes; default none */
    size_t limit;        /* spawn waits while this many children run; default none */
    int64_t priority;    /* of the children; default: that of whoever spawns each */
    const char *name;    /* of each child that is given none, for reports; it is copied */
} twill_scope_options;
#define TWILL_SCOPE_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_scope_options, __VA_ARGS__)

/**
 * Opens a scope, which the calling fiber must close before it ends. A child's error, or cancelling
 * the opener, cancels the children. Nothing in a scope cancels its opener. Fiber only.
 *
 * Returns 0, -EINVAL, -ENOMEM or -EPERM.
 */
TWILL_API int twill_scope_open(twill_scope **out, const twill_scope_options *options);

/**
 * Starts fn(arg) as a child, on the opener's runtime. Any fiber or thread may call it until
 * twill_scope_close returns. It waits only while the scope is at its limit.
 *
 * It fails as twill_spawn does, as any wait does, and with -ECANCELED once the scope is cancelled,
 * or has closed while the caller's runtime was paused.
 */
TWILL_API int twill_scope_spawn(twill_scope *scope, twill_fn fn, void *arg, twill_time deadline);

/**
 * As twill_scope_spawn, with options, which fail as in twill_spawn_with. A name or priority there
 * goes before the scope's. Naming a runtime other than the opener's gives -EINVAL.
 */
TWILL_API int twill_scope_spawn_with(twill_scope *scope, twill_fn fn, void *arg,
                                     const twill_fiber_options *options, twill_time deadline);

/** Cancels the children and refuses new ones. NULL is ignored. */
TWILL_API void twill_scope_cancel(twill_scope *scope);

/**
 * Waits until the scope has no children. Guards a lifetime.
 *
 * Returns 0, -ETIMEDOUT, or -EDEADLK from one of the children.
 */
TWILL_API int twill_scope_wait(twill_scope *scope, twill_time deadline);

/**
 * Waits for every child, frees the scope, and returns what first cancelled it: a child's error,
 * -ETIMEDOUT, -ECANCELED (the opener was), or 0 (twill_scope_cancel, or nothing). If a cancelled
 * child never ran, for want of a stack, it returns -ENOMEM instead.
 *
 * Only the opener may close a scope; anyone else gets -EPERM and leaves it open.
 */
TWILL_API int twill_scope_close(twill_scope *scope);

TWILL_END_DECLS

#endif
