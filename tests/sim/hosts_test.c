#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "support/fibers.h"

#define SEEDS(n) TWILL_EXPLORE_OPTIONS(.seeds = (n), .forbid_leaks = 1)

static twill_host *must_start(const char *name, twill_fn fn, void *arg)
{
    twill_host *host = NULL;
    CHECK_OK(twill_host_start(&host, name, fn, arg, NULL));
    return host;
}

static int sleep_for_ever(void *unused)
{
    (void)unused;
    return twill_sleep_until(TWILL_FOREVER);
}

static int name_the_host(void *name)
{
    *(const char **)name = twill_host_name(twill_host_self());
    return 7;
}

static int start_fibers_every_way(void *unused)
{
    (void)unused;
    const char *names[4] = {NULL};
    twill_scope *scope;
    CHECK_EQ(must_join(must_spawn(name_the_host, &names[0])), 7);
    CHECK_EQ(twill_call(twill_runtime_self(), name_the_host, &names[1]), 7);
    CHECK_OK(twill_post(twill_runtime_self(), name_the_host, &names[2], TWILL_FOREVER));
    CHECK_OK(twill_scope_open(&scope, NULL));
    CHECK_OK(twill_scope_spawn(scope, name_the_host, &names[3], TWILL_FOREVER));
    CHECK_OK(twill_scope_close(scope));
    CHECK_OK(twill_sleep(TWILL_SEC));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK_TEXT(names[i], "db");
    return 42;
}

static int check_inheritance(void *unused)
{
    (void)unused;
    int result = 0;
    CHECK_OK(
        twill_host_wait(must_start("db", start_fibers_every_way, NULL), &result, TWILL_FOREVER));
    CHECK_EQ(result, 42);
    CHECK_TEXT(twill_host_name(twill_host_self()), "main");
    return 0;
}

static void fibers_inherit_their_host(void)
{
    CHECK_OK(twill_explore(check_inheritance, NULL, SEEDS(50)));
}

static int check_refusals(void *unused)
{
    (void)unused;
    twill_host *host;
    CHECK_OK(twill_host_start(&host, "a", sleep_for_ever, NULL,
                              TWILL_HOST_OPTIONS(.addresses = "10.128.0.3, [fd00::1]")));
    must_start("takes-another-default", sleep_for_ever, NULL);
    CHECK_EQ(twill_host_start(NULL, "A", sleep_for_ever, NULL, NULL), -EEXIST);
    CHECK_EQ(twill_host_start(NULL, "a b", sleep_for_ever, NULL, NULL), -EINVAL);
    const struct {
        const char *addresses;
        int error;
    } cases[] = {
        {"fd00:0::1", -EEXIST}, {"10.0.1", -EINVAL}, {"127.0.0.2", -EINVAL}, {"", -EINVAL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_EQ(twill_host_start(NULL, "b", sleep_for_ever, NULL,
                                  TWILL_HOST_OPTIONS(.addresses = cases[i].addresses)),
                 cases[i].error);
    CHECK_EQ(twill_host_restart(host), -EBUSY);
    CHECK_EQ(twill_host_wait(host, NULL, twill_after(TWILL_SEC)), -ETIMEDOUT);
    CHECK_EQ(twill_host_crash(twill_host_self(), TWILL_CRASH_PROCESS), -EPERM);
    return 0;
}

static void bad_hosts_are_refused(void)
{
    CHECK_EQ(twill_host_start(NULL, "a", sleep_for_ever, NULL, NULL), -ENOTSUP);
    CHECK(twill_host_self() == NULL);
    CHECK_OK(twill_simulate(check_refusals, NULL, 1));
}

static int clean_up_slowly(void *cleaned)
{
    CHECK_EQ(sleep_for_ever(NULL), -ECANCELED);
    twill_shield();
    CHECK_OK(twill_sleep(TWILL_SEC));
    ++*(int *)cleaned;
    return 0;
}

static int leave_a_fiber(void *cleaned)
{
    return twill_spawn(NULL, clean_up_slowly, cleaned) - EIO;
}

static int check_exit(void *unused)
{
    (void)unused;
    int cleaned = 0;
    int result = 0;
    twill_host *const host = must_start("a", leave_a_fiber, &cleaned);
    for (int run = 1; run <= 3; run++) {
        CHECK_OK(twill_host_wait(host, &result, TWILL_FOREVER));
        CHECK(result == -EIO && cleaned == run && !twill_host_is_running(host));
        CHECK_OK(twill_host_restart(host));
    }
    return 0;
}

static void a_main_function_that_returns_awaits_the_other_fibers(void)
{
    CHECK_OK(twill_explore(check_exit, NULL, SEEDS(50)));
}

static int crash_own_host(void *starts)
{
    if (++*(int *)starts == 1) {
        twill_host_crash(twill_host_self(), TWILL_CRASH_MACHINE);
        FAIL("the crash returned");
    }
    return 5;
}

static int check_own_crash(void *unused)
{
    (void)unused;
    int starts = 0;
    int result = 0;
    twill_host *const host = must_start("a", crash_own_host, &starts);
    CHECK_EQ(twill_host_wait(host, &result, twill_after(TWILL_SEC)), -ETIMEDOUT);
    CHECK_OK(twill_host_restart(host));
    CHECK_OK(twill_host_wait(host, &result, TWILL_FOREVER));
    CHECK(starts == 2 && result == 5);
    return 0;
}

static void a_host_can_crash_itself(void)
{
    CHECK_OK(twill_explore(check_own_crash, NULL, SEEDS(50)));
}

/* What fibers of every host use at random. */
struct commons {
    twill_chan *chans[2];
    twill_broadcast *news;
    twill_scope *scope;
    twill_mutex mutex;
    twill_rwlock rwlock;
    twill_cond cond;
    twill_waitgroup never;
    twill_sem empty;
    twill_key key;
    uint64_t steps[2]; /* of the host that crashes, and of the one that does not */
};

static void destroy_value(void *unused)
{
    (void)unused;
    FAIL("a destructor ran");
}

static int nap(void *unused)
{
    (void)unused;
    return twill_sleep((int64_t)(twill_random() % TWILL_MS));
}

static void use_locks(struct commons *commons, uint64_t choice, twill_time soon)
{
    if (choice == 0) {
        twill_mutex_lock(&commons->mutex);
        nap(NULL);
        twill_cond_signal(&commons->cond);
        twill_cond_wait(&commons->cond, &commons->mutex, soon);
        twill_mutex_unlock(&commons->mutex);
    } else if (choice == 1) {
        twill_rwlock_read(&commons->rwlock);
        nap(NULL);
        twill_rwlock_read_unlock(&commons->rwlock);
    } else if (choice == 2) {
        twill_rwlock_write(&commons->rwlock);
        nap(NULL);
        twill_rwlock_write_unlock(&commons->rwlock);
    } else {
        CHECK_EQ(twill_waitgroup_wait(&commons->never, soon), -ETIMEDOUT);
        CHECK_EQ(twill_sem_acquire(&commons->empty, 1, soon + TWILL_MS), -ETIMEDOUT);
    }
}

static void use_select(struct commons *commons, twill_time soon)
{
    int item = 0;
    twill_subscriber *subscriber;
    twill_scope *scope;
    CHECK_OK(twill_subscribe(&subscriber, commons->news, 0));
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.limit = 1, .deadline = soon)));
    twill_scope_spawn(scope, nap, NULL, TWILL_FOREVER);
    twill_scope_spawn(scope, nap, NULL, TWILL_FOREVER);
    twill_fiber *const child = must_spawn(nap, NULL);
    twill_case cases[12] = {{.chan = commons->chans[0], .op = TWILL_RECV, .item = &item},
                            {.chan = commons->chans[1], .op = TWILL_SEND, .item = &item},
                            {.subscriber = subscriber, .op = TWILL_BROADCAST, .item = &item},
                            {.fiber = child, .op = TWILL_FIBER_ENDS},
                            {.scope = scope, .op = TWILL_SCOPE_ENDS}};
    twill_select(cases, twill_random() % 2 ? 5 : 12, TWILL_FOREVER);
    twill_subscriber_recv(subscriber, &item, soon + TWILL_MS);
    must_join(child);
    twill_scope_close(scope);
    twill_unsubscribe(subscriber);
}

static int mingle(void *arg)
{
    struct commons *const commons = arg;
    const bool is_victim = strcmp(twill_host_name(twill_host_self()), "victim") == 0;
    CHECK_OK(twill_key_set(commons->key, commons));
    CHECK_OK(twill_pin(TWILL_HERE));
    for (int item = 0;; commons->steps[!is_victim]++) {
        const uint64_t choice = twill_random() % 9;
        const twill_time soon = twill_after((int64_t)(twill_random() % TWILL_MS));
        twill_chan *const chan = commons->chans[twill_random() % 2];
        if (choice < 4)
            use_locks(commons, choice, soon);
        else if (choice == 4)
            twill_chan_send(chan, &item, soon);
        else if (choice == 5)
            twill_chan_recv(chan, &item, soon);
        else if (choice == 6)
            twill_broadcast_send(commons->news, &item);
        else if (choice == 7)
            twill_scope_spawn(commons->scope, nap, NULL, soon);
        else
            use_select(commons, soon);
    }
    return 0;
}

static int run_crowd(void *commons)
{
    twill_chan *const own = must_make_chan(1, 100);
    twill_simulation_track(malloc(100), free);
    must_spawn(nap, NULL);
    for (int i = 0; i < 3; i++)
        must_spawn(mingle, commons);
    return twill_chan_recv(own, &(char){0}, TWILL_FOREVER);
}

struct rounds {
    twill_key key;
    int count;
    size_t heap[2]; /* after a tenth of them, and at the end */
};

static int crash_a_crowd(void *arg)
{
    struct rounds *const rounds = arg;
    struct commons commons = {
        .chans = {must_make_chan(sizeof(int), 0), must_make_chan(sizeof(int), 1)},
        .key = rounds->key};
    twill_waitgroup_add(&commons.never, 1);
    CHECK_OK(twill_broadcast_new(&commons.news, sizeof(int), 2));
    CHECK_OK(twill_scope_open(&commons.scope, TWILL_SCOPE_OPTIONS(.limit = 2)));
    twill_host *const victim = must_start("victim", run_crowd, &commons);
    twill_host *const bystander = must_start("bystander", run_crowd, &commons);
    for (int round = 0; round < rounds->count; round++) {
        nap(NULL);
        for (uint64_t yields = twill_random() % 8; yields > 0; yields--)
            twill_yield();
        CHECK_OK(twill_host_crash(victim, round % 2));
        const uint64_t before[2] = {commons.steps[0], commons.steps[1]};
        CHECK_OK(twill_sleep(round % 16 == 0 ? 20 * TWILL_MS : TWILL_US));
        CHECK_EQ(commons.steps[0], before[0]);
        CHECK(round % 16 != 0 || commons.steps[1] > before[1] + 3);
        rounds->heap[round > rounds->count / 10] = mallinfo2().uordblks;
        CHECK_OK(twill_host_restart(victim));
    }
    CHECK_OK(twill_host_crash(victim, TWILL_CRASH_PROCESS));
    CHECK_OK(twill_host_crash(bystander, TWILL_CRASH_PROCESS));
    CHECK_OK(twill_mutex_lock_until(&commons.mutex, TWILL_NOWAIT));
    CHECK_OK(twill_rwlock_write_until(&commons.rwlock, TWILL_NOWAIT));
    CHECK_OK(twill_scope_close(commons.scope));
    twill_broadcast_free(commons.news);
    twill_chan_free(commons.chans[0]);
    twill_chan_free(commons.chans[1]);
    return 0;
}

static void a_crash_in_any_wait_leaves_the_others_sound(void)
{
    struct rounds rounds = {.count = 17};
    CHECK_OK(twill_key_new(&rounds.key, destroy_value));
    CHECK_OK(twill_explore(crash_a_crowd, &rounds, SEEDS(test_scaled(200))));
}

static void memory_does_not_grow_over_thousands_of_crashes(void)
{
    struct rounds rounds = {.count = (int)test_scaled(3000)};
    CHECK_OK(twill_key_new(&rounds.key, destroy_value));
    CHECK_OK(twill_simulate(crash_a_crowd, &rounds, 1));
    CHECK_LE(rounds.heap[1], rounds.heap[0] + (size_t)32 * 1024);
}

/* What a host makes, and others then wait on. */
struct lent {
    twill_chan *chan;
    twill_fiber *fiber;
    twill_scope *scope;
    twill_subscriber *subscriber;
    twill_broadcast *news;
    twill_once once;
};

static int lend(void *arg)
{
    struct lent *const lent = arg;
    lent->chan = must_make_chan(1, 0);
    lent->fiber = must_spawn(sleep_for_ever, NULL);
    CHECK_OK(twill_broadcast_new(&lent->news, 1, 1));
    CHECK_OK(twill_scope_open(&lent->scope, NULL));
    return twill_once_run(&lent->once, sleep_for_ever, NULL);
}

static int receive_lent(void *lent)
{
    return twill_chan_recv(((struct lent *)lent)->chan, &(char){0}, TWILL_FOREVER);
}

static int join_lent(void *lent)
{
    return must_join(((struct lent *)lent)->fiber);
}

static int hear_lent(void *lent)
{
    return twill_subscriber_recv(((struct lent *)lent)->subscriber, &(char){0}, TWILL_FOREVER);
}

static int run_lent_once(void *lent)
{
    return twill_once_run(&((struct lent *)lent)->once, name_the_host, &(const char *){NULL});
}

static int check_lent(void *unused)
{
    (void)unused;
    struct lent lent = {0};
    int cleaned = 0;
    twill_host *const host = must_start("lender", lend, &lent);
    CHECK_OK(twill_sleep(TWILL_SEC));
    CHECK_OK(twill_subscribe(&lent.subscriber, lent.news, 0));
    CHECK_OK(twill_scope_spawn(lent.scope, clean_up_slowly, &cleaned, TWILL_FOREVER));
    twill_fiber *const waiters[] = {must_spawn(receive_lent, &lent), must_spawn(join_lent, &lent),
                                    must_spawn(hear_lent, &lent), must_spawn(run_lent_once, &lent)};
    const int expected[] = {-EPIPE, -EHOSTDOWN, -EPIPE, 7};
    CHECK_OK(twill_sleep(TWILL_SEC));
    CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        CHECK_EQ(must_join(waiters[i]), expected[i]);
    twill_unsubscribe(lent.subscriber);
    CHECK_OK(twill_sleep(2 * TWILL_SEC));
    CHECK_EQ(cleaned, 1);
    return 0;
}

static void those_who_wait_on_what_a_crashed_host_made_are_told(void)
{
    CHECK_OK(twill_explore(check_lent, NULL, SEEDS(100)));
}

static int read_world(void *out)
{
    int64_t *const values = out;
    values[0] = twill_wall_time() - twill_now();
    values[1] = (int64_t)twill_random();
    return 0;
}

static int check_world(void *out)
{
    int64_t *const values = out;
    twill_host *host;
    CHECK_OK(twill_host_start(&host, "a", read_world, values,
                              TWILL_HOST_OPTIONS(.clock_skew = 5 * TWILL_SEC)));
    CHECK_OK(twill_host_wait(host, NULL, TWILL_FOREVER));
    read_world(values + 2);
    CHECK_EQ(values[0] - values[2], 5 * TWILL_SEC);
    CHECK_NE(values[1], values[3]);
    twill_host_set_clock_skew(twill_host_self(), -TWILL_SEC);
    CHECK_EQ(twill_wall_time() - twill_now(), values[2] - TWILL_SEC);
    return 0;
}

static void clocks_and_random_numbers_follow_the_seed(void)
{
    int64_t first[4];
    int64_t again[4];
    int64_t other[4];
    CHECK_OK(twill_simulate(check_world, first, 1));
    CHECK_OK(twill_simulate(check_world, again, 1));
    CHECK_OK(twill_simulate(check_world, other, 2));
    CHECK(memcmp(first, again, sizeof first) == 0 && first[1] != other[1]);
    const time_t before = time(NULL);
    const int64_t now = twill_wall_time() / TWILL_SEC;
    CHECK(now >= before && now <= time(NULL) + 1);
    CHECK_NE(twill_random(), twill_random());
}

struct taken {
    twill_mutex by_ended_fiber;
    twill_mutex by_job;
    twill_sem limit;
};

static int lock_and_end(void *mutex)
{
    twill_mutex own = {0};
    twill_mutex_lock(&own);
    twill_mutex_lock(mutex);
    return 0;
}

static int take_indirectly(void *arg)
{
    struct taken *const taken = arg;
    CHECK_OK(must_join(must_spawn(lock_and_end, &taken->by_ended_fiber)));
    CHECK_OK(twill_blocking(lock_and_end, &taken->by_job));
    return twill_blocking_with(sleep_for_ever, NULL,
                               TWILL_BLOCKING_OPTIONS(.limit = &taken->limit));
}

static int check_indirect_holds(void *unused)
{
    (void)unused;
    struct taken taken = {0};
    twill_sem_release(&taken.limit, 1);
    twill_host *const host = must_start("a", take_indirectly, &taken);
    CHECK_OK(twill_sleep(TWILL_SEC));
    CHECK_EQ(twill_sem_acquire(&taken.limit, 1, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
    CHECK_OK(twill_mutex_lock_until(&taken.by_ended_fiber, TWILL_NOWAIT));
    CHECK_OK(twill_mutex_lock_until(&taken.by_job, TWILL_NOWAIT));
    CHECK_OK(twill_sem_acquire(&taken.limit, 1, TWILL_NOWAIT));
    CHECK_EQ(twill_sem_acquire(&taken.limit, 1, TWILL_NOWAIT), -ETIMEDOUT);
    return 0;
}

static void a_crash_releases_what_ended_fibers_and_jobs_took(void)
{
    CHECK_OK(twill_explore(check_indirect_holds, NULL, SEEDS(50)));
}

static int run_limited_jobs(void *limit)
{
    const char *name;
    while (twill_blocking_with(name_the_host, &name, TWILL_BLOCKING_OPTIONS(.limit = limit)) == 7)
        continue;
    return -EIO;
}

static int check_held_down(void *unused)
{
    (void)unused;
    twill_sem limit = {0};
    twill_sem_release(&limit, 1);
    twill_host *const host = must_start("a", run_limited_jobs, &limit);
    for (int i = 0; i < 10; i++) {
        CHECK_OK(twill_sleep(TWILL_MS));
        CHECK_OK(twill_host_crash(host, TWILL_CRASH_PROCESS));
        CHECK_OK(twill_sleep(5 * TWILL_MS));
        CHECK(!twill_host_is_running(host));
        /* Wherever the crash came, the permit is back, once. */
        CHECK_OK(twill_sem_acquire(&limit, 1, TWILL_NOWAIT));
        CHECK_EQ(twill_sem_acquire(&limit, 1, TWILL_NOWAIT), -ETIMEDOUT);
        twill_sem_release(&limit, 1);
        CHECK_OK(twill_host_restart(host));
    }
    return twill_host_crash(host, TWILL_CRASH_PROCESS);
}

static void exploration_leaves_down_a_host_that_the_program_crashed(void)
{
    CHECK_OK(twill_explore(check_held_down, NULL,
                           TWILL_EXPLORE_OPTIONS(.seeds = 300, .faults = TWILL_FAULT_CRASH,
                                                 .fault_time = 60 * TWILL_MS)));
}

int main(void)
{
    const struct test tests[] = {
        TEST(fibers_inherit_their_host),
        TEST(bad_hosts_are_refused),
        TEST(a_main_function_that_returns_awaits_the_other_fibers),
        TEST(a_host_can_crash_itself),
        TEST(a_crash_in_any_wait_leaves_the_others_sound),
        TEST(memory_does_not_grow_over_thousands_of_crashes),
        TEST(those_who_wait_on_what_a_crashed_host_made_are_told),
        TEST(a_crash_releases_what_ended_fibers_and_jobs_took),
        TEST(exploration_leaves_down_a_host_that_the_program_crashed),
        TEST(clocks_and_random_numbers_follow_the_seed),
    };
    return RUN_TESTS(tests);
}
