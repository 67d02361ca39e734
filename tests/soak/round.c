#include "round.h"

#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "activity.h"
#include "delay.h"

enum { MAX_RUNTIMES = 3, MAX_GROUPS = 4 };

static const struct activity *const activities[] = {
    &stream_activity, &stream_activity,   &select_activity,   &close_activity, &mutex_activity,
    &rwlock_activity, &sem_activity,      &cond_activity,     &once_activity,  &farewell_activity,
    &tree_activity,   &signal_activity,   &pin_activity,      &sleep_activity, &scope_activity,
    &post_activity,   &shutdown_activity, &bytes_activity,    &bytes_activity, &accept_activity,
    &abort_activity,  &file_activity,     &blocking_activity, &stall_activity, &stall_activity,
    &idle_activity,
};

struct group {
    const struct activity *activity;
    void *state;
    unsigned actors;
};

struct player {
    struct actor actor;
    const struct group *group;
    uint64_t steps;
    twill_runtime *runtime; /* NULL for a plain thread */
    pthread_mutex_t lock;   /* guards `fiber` */
    twill_fiber *fiber;
    struct test_thread thread;
};

static struct round {
    enum crew_weather weather;
    bool resizes;
    bool pauses;
    uint32_t delay_rarity;
    twill_runtime *runtimes[MAX_RUNTIMES];
    unsigned runtime_count;
    struct group groups[MAX_GROUPS];
    unsigned group_count;
    struct player players[MAX_GROUPS * MAX_ACTORS];
    unsigned player_count;
    atomic_int playing;
    sem_t finished;
} now;

twill_runtime *round_any_runtime(struct test_rng *rng)
{
    return now.runtimes[test_rng_one_in(rng, 2) ? 0 : test_rng_below(rng, now.runtime_count)];
}

static unsigned draw_workers(struct test_rng *rng)
{
    return 1 + test_rng_below(rng, test_rng_one_in(rng, 6) ? MAX_SOAK_WORKERS : 4);
}

static int play(void *arg);

static void start_fiber(struct player *player)
{
    CHECK_OK(pthread_mutex_lock(&player->lock));
    twill_detach(player->fiber);
    CHECK_OK(twill_spawn_with(
        &player->fiber, play, player,
        TWILL_FIBER_OPTIONS(.runtime = player->runtime, .name = player->group->activity->name)));
    CHECK_OK(pthread_mutex_unlock(&player->lock));
}

/* Cancellation is for good, so a cancelled fiber hands its part to a new one. */
static int play(void *arg)
{
    struct player *player = arg;
    while (player->actor.progress < ACTOR_STEPS) {
        player->group->activity->step(&player->actor, player->group->state);
        player->steps++;
        if (twill_cancelled()) {
            start_fiber(player);
            return 0;
        }
        /* A try that fails never switches, and could keep out the fiber that it waits for. */
        if (player->actor.deadline == TWILL_NOWAIT)
            (void)twill_yield();
    }
    if (atomic_fetch_sub(&now.playing, 1) == 1)
        CHECK_OK(sem_post(&now.finished));
    return 0;
}

static void signal_someone(struct test_rng *rng)
{
    struct player *player = &now.players[test_rng_below(rng, now.player_count)];
    CHECK_OK(pthread_mutex_lock(&player->lock));
    (test_rng_one_in(rng, 4) ? twill_cancel : twill_interrupt)(player->fiber);
    CHECK_OK(pthread_mutex_unlock(&player->lock));
}

static void pause_briefly(twill_runtime *runtime, struct test_rng *rng)
{
    const twill_time deadline =
        test_rng_one_in(rng, 2) ? TWILL_FOREVER : twill_after(test_rng_below(rng, 100 * TWILL_US));
    const int error = twill_runtime_pause(runtime, deadline);
    if (error) {
        CHECK_EQ(error, -ETIMEDOUT);
        return;
    }
    /* The counts are plain, so this is a race unless the pause really holds. */
    const struct player *player = &now.players[test_rng_below(rng, now.player_count)];
    const uint64_t steps = player->runtime == runtime ? player->steps : 0;
    if (now.resizes && test_rng_one_in(rng, 4))
        CHECK_OK(twill_runtime_resize(runtime, draw_workers(rng)));
    CHECK_OK(twill_sleep(test_rng_below(rng, 100 * TWILL_US)));
    if (player->runtime == runtime)
        CHECK_EQ(player->steps, steps);
    CHECK_OK(twill_runtime_resume(runtime));
}

/* It stops after a while, so that whatever it has stranded stays stranded. */
static void disturb(struct test_rng *rng)
{
    for (unsigned left = test_rng_below(rng, 200); left > 0 && now.playing > 0; left--) {
        for (int blow = 0; now.weather == CREW_STORM && blow < 4; blow++)
            signal_someone(rng);
        if (now.resizes && test_rng_one_in(rng, 4))
            CHECK_OK(twill_runtime_resize(round_any_runtime(rng), draw_workers(rng)));
        if (now.pauses && test_rng_one_in(rng, 4))
            pause_briefly(round_any_runtime(rng), rng);
        CHECK_OK(twill_sleep(test_rng_below(rng, 40 * TWILL_US)));
    }
}

static bool has_rings(void)
{
    static int backend = TWILL_BACKEND_AUTO;
    if (backend == TWILL_BACKEND_AUTO) {
        twill_runtime *probe = NULL;
        const int refusal =
            twill_runtime_new(&probe, TWILL_OPTIONS(.workers = 1, .backend = TWILL_BACKEND_URING));
        backend = refusal ? TWILL_BACKEND_EPOLL : TWILL_BACKEND_URING;
        CHECK(refusal || twill_runtime_free(probe) == 0);
    }
    return backend == TWILL_BACKEND_URING;
}

static void start_runtimes(struct test_rng *rng)
{
    now.runtime_count = test_rng_one_in(rng, 2) ? 1 : 1 + test_rng_below(rng, MAX_RUNTIMES);
    for (unsigned i = 0; i < now.runtime_count; i++) {
        twill_options *options = TWILL_OPTIONS(.workers = draw_workers(rng));
        options->queue_capacity = 1U << test_rng_below(rng, 8);
        options->max_spare_workers = test_rng_one_in(rng, 4) ? TWILL_NO_SPARES : 0;
        options->backend = (int)test_rng_below(rng, has_rings() ? 3 : 2);
        options->ring_depth = 1U << test_rng_below(rng, 8);
        CHECK_OK(twill_runtime_new(&now.runtimes[i], options));
    }
}

static void cast_group(struct group *group, struct test_rng *rng)
{
    const struct activity *activity = activities[test_rng_below(rng, COUNT_OF(activities))];
    const unsigned pairs = 1 + test_rng_below(rng, test_rng_one_in(rng, 2) ? 2 : MAX_ACTORS / 2);
    const bool has_threads = !activity->fibers_only && test_rng_one_in(rng, 2);
    *group = (struct group){activity, must_allocate(activity->state_size), 2 * pairs};
    if (activity->begin)
        activity->begin(group->state, group->actors, rng);
    for (unsigned i = 0; i < group->actors; i++) {
        twill_runtime *runtime =
            has_threads && test_rng_one_in(rng, 3) ? NULL : round_any_runtime(rng);
        now.players[now.player_count++] = (struct player){
            .actor = {.index = i,
                      .rng = {test_rng_next(rng)},
                      .weather = now.weather,
                      .is_fiber = runtime != NULL},
            .group = group,
            .runtime = runtime,
            .lock = PTHREAD_MUTEX_INITIALIZER,
        };
    }
}

static void plan(struct test_rng *rng)
{
    now = (struct round){0};
    now.weather = (enum crew_weather)test_rng_below(rng, 3);
    now.resizes = test_rng_one_in(rng, 3);
    now.pauses = test_rng_one_in(rng, 4);
    now.delay_rarity = test_rng_one_in(rng, 5) ? 0 : 8U << test_rng_below(rng, 5);
    delay_choose_places(test_rng_next(rng), now.delay_rarity);
    start_runtimes(rng);
    now.group_count = test_rng_one_in(rng, 2) ? 1 : 1 + test_rng_below(rng, MAX_GROUPS);
    for (unsigned i = 0; i < now.group_count; i++)
        cast_group(&now.groups[i], rng);
    now.playing = (int)now.player_count;
    CHECK_OK(sem_init(&now.finished, 0, 0));
}

static uint64_t wind_up(void)
{
    uint64_t steps = 0;
    for (unsigned i = 0; i < now.player_count; i++) {
        struct player *player = &now.players[i];
        CHECK_OK(player->runtime ? must_join(player->fiber) : must_join_thread(&player->thread));
        steps += player->steps;
    }
    for (unsigned i = 0; i < now.runtime_count; i++)
        CHECK_OK(twill_runtime_drain(now.runtimes[i], TWILL_FOREVER));
    for (unsigned i = 0; i < now.group_count; i++) {
        if (now.groups[i].activity->end)
            now.groups[i].activity->end(now.groups[i].state, now.groups[i].actors);
        free(now.groups[i].state);
    }
    while (now.runtime_count > 0)
        CHECK_OK(twill_runtime_free(now.runtimes[--now.runtime_count]));
    CHECK_OK(sem_destroy(&now.finished));
    return steps;
}

uint64_t round_play(uint64_t seed)
{
    struct test_rng rng = {seed};
    plan(&rng);
    for (unsigned i = 0; i < now.player_count; i++) {
        if (now.players[i].runtime)
            start_fiber(&now.players[i]);
        else
            must_start_thread(&now.players[i].thread, play, &now.players[i]);
    }
    disturb(&rng);
    CHECK_OK(sem_wait(&now.finished));
    return wind_up();
}

void round_dump(void)
{
    static const char *const weathers[] = {"calm", "timeouts", "storm"};
    fprintf(stderr, "weather: %s; resizes: %d; pauses: %d; delays at one place in %u\n",
            weathers[now.weather], now.resizes, now.pauses, now.delay_rarity);
    for (unsigned i = 0; i < now.player_count; i++) {
        const struct player *player = &now.players[i];
        if (player->actor.progress < ACTOR_STEPS) {
            fprintf(stderr, "unfinished: %s actor %u at %zu of %zu, on runtime %p\n",
                    player->group->activity->name, player->actor.index, player->actor.progress,
                    ACTOR_STEPS, (void *)player->runtime);
        }
    }
    for (unsigned i = 0; i < now.runtime_count; i++) {
        fprintf(stderr, "runtime %p has %u workers\n", (void *)now.runtimes[i],
                twill_runtime_workers(now.runtimes[i]));
        (void)twill_dump(now.runtimes[i], STDERR_FILENO);
    }
}
