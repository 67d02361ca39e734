/* Fibers that hold their workers until the test lets them go. */
#ifndef TWILL_TESTS_RUNTIME_STUCK_H
#define TWILL_TESTS_RUNTIME_STUCK_H

#include <semaphore.h>
#include <unistd.h>

#include "support/bodies.h"

enum { MOST_STUCK = 64 };

static struct {
    sem_t gate;
    atomic_bool is_open;
    atomic_int inside;
    twill_fiber *fibers[MOST_STUCK];
    int count;
} stuck;

static inline int block_in_kernel(void *unused)
{
    const pid_t thread = gettid();
    stuck.inside++;
    while (sem_wait(&stuck.gate) != 0)
        CHECK_EQ(errno, EINTR);
    CHECK_EQ(gettid(), thread);
    return unused != NULL;
}

static inline int compute_until_released(void *unused)
{
    stuck.inside++;
    while (!stuck.is_open)
        continue;
    return unused != NULL;
}

/* Starts `count` more, and waits until `inside` in all have a worker. */
static inline void get_stuck(twill_runtime *runtime, twill_fn how, int count, int inside)
{
    if (stuck.count == 0) {
        CHECK_OK(sem_init(&stuck.gate, 0, 0));
        stuck.is_open = false;
        stuck.inside = 0;
    }
    while (count-- > 0)
        stuck.fibers[stuck.count++] = must_spawn_on(runtime, how, NULL);
    while (stuck.inside < inside)
        CHECK_OK(twill_sleep(100 * TWILL_US));
}

static inline void release_stuck(void)
{
    stuck.is_open = true;
    for (int i = 0; i < stuck.count; i++)
        CHECK_OK(sem_post(&stuck.gate));
    while (stuck.count > 0)
        CHECK_OK(must_join(stuck.fibers[--stuck.count]));
    CHECK_OK(sem_destroy(&stuck.gate));
}

static inline twill_runtime *start_runtime_with(const twill_options *options)
{
    twill_runtime *runtime = NULL;
    CHECK_OK(twill_runtime_new(&runtime, options));
    return runtime;
}

#endif
