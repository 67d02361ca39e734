/* Makes calls at the same time as its starter: as a fiber beside a fiber, and else as a thread. */
#ifndef TWILL_TESTS_DIFFERENTIAL_COMPANION_H
#define TWILL_TESTS_DIFFERENTIAL_COMPANION_H

#include "support/fibers.h"

struct companion {
    twill_fiber *fiber;
    struct test_thread thread;
};

/* It lets the companion go first, though nothing depends on that. */
static inline void companion_start(struct companion *companion, twill_fn fn, void *arg)
{
    companion->fiber = NULL;
    if (twill_runtime_self()) {
        companion->fiber = must_spawn(fn, arg);
        CHECK_OK(twill_yield());
    } else {
        must_start_thread(&companion->thread, fn, arg);
        (void)sched_yield();
    }
}

static inline void companion_join(struct companion *companion)
{
    CHECK_OK(companion->fiber ? must_join(companion->fiber) : must_join_thread(&companion->thread));
}

#endif
