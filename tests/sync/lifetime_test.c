/*
 * An object may be freed straight after its last use, while the call that released that user is
 * still returning. The sanitizers see any later touch; a plain build sees a write to a lock.
 */
#include <stdlib.h>
#include <string.h>

#include "support/bodies.h"

union object {
    twill_mutex mutex;
    twill_rwlock rwlock;
    twill_sem sem;
    twill_waitgroup group;
    struct {
        twill_mutex mutex;
        twill_cond cond;
    } monitor;
};

/* The owner lets another party loose on an object, makes its own last use, and frees it. */
struct race {
    twill_runtime *other_runtime;
    struct test_rng rng;
    size_t capacity;
    atomic_bool started;
    twill_fn other;
    void *object;
};

static int announce_and_act(void *arg)
{
    struct race *race = arg;
    const twill_fn other = race->other;
    void *object = race->object;
    race->started = true;
    compute_for(500);
    return other(object);
}

/* Returns when the other party is about to act, or just has. */
static twill_fiber *loose(struct race *race, twill_fn other, void *object)
{
    race->other = other;
    race->object = object;
    race->started = false;
    twill_fiber *fiber = must_spawn_on(race->other_runtime, announce_and_act, race);
    if (test_rng_one_in(&race->rng, 2)) {
        for (int spin = 0; spin < 20000 && !race->started; spin++)
            continue;
        compute_for(test_rng_below(&race->rng, 1000));
    }
    return fiber;
}

static void (*contest)(struct race *race);

static int run_contests(void *race)
{
    for (size_t i = test_scaled(800); i > 0; i--)
        contest(race);
    return 0;
}

static void race_as_fiber_and_thread(void (*chosen)(struct race *race), size_t capacity)
{
    struct race race = {
        .other_runtime = must_start_runtime(1), .rng = test_rng_new(0), .capacity = capacity};
    contest = chosen;
    CHECK_OK(run_contests(&race));
    CHECK_OK(twill_run(run_contests, &race, TWILL_OPTIONS(.workers = 1)));
    CHECK_OK(twill_runtime_free(race.other_runtime));
}

static void race_on_each_capacity(void (*chosen)(struct race *race))
{
    race_as_fiber_and_thread(chosen, 0);
    race_as_fiber_and_thread(chosen, 1);
}

static void free_after_recv(struct race *race)
{
    twill_chan *chan = must_make_chan(sizeof(int), race->capacity);
    twill_fiber *other = loose(race, send_one, chan);
    CHECK_EQ(recv_int(chan), 1);
    twill_chan_free(chan);
    CHECK_OK(must_join(other));
}

static void a_reply_channel_may_be_freed_after_the_recv(void)
{
    race_on_each_capacity(free_after_recv);
}

static void free_after_send(struct race *race)
{
    twill_chan *chan = must_make_chan(sizeof(int), race->capacity);
    twill_fiber *other = loose(race, recv_one, chan);
    for (size_t i = 0; i <= race->capacity; i++)
        send_int(chan, 1);
    twill_chan_free(chan);
    CHECK_EQ(must_join(other), 1);
}

static void a_channel_may_be_freed_after_a_send_that_needed_the_receiver(void)
{
    race_on_each_capacity(free_after_send);
}

static int close_chan(void *chan)
{
    return twill_chan_close(chan);
}

static void free_after_close(struct race *race)
{
    twill_chan *chan = must_make_chan(sizeof(int), race->capacity);
    twill_fiber *other = loose(race, close_chan, chan);
    if (test_rng_one_in(&race->rng, 2)) {
        CHECK_EQ(recv_one(chan), -EPIPE);
    } else {
        while (send_one(chan) == 0)
            continue;
    }
    twill_chan_free(chan);
    CHECK_OK(must_join(other));
}

static void a_channel_may_be_freed_once_it_is_seen_closed(void)
{
    race_on_each_capacity(free_after_close);
}

static int select_twice(twill_chan *chan, int op)
{
    int item = 1;
    twill_case cases[] = {{.chan = chan, .op = op, .item = &item},
                          {.chan = chan, .op = op, .item = &item}};
    const int index = twill_select(cases, 2, TWILL_FOREVER);
    return index < 0 ? index : cases[index].result;
}

static void free_after_select(struct race *race)
{
    const bool closes = test_rng_one_in(&race->rng, 3);
    twill_chan *chan = must_make_chan(sizeof(int), race->capacity);
    twill_fiber *other = loose(race, closes ? close_chan : send_one, chan);
    CHECK_EQ(select_twice(chan, TWILL_RECV), closes ? -EPIPE : 0);
    twill_chan_free(chan);
    CHECK_OK(must_join(other));
}

static int send_by_select(void *chan)
{
    return select_twice(chan, TWILL_SEND);
}

static void free_under_select(struct race *race)
{
    twill_chan *chan = must_make_chan(sizeof(int), race->capacity);
    twill_fiber *other = loose(race, send_by_select, chan);
    CHECK_EQ(recv_int(chan), 1);
    twill_chan_free(chan);
    CHECK_OK(must_join(other));
}

static void a_channel_that_a_select_names_twice_may_be_freed_by_either_side(void)
{
    race_on_each_capacity(free_after_select);
    race_on_each_capacity(free_under_select);
}

static int await_quit_or_data(void *arg)
{
    twill_chan **chans = arg;
    int item = 0;
    twill_case cases[] = {{.chan = chans[0], .op = TWILL_RECV, .item = &item},
                          {.chan = chans[1], .op = TWILL_RECV, .item = &item}};
    return twill_select(cases, 2, TWILL_FOREVER);
}

static void free_the_other_case(struct race *race)
{
    twill_chan *chans[] = {must_make_chan(sizeof(int), 0),
                           must_make_chan(sizeof(int), race->capacity)};
    twill_fiber *other = loose(race, await_quit_or_data, chans);
    send_int(chans[0], 1);
    twill_chan_free(chans[1]);
    twill_chan_free(chans[0]);
    CHECK_EQ(must_join(other), 0);
}

static void whoever_meets_a_select_may_free_its_other_channels(void)
{
    race_on_each_capacity(free_the_other_case);
}

static void close_and_free_under(twill_fn blocked, size_t capacity, size_t held)
{
    twill_chan *chan = must_make_chan(sizeof(int), capacity);
    for (size_t i = 0; i < held; i++)
        send_int(chan, 1);
    twill_fiber *first = spawn_until_blocked(blocked, chan);
    twill_fiber *second = spawn_until_blocked(blocked, chan);
    CHECK_OK(twill_chan_close(chan));
    twill_chan_free(chan);
    CHECK_EQ(must_join(first), -EPIPE);
    CHECK_EQ(must_join(second), -EPIPE);
}

static void the_closer_may_free_a_channel_before_its_sleepers_have_run(void)
{
    for (size_t capacity = 0; capacity <= 2; capacity++) {
        close_and_free_under(recv_one, capacity, 0);
        close_and_free_under(send_one, capacity, capacity);
    }
}

static union object *new_object(void)
{
    union object *object = calloc(1, sizeof *object);
    CHECK(object != NULL);
    return object;
}

static void free_and_join(union object *object, twill_fiber *other)
{
    if (test_is_slowed()) {
        free(object);
        CHECK_OK(must_join(other));
        return;
    }
    unsigned char reused[sizeof *object];
    memset(reused, 0xDB, sizeof reused);
    memcpy(object, reused, sizeof reused);
    CHECK_OK(must_join(other));
    CHECK_OK(memcmp((const unsigned char *)object, reused, sizeof reused));
    free(object);
}

static int unlock_mutex(void *mutex)
{
    twill_mutex_unlock(mutex);
    return 0;
}

static void free_mutex(struct race *race)
{
    union object *object = new_object();
    twill_mutex_lock(&object->mutex);
    twill_fiber *other = loose(race, unlock_mutex, object);
    twill_mutex_lock(&object->mutex);
    twill_mutex_unlock(&object->mutex);
    free_and_join(object, other);
}

static int end_read(void *lock)
{
    twill_rwlock_read_unlock(lock);
    return 0;
}

static int end_write(void *lock)
{
    twill_rwlock_write_unlock(lock);
    return 0;
}

static void free_rwlock(struct race *race)
{
    const uint32_t pairing = test_rng_below(&race->rng, 3);
    const bool other_reads = pairing == 0;
    const bool owner_reads = pairing == 1;
    union object *object = new_object();
    (other_reads ? twill_rwlock_read : twill_rwlock_write)(&object->rwlock);
    twill_fiber *other = loose(race, other_reads ? end_read : end_write, object);
    (owner_reads ? twill_rwlock_read : twill_rwlock_write)(&object->rwlock);
    CHECK_OK((owner_reads ? end_read : end_write)(object));
    free_and_join(object, other);
}

static void a_lock_may_be_freed_after_the_last_unlock(void)
{
    race_as_fiber_and_thread(free_mutex, 0);
    race_as_fiber_and_thread(free_rwlock, 0);
}

static int release_permit(void *sem)
{
    twill_sem_release(sem, 1);
    return 0;
}

static void free_sem(struct race *race)
{
    union object *object = new_object();
    twill_fiber *other = loose(race, release_permit, object);
    CHECK_OK(twill_sem_acquire(&object->sem, 1, TWILL_FOREVER));
    free_and_join(object, other);
}

static void free_group(struct race *race)
{
    union object *object = new_object();
    twill_waitgroup_add(&object->group, 1);
    twill_fiber *other = loose(race, finish_job, object);
    CHECK_OK(wait_for_group(object));
    free_and_join(object, other);
}

static void a_semaphore_or_wait_group_may_be_freed_after_the_wait(void)
{
    race_as_fiber_and_thread(free_sem, 0);
    race_as_fiber_and_thread(free_group, 0);
}

static int signal_outside_the_lock(void *arg)
{
    union object *object = arg;
    twill_mutex_lock(&object->monitor.mutex);
    twill_mutex_unlock(&object->monitor.mutex);
    twill_cond_signal(&object->monitor.cond);
    return 0;
}

static void free_cond(struct race *race)
{
    union object *object = new_object();
    twill_mutex_lock(&object->monitor.mutex);
    twill_fiber *other = loose(race, signal_outside_the_lock, object);
    CHECK_OK(twill_cond_wait(&object->monitor.cond, &object->monitor.mutex, TWILL_FOREVER));
    twill_mutex_unlock(&object->monitor.mutex);
    free_and_join(object, other);
}

static void a_condition_may_be_freed_by_the_waiter_it_woke(void)
{
    race_as_fiber_and_thread(free_cond, 0);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_reply_channel_may_be_freed_after_the_recv),
        TEST(a_channel_may_be_freed_after_a_send_that_needed_the_receiver),
        TEST(a_channel_may_be_freed_once_it_is_seen_closed),
        TEST(a_channel_that_a_select_names_twice_may_be_freed_by_either_side),
        TEST(whoever_meets_a_select_may_free_its_other_channels),
        FIBER_TEST(the_closer_may_free_a_channel_before_its_sleepers_have_run, 1),
        TEST(a_lock_may_be_freed_after_the_last_unlock),
        TEST(a_semaphore_or_wait_group_may_be_freed_after_the_wait),
        TEST(a_condition_may_be_freed_by_the_waiter_it_woke),
    };
    return RUN_TESTS(tests);
}
