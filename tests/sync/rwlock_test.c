/* The read-write lock. */
#include "support/bodies.h"
#include "support/crew.h"

static int read_briefly(void *lock)
{
    const int result = twill_rwlock_read_until(lock, TWILL_FOREVER);
    if (result == 0)
        twill_rwlock_read_unlock(lock);
    return result;
}

static int write_briefly(void *lock)
{
    const int result = twill_rwlock_write_until(lock, TWILL_FOREVER);
    if (result == 0)
        twill_rwlock_write_unlock(lock);
    return result;
}

static void readers_share_and_a_writer_excludes(void)
{
    twill_rwlock lock = {0};
    twill_rwlock_read(&lock);
    CHECK_OK(twill_rwlock_read_until(&lock, TWILL_NOWAIT));
    twill_rwlock_read_unlock(&lock);
    CHECK_EQ(twill_rwlock_write_until(&lock, TWILL_NOWAIT), -ETIMEDOUT);
    twill_rwlock_read_unlock(&lock);

    twill_rwlock_write(&lock);
    CHECK_EQ(twill_rwlock_read_until(&lock, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_rwlock_write_until(&lock, TWILL_NOWAIT), -ETIMEDOUT);
    twill_rwlock_write_unlock(&lock);
    CHECK_OK(read_briefly(&lock));
}

static void a_sleeping_writer_holds_back_new_readers(void)
{
    twill_rwlock lock = {0};
    twill_rwlock_read(&lock);
    twill_fiber *writer = spawn_until_blocked(write_briefly, &lock);
    twill_fiber *reader = spawn_until_blocked(read_briefly, &lock);
    CHECK_BLOCKED(reader);
    twill_rwlock_read_unlock(&lock);
    CHECK_OK(must_join(writer));
    CHECK_OK(must_join(reader));
}

static void a_writer_that_gives_up_lets_in_the_readers_behind_it(void)
{
    twill_rwlock lock = {0};
    twill_rwlock_read(&lock);
    twill_fiber *writer = spawn_until_blocked(write_briefly, &lock);
    twill_fiber *first = spawn_until_blocked(read_briefly, &lock);
    twill_fiber *second = spawn_until_blocked(read_briefly, &lock);
    twill_cancel(writer);
    CHECK_EQ(must_join(writer), -ECANCELED);
    CHECK_OK(must_join(first));
    CHECK_OK(must_join(second));
    twill_rwlock_read_unlock(&lock);
    CHECK_OK(twill_rwlock_write_until(&lock, TWILL_NOWAIT));
}

struct contest {
    twill_rwlock lock;
    atomic_bool over;
    bool hogs_write;
};

static int hog(void *arg)
{
    struct contest *contest = arg;
    while (!contest->over) {
        (contest->hogs_write ? twill_rwlock_write : twill_rwlock_read)(&contest->lock);
        CHECK_OK(twill_yield());
        (contest->hogs_write ? twill_rwlock_write_unlock
                             : twill_rwlock_read_unlock)(&contest->lock);
    }
    return 0;
}

static void check_gets_past_hogs(bool hogs_write, twill_fn newcomer)
{
    struct contest contest = {.hogs_write = hogs_write};
    twill_fiber *hogs[4];
    for (size_t i = 0; i < COUNT_OF(hogs); i++)
        hogs[i] = spawn_until_blocked(hog, &contest);
    CHECK_OK(newcomer(&contest.lock));
    contest.over = true;
    for (size_t i = 0; i < COUNT_OF(hogs); i++)
        CHECK_OK(must_join(hogs[i]));
}

static void neither_a_reader_nor_a_writer_starves(void)
{
    check_gets_past_hogs(false, write_briefly);
    check_gets_past_hogs(true, read_briefly);
    check_gets_past_hogs(true, write_briefly);
}

struct ledger {
    twill_rwlock lock;
    atomic_int readers;
    bool writing;
    size_t writes;
    atomic_size_t writes_granted;
    size_t quota;
};

static bool read_or_write(struct actor *actor, void *shared)
{
    struct ledger *ledger = shared;
    const bool writes = test_rng_one_in(&actor->rng, 4);
    const twill_time deadline = actor_deadline(actor);
    if (actor_gave_up(actor, writes ? twill_rwlock_write_until(&ledger->lock, deadline)
                                    : twill_rwlock_read_until(&ledger->lock, deadline)))
        return true;

    /* The counts are relaxed, so that only the lock orders the plain fields for TSan. */
    CHECK(!ledger->writing);
    if (writes) {
        ledger->writing = true;
        actor_dawdle(actor);
        CHECK_EQ(atomic_load_explicit(&ledger->readers, memory_order_relaxed), 0);
        ledger->writes++;
        ledger->writing = false;
        twill_rwlock_write_unlock(&ledger->lock);
        atomic_fetch_add_explicit(&ledger->writes_granted, 1, memory_order_relaxed);
    } else {
        atomic_fetch_add_explicit(&ledger->readers, 1, memory_order_relaxed);
        actor_dawdle(actor);
        CHECK(!ledger->writing);
        atomic_fetch_sub_explicit(&ledger->readers, 1, memory_order_relaxed);
        twill_rwlock_read_unlock(&ledger->lock);
    }
    return ++actor->progress < ledger->quota;
}

static void a_writer_is_always_alone_and_nobody_is_stranded_under_stress(void)
{
    for (unsigned round = 0; round < CREW_ROUNDS; round++) {
        struct ledger ledger = {.quota = test_scaled(1500)};
        crew_run(round, read_or_write, &ledger);
        CHECK_EQ(ledger.writes, ledger.writes_granted);
        CHECK_OK(twill_rwlock_write_until(&ledger.lock, TWILL_NOWAIT));
    }
}

static void the_last_reader_leaving_as_a_writer_queues_wakes_it(void)
{
    struct test_rng rng = test_rng_new(0);
    twill_runtime *rt = must_start_runtime(1);
    for (size_t i = test_scaled(3000); i > 0; i--) {
        twill_rwlock lock = {0};
        twill_rwlock_read(&lock);
        twill_fiber *writer = must_spawn_on(rt, write_briefly, &lock);
        compute_for(test_rng_below(&rng, 10 * TWILL_US));
        twill_rwlock_read_unlock(&lock);
        CHECK_OK(must_join(writer));
    }
    CHECK_OK(twill_runtime_free(rt));
}

static void end_a_write_as_a_read(void)
{
    twill_rwlock lock = {0};
    twill_rwlock_write(&lock);
    twill_rwlock_read_unlock(&lock);
}

static void end_a_read_as_a_write(void)
{
    twill_rwlock lock = {0};
    twill_rwlock_read(&lock);
    twill_rwlock_write_unlock(&lock);
}

static void misuse_is_refused_or_aborts(void)
{
    CHECK_EQ(read_briefly(NULL), -EINVAL);
    CHECK_EQ(write_briefly(NULL), -EINVAL);
    CHECK_ABORTS(end_a_write_as_a_read, "twill_rwlock_read_unlock");
    CHECK_ABORTS(end_a_read_as_a_write, "twill_rwlock_write_unlock");
}

int main(void)
{
    const struct test tests[] = {
        TEST(readers_share_and_a_writer_excludes),
        FIBER_TEST(readers_share_and_a_writer_excludes, 1),
        FIBER_TEST(a_sleeping_writer_holds_back_new_readers, 1),
        FIBER_TEST(a_writer_that_gives_up_lets_in_the_readers_behind_it, 1),
        FIBER_TEST(neither_a_reader_nor_a_writer_starves, 1),
        FIBER_TEST(neither_a_reader_nor_a_writer_starves, 3),
        TEST(a_writer_is_always_alone_and_nobody_is_stranded_under_stress),
        TEST(the_last_reader_leaving_as_a_writer_queues_wakes_it),
        TEST(misuse_is_refused_or_aborts),
    };
    return RUN_TESTS(tests);
}
