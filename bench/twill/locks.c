/* The mutex, the read-write lock and the semaphore, each shared by bench->param fibers. */
#include "workloads.h"

#include <stdatomic.h>

enum { READS_PER_WRITE = 15, PERMITS = 8, HASH_STEPS = 600 };

struct locked_counter {
    twill_mutex mutex;
    uint64_t value;
    uint64_t steps_each;
};

static int add_under_mutex(void *arg)
{
    struct locked_counter *counter = arg;
    for (uint64_t left = counter->steps_each; left > 0; left--) {
        twill_mutex_lock(&counter->mutex);
        counter->value++;
        twill_mutex_unlock(&counter->mutex);
    }
    return 0;
}

uint64_t mutex_round(const struct bench *bench, uint64_t repeats)
{
    struct locked_counter counter = {.steps_each = repeats};
    join_group(spawn_group(bench->param, add_under_mutex, &counter), bench->param);
    bench_check(counter.value == bench->param * repeats, "no addition is lost");
    return counter.value;
}

/* About a microsecond of work, in steps that each need the one before. */
static uint64_t hash_slowly(uint64_t value)
{
    for (unsigned step = 0; step < HASH_STEPS; step++)
        value = (value ^ value >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    return value;
}

struct locked_digest {
    twill_mutex mutex;
    uint64_t digest;
    uint64_t updates;
    uint64_t updates_each;
};

static int hash_outside_and_inside(void *arg)
{
    struct locked_digest *shared = arg;
    for (uint64_t left = shared->updates_each; left > 0; left--) {
        const uint64_t own = hash_slowly(left);
        bench_check(own != 0, "only 0 hashes to 0"); /* and so the work stays outside the lock */
        twill_mutex_lock(&shared->mutex);
        shared->digest = hash_slowly(shared->digest ^ own);
        shared->updates++;
        twill_mutex_unlock(&shared->mutex);
    }
    return 0;
}

uint64_t held_lock_round(const struct bench *bench, uint64_t repeats)
{
    struct locked_digest shared = {.updates_each = repeats};
    join_group(spawn_group(bench->param, hash_outside_and_inside, &shared), bench->param);
    bench_check(shared.updates == bench->param * repeats, "no update is lost");
    return shared.updates;
}

struct locked_pair {
    twill_rwlock lock;
    uint64_t first;
    uint64_t second;
    uint64_t writes_each;
};

static int read_mostly(void *arg)
{
    struct locked_pair *pair = arg;
    for (uint64_t left = pair->writes_each; left > 0; left--) {
        for (unsigned i = 0; i < READS_PER_WRITE; i++) {
            twill_rwlock_read(&pair->lock);
            bench_check(pair->first == pair->second, "no reader sees half a write");
            twill_rwlock_read_unlock(&pair->lock);
        }
        twill_rwlock_write(&pair->lock);
        pair->first++;
        pair->second++;
        twill_rwlock_write_unlock(&pair->lock);
    }
    return 0;
}

uint64_t rwlock_round(const struct bench *bench, uint64_t repeats)
{
    struct locked_pair pair = {.writes_each = repeats};
    join_group(spawn_group(bench->param, read_mostly, &pair), bench->param);
    bench_check(pair.first == bench->param * repeats, "no write is lost");
    return pair.first * (READS_PER_WRITE + 1);
}

struct permits {
    twill_sem sem;
    atomic_uint holders;
    uint64_t steps_each;
};

static int yield_holding_permit(void *arg)
{
    struct permits *permits = arg;
    for (uint64_t left = permits->steps_each; left > 0; left--) {
        MUST(twill_sem_acquire(&permits->sem, 1, TWILL_FOREVER));
        bench_check(++permits->holders <= PERMITS, "holders never outnumber permits");
        MUST(twill_yield());
        permits->holders--;
        twill_sem_release(&permits->sem, 1);
    }
    return 0;
}

uint64_t semaphore_round(const struct bench *bench, uint64_t repeats)
{
    struct permits permits = {.steps_each = repeats};
    twill_sem_release(&permits.sem, PERMITS);
    join_group(spawn_group(bench->param, yield_holding_permit, &permits), bench->param);
    MUST(twill_sem_acquire(&permits.sem, PERMITS, TWILL_NOWAIT));
    return bench->param * repeats;
}
