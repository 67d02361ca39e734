/* Running code that blocks its thread, without holding up a worker. */
#ifndef TWILL_BLOCKING_H
#define TWILL_BLOCKING_H

#include <twill/base.h>

TWILL_BEGIN_DECLS

/**
 * Runs fn on a helper thread and returns its result. fn starts with the caller's errno, and the
 * caller gets fn's. It also starts with the caller's floating-point modes, and a change to those
 * ends with it. Guards a lifetime. A plain thread just calls fn.
 *
 * Helpers belong to the caller's runtime, and have its signal mask, priority, CPUs and namespaces;
 * fn should leave those as it found them. They start on demand, and end after two idle seconds. A
 * runtime runs at most 512 such jobs at once, and further ones queue in order. twill's own calls
 * have other helpers.
 *
 * If fn cannot be started, the result is -EINVAL, -EAGAIN, -ENOMEM, or -ENOTSUP in a simulation.
 */
TWILL_API int twill_blocking(twill_fn fn, void *arg);

TWILL_END_DECLS

#endif
