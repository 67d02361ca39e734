/* One bug in each scenario, in a function whose name begins with the scenario's. */
#include <sched.h>
#include <stdatomic.h>

#include "user.h"

static volatile size_t sixteen = 16;

int overflow_a_local(void *unused)
{
    char buffer[16] = {0};
    MUST(twill_sleep(TWILL_MS) == 0);
    buffer[sixteen] = 1;
    return unused != NULL || buffer[0] != 0;
}

int overflow_a_block(void *unused)
{
    volatile char *block = malloc(sixteen);
    MUST(block != NULL && twill_sleep(TWILL_MS) == 0);
    block[sixteen] = 1;
    free((void *)block);
    return unused != NULL;
}

int receive_into_too_little(void *unused)
{
    twill_chan *chan;
    const char item[24] = {0};
    void *block = malloc(sixteen);
    MUST(twill_chan_new(&chan, sizeof item, 1) == 0);
    MUST(twill_chan_send(chan, item, TWILL_NOWAIT) == 0);
    MUST(twill_chan_recv(chan, block, TWILL_NOWAIT) == 0);
    twill_chan_free(chan);
    free(block);
    return unused != NULL;
}

int leak_a_block(void *unused)
{
    /* Several, since a stale copy of one address may survive in a register. */
    for (int i = 0; i < 8; i++) {
        void *volatile block = malloc(sixteen);
        MUST(block != NULL && twill_yield() == 0);
    }
    return unused != NULL;
}

/* Relaxed operations steer the fibers without ordering them. */
static atomic_int steps;
/* A word to itself: ThreadSanitizer remembers only a few accesses to each. */
static int64_t victim;

static void step(void)
{
    atomic_fetch_add_explicit(&steps, 1, memory_order_relaxed);
}

static void hold_worker_until(int count)
{
    while (atomic_load_explicit(&steps, memory_order_relaxed) < count)
        sched_yield();
}

static int race_on_two_workers_once(void *unused)
{
    victim++;
    step();
    return unused != NULL;
}

int race_on_two_workers(void *unused)
{
    twill_fiber *rival = start(race_on_two_workers_once, NULL);
    hold_worker_until(1);
    victim++;
    finish(rival);
    return unused != NULL;
}

static int hold_worker(void *unused)
{
    step();
    hold_worker_until(4);
    return unused != NULL;
}

static int race_on_one_worker_once(void *unused)
{
    victim++;
    step();
    return unused != NULL;
}

/* The other workers are kept busy, so the rivals run one after the other, on the same stack. */
int race_on_one_worker(void *unused)
{
    twill_fiber *holders[] = {start(hold_worker, NULL), start(hold_worker, NULL)};
    hold_worker_until(2);
    twill_fiber *rivals[] = {start(race_on_one_worker_once, NULL),
                             start(race_on_one_worker_once, NULL)};
    for (size_t i = 0; i < 2; i++) {
        finish(rivals[i]);
        finish(holders[i]);
    }
    return unused != NULL;
}

static int write_under_a_read_lock_once(void *lock)
{
    twill_rwlock_read(lock);
    victim++;
    twill_rwlock_read_unlock(lock);
    step();
    return 0;
}

int write_under_a_read_lock(void *unused)
{
    twill_rwlock lock = {0};
    twill_fiber *rival = start(write_under_a_read_lock_once, &lock);
    hold_worker_until(1);
    MUST(write_under_a_read_lock_once(&lock) == 0);
    finish(rival);
    return unused != NULL;
}
