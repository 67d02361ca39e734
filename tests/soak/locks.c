/* The locks: each excludes whom it should, loses no update, and ends up free. */
#include "activity.h"

enum { MAX_PERMITS = 5, ONCES = ACTOR_STEPS };

struct guarded {
    twill_mutex mutex;
    twill_rwlock rwlock;
    twill_sem sem;
    twill_cond has_token, has_room;
    twill_once onces[ONCES];
    size_t runs[ONCES];
    int permits;
    atomic_int inside, writes;
    size_t count;
};

/* A lost update shows if anyone else gets in meanwhile. */
static void count_slowly(struct guarded *guarded, struct actor *actor)
{
    const size_t before = guarded->count;
    actor_dawdle(actor);
    guarded->count = before + 1;
}

static void use_mutex(struct actor *actor, void *state)
{
    struct guarded *guarded = state;
    if (actor_one_in(actor, 3))
        twill_mutex_lock(&guarded->mutex);
    else if (actor_gave_up(actor, twill_mutex_lock_until(&guarded->mutex, actor_deadline(actor))))
        return;
    count_slowly(guarded, actor);
    twill_mutex_unlock(&guarded->mutex);
    actor->progress++;
}

static void end_mutex(void *state, unsigned actors)
{
    struct guarded *guarded = state;
    CHECK_EQ(guarded->count, actors * ACTOR_STEPS);
    CHECK_OK(twill_mutex_lock_until(&guarded->mutex, TWILL_NOWAIT));
}

static bool lock_rwlock(struct actor *actor, twill_rwlock *lock, bool writes)
{
    if (actor_one_in(actor, 3)) {
        (writes ? twill_rwlock_write : twill_rwlock_read)(lock);
        return true;
    }
    const twill_time deadline = actor_deadline(actor);
    return !actor_gave_up(actor, writes ? twill_rwlock_write_until(lock, deadline)
                                        : twill_rwlock_read_until(lock, deadline));
}

static void use_rwlock(struct actor *actor, void *state)
{
    struct guarded *guarded = state;
    const bool writes = actor_one_in(actor, 4);
    if (!lock_rwlock(actor, &guarded->rwlock, writes))
        return;
    if (writes) {
        count_slowly(guarded, actor);
        tally(&guarded->writes, 1);
        twill_rwlock_write_unlock(&guarded->rwlock);
    } else {
        const size_t seen = guarded->count;
        actor_dawdle(actor);
        CHECK_EQ(guarded->count, seen);
        twill_rwlock_read_unlock(&guarded->rwlock);
    }
    actor->progress++;
}

static void end_rwlock(void *state, unsigned actors)
{
    struct guarded *guarded = state;
    (void)actors;
    CHECK_EQ(guarded->count, guarded->writes);
    CHECK_OK(twill_rwlock_write_until(&guarded->rwlock, TWILL_NOWAIT));
}

static void choose_permits(void *state, unsigned actors, struct test_rng *rng)
{
    struct guarded *guarded = state;
    (void)actors;
    guarded->permits = 1 + (int)test_rng_below(rng, MAX_PERMITS);
    twill_sem_release(&guarded->sem, (size_t)guarded->permits);
}

static void use_sem(struct actor *actor, void *state)
{
    struct guarded *guarded = state;
    const int wanted = 1 + (int)actor_below(actor, (uint32_t)guarded->permits);
    if (actor_gave_up(actor,
                      twill_sem_acquire(&guarded->sem, (size_t)wanted, actor_deadline(actor))))
        return;
    CHECK_LE(tally(&guarded->inside, wanted), guarded->permits);
    actor_dawdle(actor);
    tally(&guarded->inside, -wanted);
    const size_t first = actor_below(actor, (uint32_t)wanted + 1);
    twill_sem_release(&guarded->sem, first);
    twill_sem_release(&guarded->sem, (size_t)wanted - first);
    actor->progress++;
}

static void end_sem(void *state, unsigned actors)
{
    struct guarded *guarded = state;
    (void)actors;
    CHECK_OK(twill_sem_acquire(&guarded->sem, (size_t)guarded->permits, TWILL_NOWAIT));
    CHECK_EQ(twill_sem_acquire(&guarded->sem, 1, TWILL_NOWAIT), -ETIMEDOUT);
}

/* A bounded pile of tokens. One signal for each is enough only if a failed wait uses none. */
static void use_cond(struct actor *actor, void *state)
{
    struct guarded *guarded = state;
    const bool gives = actor_gives(actor);
    twill_cond *awaited = gives ? &guarded->has_room : &guarded->has_token;
    twill_cond *caused = gives ? &guarded->has_token : &guarded->has_room;
    twill_mutex_lock(&guarded->mutex);
    while (guarded->count == (gives ? (size_t)guarded->permits : 0)) {
        if (actor_gave_up(actor,
                          twill_cond_wait(awaited, &guarded->mutex, actor_deadline(actor)))) {
            twill_mutex_unlock(&guarded->mutex);
            return;
        }
    }
    guarded->count = gives ? guarded->count + 1 : guarded->count - 1;
    void (*const wake)(twill_cond *) =
        actor_one_in(actor, 16) ? twill_cond_broadcast : twill_cond_signal;
    const bool wakes_inside = actor_one_in(actor, 2);
    if (wakes_inside)
        wake(caused);
    twill_mutex_unlock(&guarded->mutex);
    if (!wakes_inside)
        wake(caused);
    actor->progress++;
}

static void end_cond(void *state, unsigned actors)
{
    (void)actors;
    CHECK_EQ(((struct guarded *)state)->count, 0);
}

struct first_run {
    struct guarded *guarded;
    struct actor *actor;
};

static int run_first(void *arg)
{
    const struct first_run *run = arg;
    actor_dawdle(run->actor);
    run->guarded->runs[run->actor->progress]++;
    return 7 - (int)run->actor->progress;
}

static void use_once(struct actor *actor, void *state)
{
    struct first_run run = {state, actor};
    CHECK_EQ(twill_once_run(&run.guarded->onces[actor->progress], run_first, &run),
             7 - (int)actor->progress);
    CHECK_EQ(run.guarded->runs[actor->progress++], 1);
}

static void end_once(void *state, unsigned actors)
{
    (void)actors;
    for (size_t i = 0; i < ONCES; i++)
        CHECK_EQ(((struct guarded *)state)->runs[i], 1);
}

#define SIZE sizeof(struct guarded)
const struct activity mutex_activity = {"mutex", SIZE, false, NULL, use_mutex, end_mutex};
const struct activity rwlock_activity = {"rwlock", SIZE, false, NULL, use_rwlock, end_rwlock};
const struct activity sem_activity = {"sem", SIZE, false, choose_permits, use_sem, end_sem};
const struct activity cond_activity = {"cond", SIZE, false, choose_permits, use_cond, end_cond};
const struct activity once_activity = {"once", SIZE, false, NULL, use_once, end_once};
