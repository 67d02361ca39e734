/* Small fiber bodies and steps that many tests share. */
#ifndef TWILL_TESTS_BODIES_H
#define TWILL_TESTS_BODIES_H

#include "fibers.h"

static inline int do_nothing(void *unused)
{
    (void)unused;
    return 0;
}

static inline int return_int_at(void *value)
{
    return *(const int *)value;
}

static inline int count_one(void *counter)
{
    atomic_fetch_add((atomic_int *)counter, 1);
    return 0;
}

static inline int sleep_forever(void *unused)
{
    (void)unused;
    return twill_sleep_until(TWILL_FOREVER);
}

static inline int count_once_cancelled(void *counter)
{
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    return count_one(counter);
}

static inline int wait_for_group(void *group)
{
    return twill_waitgroup_wait(group, TWILL_FOREVER);
}

static inline int finish_job(void *group)
{
    twill_waitgroup_done(group);
    return 0;
}

/* Keeps its worker awake and switching until the atomic_bool is set. */
static inline int yield_until_set(void *flag)
{
    YIELD_UNTIL(atomic_load((atomic_bool *)flag));
    return 0;
}

static inline int set_flag(void *flag)
{
    atomic_store((atomic_bool *)flag, true);
    return 0;
}

/* On a runtime of one worker, gives a few other fibers ample turns to reach their next wait. */
static inline void let_others_block(void)
{
    for (int turn = 0; turn < 500; turn++)
        (void)twill_yield();
}

/* On a runtime of one worker, starts a fiber and lets it run until it waits. */
static inline twill_fiber *spawn_until_blocked(twill_fn fn, void *arg)
{
    twill_fiber *fiber = must_spawn(fn, arg);
    let_others_block();
    return fiber;
}

/* On a runtime of one worker, checks that fiber does not end when it is given the chance. */
#define CHECK_BLOCKED(fiber) \
    (let_others_block(), CHECK_EQ(twill_join(fiber, NULL, TWILL_NOWAIT), -ETIMEDOUT))

/* Keeps the caller's thread busy, without entering the scheduler. */
static inline void compute_for(int64_t ns)
{
    const twill_time end = twill_after(ns);
    while (twill_now() < end)
        continue;
}

/* Two of these empty their worker's queues at every turn, yet never let it sleep. */
static inline int compute_and_nap_until_set(void *flag)
{
    while (!atomic_load((atomic_bool *)flag)) {
        compute_for(20 * TWILL_US);
        CHECK_OK(twill_sleep(10 * TWILL_US));
    }
    return 0;
}

static inline void send_int(twill_chan *chan, int value)
{
    CHECK_OK(twill_chan_send(chan, &value, TWILL_FOREVER));
}

static inline int recv_int(twill_chan *chan)
{
    int value = 0;
    CHECK_OK(twill_chan_recv(chan, &value, TWILL_FOREVER));
    return value;
}

/* Returns the item, or the error. */
static inline int recv_one(void *chan)
{
    int value = 0;
    const int result = twill_chan_recv(chan, &value, TWILL_FOREVER);
    return result < 0 ? result : value;
}

static inline int send_one(void *chan)
{
    return twill_chan_send(chan, &(int){1}, TWILL_FOREVER);
}

/* Takes every permit there is, and returns how many. */
static inline size_t drain_permits(twill_sem *sem)
{
    size_t permits = 0;
    while (twill_sem_acquire(sem, 1, TWILL_NOWAIT) == 0)
        permits++;
    return permits;
}

#endif
