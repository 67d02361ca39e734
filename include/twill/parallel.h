/* A loop whose iterations run on every worker. */
#ifndef TWILL_PARALLEL_H
#define TWILL_PARALLEL_H

#include <twill/base.h>
#include <twill/runtime.h>

TWILL_BEGIN_DECLS

/** Does the iterations from `begin` up to, but not including, `end`. A negative result is an error.
 */
typedef int (*twill_range_fn)(void *arg, size_t begin, size_t end);

/** How to run a loop. Write TWILL_PARALLEL_OPTIONS(.runtime = pool). */
typedef struct twill_parallel_options {
    size_t size;
    twill_runtime
        *runtime; /* default: the caller's; a plain thread that names none runs it alone */
    size_t limit; /* the most calls of fn at once; default: one for each worker */
} twill_parallel_options;
#define TWILL_PARALLEL_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_parallel_options, __VA_ARGS__)

/**
 * Splits the iterations from 0 up to n into ranges, and calls fn once for each, on fibers that have
 * the caller's priority. The ranges are sized by how long they take, so uneven work spreads evenly.
 * fn may wait, and may run loops of its own. Guards a lifetime.
 *
 * After an error, or once the caller is cancelled, no more ranges begin, and the calls under way
 * are cancelled.
 *
 * Returns 0 if every iteration was done; and otherwise the first error, -ECANCELED, or an error of
 * twill_spawn_with if not one fiber could be started.
 */
TWILL_API int twill_parallel_for(size_t n, twill_range_fn fn, void *arg,
                                 const twill_parallel_options *options);

TWILL_END_DECLS

#endif
