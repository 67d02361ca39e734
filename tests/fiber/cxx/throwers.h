/* Fibers that wait with exceptions in hand. Each takes a struct handlers. */
#ifndef TWILL_TESTS_THROWERS_H
#define TWILL_TESTS_THROWERS_H

#include "handlers.h"
#include "support/bodies.h"

static inline void yield_once(void)
{
    CHECK_OK(twill_yield());
}

static inline void change_worker(void)
{
    const int workers = (int)twill_runtime_workers(twill_runtime_self());
    CHECK_OK(twill_pin((twill_worker_index() + 1) % workers));
    twill_unpin();
    yield_once();
}

static inline int throw_and_move(void *arg)
{
    const struct handlers *const handlers = arg;
    for (int round = 0; round < 5; round++)
        CHECK(handlers->keeps_its_exceptions(change_worker));
    return 0;
}

static inline int throw_in_a_crowd(void *handlers)
{
    twill_fiber *fibers[8];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(throw_and_move, handlers);
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_OK(must_join(fibers[i]));
    return 0;
}

#endif
