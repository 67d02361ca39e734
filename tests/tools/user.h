/* A user's program: only the public interface, and no atomics that a tool could take for order. */
#ifndef TWILL_TESTS_TOOLS_USER_H
#define TWILL_TESTS_TOOLS_USER_H

#include <stdio.h>
#include <stdlib.h>

#include <twill.h>

TWILL_BEGIN_DECLS

#define MUST(condition)    \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* Each scenario is the main fiber of a runtime with three workers. */
int sound(void *unused);
int exit_with_fibers_parked(void *unused);
int keep_channels(void *unused);
int throw_across_waits(void *unused);
void use_each_backend(void);

int overflow_a_local(void *unused);
int overflow_a_block(void *unused);
int receive_into_too_little(void *unused);
int leak_a_block(void *unused);
int race_on_two_workers(void *unused);
int race_on_one_worker(void *unused);
int write_under_a_read_lock(void *unused);

static inline twill_fiber *start(twill_fn fn, void *arg)
{
    twill_fiber *fiber = NULL;
    MUST(twill_spawn(&fiber, fn, arg) == 0);
    return fiber;
}

static inline void finish(twill_fiber *fiber)
{
    int result = -1;
    MUST(twill_join(fiber, &result, TWILL_FOREVER) == 0 && result == 0);
}

/* Runs several fibers of fn at once. */
static inline void crowd(twill_fn fn, void *arg)
{
    twill_fiber *fibers[4];
    for (size_t i = 0; i < 4; i++)
        fibers[i] = start(fn, arg);
    for (size_t i = 0; i < 4; i++)
        finish(fibers[i]);
}

TWILL_END_DECLS

#endif
