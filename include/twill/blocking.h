/* Running code that blocks its thread, without holding up a worker. */
#ifndef TWILL_BLOCKING_H
#define TWILL_BLOCKING_H

#include <twill/base.h>

TWILL_BEGIN_DECLS

/**
 * Runs fn on a helper thread and returns its result. fn starts with the caller's errno, and the
 * caller gets fn's. Guards a lifetime. A plain thread just calls fn.
 *
 * The process shares one set of helpers. They start on demand, block every asynchronous signal, and
 * end after two idle seconds. There are at most 512, and further jobs queue in order.
 *
 * If fn cannot be started, the result is -EINVAL, -EAGAIN, -ENOMEM, or -ENOTSUP in a simulation.
 */
TWILL_API int twill_blocking(twill_fn fn, void *arg);

TWILL_END_DECLS

#endif
