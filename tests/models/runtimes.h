/* What the models that run a whole runtime share. */
#ifndef TWILL_TESTS_MODEL_RUNTIMES_H
#define TWILL_TESTS_MODEL_RUNTIMES_H

#include <twill/chan.h>
#include <twill/fiber.h>
#include <twill/locks.h>
#include <twill/runtime.h>
#include <twill/scope.h>
#include <twill/time.h>

#include "base/atomic.h"
#include "model.h"

static twill_runtime *runtime;

static inline void start_runtime(unsigned workers, size_t queue_capacity)
{
    EXPECT(twill_runtime_new(&runtime, TWILL_OPTIONS(.workers = workers, .stack_size = 32 * 1024,
                                                     .queue_capacity = queue_capacity,
                                                     .max_spare_workers = TWILL_NO_SPARES,
                                                     .backend = TWILL_BACKEND_EPOLL)) == 0);
}

static inline void end_runtime(void)
{
    EXPECT(twill_runtime_free(runtime) == 0);
    EXPECT(model_live_blocks() == 0);
}

static inline twill_fiber *spawn(twill_fn fn, void *arg)
{
    twill_fiber *fiber;
    EXPECT(twill_spawn_with(&fiber, fn, arg, TWILL_FIBER_OPTIONS(.runtime = runtime)) == 0);
    return fiber;
}

static inline int join(twill_fiber *fiber)
{
    int result;
    EXPECT(twill_join(fiber, &result, TWILL_FOREVER) == 0);
    return result;
}

/* Lets the workers get further, by an amount that varies. */
static inline void nap_up_to(unsigned most)
{
    for (unsigned naps = model_choose(most); naps > 0; naps--)
        (void)twill_sleep(TWILL_MS);
}

/* The same, in steps that leave the clock alone. */
static inline void dawdle_up_to(unsigned most)
{
    for (unsigned steps = model_choose(most); steps > 0; steps--)
        (void)twill_runtime_workers(runtime);
}

#endif
