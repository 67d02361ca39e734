/*
 * Ten classic bugs, each a program that takes a flag for its corrected form. Exploration must find
 * each, replay it, and find nothing once it is corrected.
 */
#include <stdlib.h>

#include "inspect/logged.h"

struct world {
    bool fixed;
    twill_mutex first;
    twill_mutex second;
    twill_rwlock rwlock;
    twill_cond changed;
    twill_waitgroup jobs;
    twill_chan *chan;
    int count;
    int failures;
};

#define CAST(...) ((const twill_fn[]){__VA_ARGS__, NULL})

struct bug {
    const twill_fn *cast; /* the fibers, which all get the world */
    size_t capacity;      /* of the channel */
    int count;            /* at the end */
};

static int lock_forwards(void *arg)
{
    struct world *const world = arg;
    twill_mutex_lock(&world->first);
    twill_mutex_lock(&world->second);
    twill_mutex_unlock(&world->second);
    twill_mutex_unlock(&world->first);
    return 0;
}

static int lock_backwards(void *arg)
{
    struct world *const world = arg;
    twill_mutex_lock(world->fixed ? &world->first : &world->second);
    twill_mutex_lock(world->fixed ? &world->second : &world->first);
    twill_mutex_unlock(&world->first);
    twill_mutex_unlock(&world->second);
    return 0;
}

static int increment(void *arg)
{
    struct world *const world = arg;
    twill_mutex_lock(&world->first);
    const int seen = world->count;
    if (!world->fixed) {
        twill_mutex_unlock(&world->first);
        twill_mutex_lock(&world->first);
    }
    world->count = seen + 1;
    twill_mutex_unlock(&world->first);
    return 0;
}

static int produce(void *arg)
{
    struct world *const world = arg;
    twill_mutex_lock(&world->first);
    world->count++;
    twill_mutex_unlock(&world->first);
    twill_cond_broadcast(&world->changed);
    return 0;
}

static int wait_without_looking(void *arg)
{
    struct world *const world = arg;
    twill_mutex_lock(&world->first);
    if (!world->fixed || world->count == 0)
        CHECK_OK(twill_cond_wait(&world->changed, &world->first, TWILL_FOREVER));
    twill_mutex_unlock(&world->first);
    return 0;
}

static int consume_without_looking_again(void *arg)
{
    struct world *const world = arg;
    twill_mutex_lock(&world->first);
    for (bool looks = true; looks && world->count == 0; looks = world->fixed)
        CHECK_OK(twill_cond_wait(&world->changed, &world->first, TWILL_FOREVER));
    world->failures += --world->count < 0;
    twill_mutex_unlock(&world->first);
    return 0;
}

static int answer_in_10_ms(void *arg)
{
    const struct world *const world = arg;
    CHECK_OK(twill_sleep(10 * TWILL_MS));
    (void)twill_chan_send(world->chan, &(int){1}, TWILL_FOREVER);
    return 0;
}

/* Nobody joins the helper, which is left with its answer if the asker has lost patience. */
static int ask_and_walk_away(void *arg)
{
    struct world *const world = arg;
    CHECK_OK(twill_spawn(NULL, answer_in_10_ms, world));
    (void)twill_chan_recv(world->chan, &(int){0}, twill_after(10 * TWILL_MS));
    return world->fixed ? twill_chan_close(world->chan) : 0;
}

static int serve_two_requests(void *arg)
{
    const struct world *const world = arg;
    CHECK_OK(twill_sleep(10 * TWILL_MS));
    for (int request = 1; request <= 2; request++)
        CHECK_OK(twill_chan_send(world->chan, &request, TWILL_FOREVER));
    return 0;
}

/* The answer to a request that has timed out is taken for the answer to the next. */
static int ask_twice(void *arg)
{
    struct world *const world = arg;
    int answer = 0;
    (void)twill_chan_recv(world->chan, &answer, twill_after(10 * TWILL_MS));
    do
        CHECK_OK(twill_chan_recv(world->chan, &answer, TWILL_FOREVER));
    while (world->fixed && answer < 2);
    world->failures += answer != 2;
    return 0;
}

static int count_self_in(void *arg)
{
    struct world *const world = arg;
    if (!world->fixed)
        twill_waitgroup_add(&world->jobs, 1);
    (void)produce(world);
    twill_waitgroup_done(&world->jobs);
    return 0;
}

static int await_jobs(void *arg)
{
    struct world *const world = arg;
    twill_fiber *job;
    if (world->fixed)
        twill_waitgroup_add(&world->jobs, 1);
    CHECK_OK(twill_spawn(&job, count_self_in, world));
    CHECK_OK(twill_waitgroup_wait(&world->jobs, TWILL_FOREVER));
    world->failures += world->count != 1;
    return twill_join(job, NULL, TWILL_FOREVER);
}

static int read_twice(void *arg)
{
    struct world *const world = arg;
    twill_rwlock_read(&world->rwlock);
    if (!world->fixed) {
        twill_rwlock_read(&world->rwlock);
        twill_rwlock_read_unlock(&world->rwlock);
    }
    twill_rwlock_read_unlock(&world->rwlock);
    return 0;
}

static int write_once(void *arg)
{
    struct world *const world = arg;
    twill_rwlock_write(&world->rwlock);
    twill_rwlock_write_unlock(&world->rwlock);
    return 0;
}

static int send_one(void *arg)
{
    return twill_chan_send(((struct world *)arg)->chan, &(int){1}, TWILL_FOREVER);
}

static int check_then_take(void *arg)
{
    const struct world *const world = arg;
    if (twill_chan_length(world->chan) > 0)
        (void)twill_chan_recv(world->chan, &(int){0}, world->fixed ? TWILL_NOWAIT : TWILL_FOREVER);
    return 0;
}

/* The last to arrive closes the channel, though another may still be about to send. */
static int send_and_perhaps_close(void *arg)
{
    struct world *const world = arg;
    int error = world->fixed ? send_one(world) : 0;
    twill_mutex_lock(&world->first);
    const bool is_last = ++world->count == 2;
    twill_mutex_unlock(&world->first);
    if (!world->fixed)
        error = send_one(world);
    return is_last ? twill_chan_close(world->chan) : error;
}

static const struct bug *bug;
static struct world world;

static int play(void *fixed)
{
    twill_fiber *fibers[8];
    size_t count = 0;
    twill_chan *const stale = world.chan;
    world = (struct world){.fixed = fixed != NULL};
    twill_chan_free(stale);
    CHECK_OK(twill_chan_new(&world.chan, sizeof(int), bug->capacity));
    for (; bug->cast[count]; count++)
        CHECK_OK(twill_spawn(&fibers[count], bug->cast[count], &world));
    int failure = 0;
    while (count > 0) {
        int result = 0;
        CHECK_OK(twill_join(fibers[--count], &result, TWILL_FOREVER));
        failure = failure ? failure : result;
    }
    return failure ? failure : world.failures > 0 || world.count != bug->count;
}

static int explore(bool fixed, uint64_t *seed)
{
    start_logging();
    const int result =
        twill_explore(play, fixed ? &world : NULL,
                      TWILL_EXPLORE_OPTIONS(.seeds = fixed ? test_scaled(1000) : 1000,
                                            .forbid_leaks = 1, .failed_seed = seed));
    /* A run that deadlocks takes its channel with it. */
    if (result != -EDEADLK)
        twill_chan_free(world.chan);
    world.chan = NULL;
    return result;
}

static void check(const struct bug *given, int failure, const char *report)
{
    bug = given;
    uint64_t seed = 0;
    CHECK_EQ(explore(false, &seed), failure);
    CHECK_CONTAINS(logged, report);
    char step[64] = "";
    (void)sscanf(logged, "%*[^(]%63[^)]", step);
    char number[32];
    (void)snprintf(number, sizeof number, "%llu", (unsigned long long)seed);
    CHECK_CONTAINS(strstr(logged, "TWILL_SEED="), number);
    printf("found at seed %s\n", number);

    CHECK_OK(setenv("TWILL_SEED", number, 1));
    uint64_t replayed = UINT64_MAX;
    CHECK_EQ(explore(false, &replayed), failure);
    CHECK_EQ(replayed, seed);
    CHECK_CONTAINS(logged, step);
    CHECK_OK(unsetenv("TWILL_SEED"));

    CHECK_OK(explore(true, &seed));
    CHECK_TEXT(logged, "");
}

static void lock_order(void)
{
    check(&(struct bug){CAST(lock_forwards, lock_backwards), 0, 0}, -EDEADLK, "cycle:");
}

static void lost_update(void)
{
    check(&(struct bug){CAST(increment, increment), 0, 2}, 1, "failed with 1");
}

static void missed_signal(void)
{
    check(&(struct bug){CAST(wait_without_looking, produce), 0, 1}, -EDEADLK, "for condition");
}

static void stolen_wakeup(void)
{
    const twill_fn consume = consume_without_looking_again;
    check(&(struct bug){CAST(consume, consume, produce, produce), 0, 0}, 1, "failed with 1");
}

static void leaked_fiber(void)
{
    check(&(struct bug){CAST(ask_and_walk_away), 0, 0}, -EDEADLK, "leak:");
}

static void timeout_race(void)
{
    check(&(struct bug){CAST(serve_two_requests, ask_twice), 2, 0}, 1, "failed with 1");
}

static void late_add_to_a_wait_group(void)
{
    check(&(struct bug){CAST(await_jobs), 0, 1}, 1, "failed with 1");
}

static void nested_read_lock(void)
{
    check(&(struct bug){CAST(read_twice, write_once), 0, 0}, -EDEADLK, "waits to read-lock");
}

static void check_then_act(void)
{
    check(&(struct bug){CAST(send_one, check_then_take, check_then_take), 1, 0}, -EDEADLK,
          "waits to receive");
}

static void send_after_close(void)
{
    check(&(struct bug){CAST(send_and_perhaps_close, send_and_perhaps_close), 2, 2}, -EPIPE,
          "Broken pipe");
}

int main(void)
{
    const struct test tests[] = {
        TEST(lock_order),
        TEST(lost_update),
        TEST(missed_signal),
        TEST(stolen_wakeup),
        TEST(leaked_fiber),
        TEST(timeout_race),
        TEST(late_add_to_a_wait_group),
        TEST(nested_read_lock),
        TEST(check_then_act),
        TEST(send_after_close),
    };
    return RUN_TESTS(tests);
}
