/* How a user gives a deadline to a call that takes none. */
#ifndef TWILL_TESTS_LIBC_REAL_SCOPED_H
#define TWILL_TESTS_LIBC_REAL_SCOPED_H

#include "support/fibers.h"

/* Runs fn(arg) in a scope of its own, unless it is too late, and returns what closing gives. */
static inline int run_until(twill_time deadline, twill_fn fn, void *arg)
{
    twill_scope *scope = NULL;
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.deadline = deadline)));
    const int spawned = twill_scope_spawn(scope, fn, arg, TWILL_FOREVER);
    CHECK(spawned == 0 || spawned == -ECANCELED);
    return twill_scope_close(scope);
}

#endif
