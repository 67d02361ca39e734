/*
 * Waiting for a handle with no stack, so that an idle connection costs a few hundred bytes.
 *
 * A fiber that waits so is a fiber like any other: it can be joined, cancelled and interrupted, it
 * counts towards its scope and its runtime, and dumps show it. Only one fiber at a time can wait so
 * for a handle. The handle may be aborted meanwhile, or closed if the fiber will not touch it
 * again.
 */
#ifndef TWILL_STACKLESS_H
#define TWILL_STACKLESS_H

#include <twill/fiber.h>
#include <twill/io.h>
#include <twill/scope.h>

TWILL_BEGIN_DECLS

/**
 * What a fiber runs when its wait is over, exactly once, as for twill_spawn. `status` is 0 if the
 * handle has input, a client to accept, an end or an error to report. Now and then a read finds
 * nothing even so, and waits as usual. Otherwise `status` is -ETIMEDOUT, -ECANCELED, -EINTR, -EBADF
 * if the handle was aborted or closed, or an error that stands for the read's.
 */
typedef int (*twill_ready_fn)(void *arg, int status);

/**
 * As twill_spawn, but the fiber calls fn only once io is readable or the deadline has passed, and
 * has no stack until then.
 *
 * It fails as twill_spawn does, and with -EBUSY if another fiber waits so for io.
 */
TWILL_API int twill_spawn_when_readable(twill_fiber **out, twill_io *io, twill_ready_fn fn,
                                        void *arg, twill_time deadline);

/**
 * The same for a child of a scope. The deadline also ends the caller's wait for room.
 *
 * It fails as twill_scope_spawn does, and with -EBUSY.
 */
TWILL_API int twill_scope_spawn_when_readable(twill_scope *scope, twill_io *io, twill_ready_fn fn,
                                              void *arg, twill_time deadline);

/**
 * Keeps the calling fiber from ending when its function returns. It then gives up its stack, waits
 * as above, and goes on with fn, so arg must not point into that stack. If the function returns an
 * error, fn gets that at once as its status. It never switches. Fiber only.
 *
 * The fiber keeps its handle, scope, name, priority and keys' values, and its result is that of its
 * last function. Pins and shields end with each function, which must close the scopes it opened.
 *
 * Returns 0, -EINVAL, -EBUSY if a fiber waits so for io or the caller has a continuation already,
 * or -EPERM on a plain thread or in a key's destructor.
 */
TWILL_API int twill_continue_when_readable(twill_io *io, twill_ready_fn fn, void *arg,
                                           twill_time deadline);

TWILL_END_DECLS

#endif
