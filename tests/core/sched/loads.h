/*
 * Loads that keep a runtime busy, and probes that measure a wait by the work that ran during it.
 * Each step of a load counts for no more than it takes, so a slow or crowded machine adds nothing.
 */
#ifndef TWILL_TESTS_SCHED_LOADS_H
#define TWILL_TESTS_SCHED_LOADS_H

#include <sys/socket.h>
#include <unistd.h>

#include "support/bodies.h"

#define LONG_STEP (200 * TWILL_US)
#define SHORT_STEP 5

enum { LOAD_WIDTH = 4 };

static struct {
    atomic_bool stop;
    twill_waitgroup running;
    atomic_int unstarted; /* of a crowd */
    _Atomic(twill_time) counted_from;
    _Atomic(int64_t) work; /* since then, in nanoseconds */
} loads;

static inline void take_step(int64_t length)
{
    const twill_time from = loads.counted_from;
    if (from != TWILL_FOREVER && twill_now() >= from)
        loads.work += length;
    if (length > SHORT_STEP)
        compute_for(length);
}

static inline int end_load(void)
{
    return finish_job(&loads.running);
}

static inline void start_load(twill_fn load)
{
    twill_waitgroup_add(&loads.running, 1);
    CHECK_OK(twill_spawn(NULL, load, NULL));
}

static inline void begin_loads(void)
{
    loads.stop = false;
    loads.counted_from = TWILL_FOREVER;
}

static inline void stop_loads(void)
{
    loads.stop = true;
    CHECK_OK(wait_for_group(&loads.running));
}

struct subtree {
    int depth;
    bool yields;
};

static inline int walk_subtree(void *arg)
{
    const struct subtree *const tree = arg;
    if (loads.stop)
        return 0;
    if (tree->depth == 0) {
        take_step(LONG_STEP);
        return tree->yields ? twill_yield() : 0;
    }
    struct subtree half = {tree->depth - 1, tree->yields};
    twill_fiber *const other = must_spawn(walk_subtree, &half);
    CHECK_OK(walk_subtree(&half));
    return must_join(other);
}

static inline int fork_and_join(void *unused)
{
    CHECK_OK(walk_subtree(&(struct subtree){20, unused != NULL}));
    return end_load();
}

static inline int fork_yield_and_join(void *unused)
{
    (void)unused;
    return fork_and_join(&loads);
}

static inline int extend_chain(void *step)
{
    take_step(*(const int64_t *)step);
    return loads.stop ? end_load() : twill_spawn(NULL, extend_chain, step);
}

static inline int spawn_chains(void *unused)
{
    (void)unused;
    static int64_t steps[] = {SHORT_STEP, LONG_STEP};
    twill_waitgroup_add(&loads.running, LOAD_WIDTH);
    for (int i = 0; i < LOAD_WIDTH; i++)
        CHECK_OK(twill_spawn(NULL, extend_chain, &steps[i % 2]));
    return end_load();
}

static inline int return_balls(void *chan)
{
    for (int ball; twill_chan_recv(chan, &ball, TWILL_FOREVER) == 0;)
        take_step(SHORT_STEP);
    return 0;
}

static inline int play_rally(void *unused)
{
    (void)unused;
    twill_chan *const chan = must_make_chan(sizeof(int), 0);
    twill_fiber *const partner = must_spawn(return_balls, chan);
    while (!loads.stop)
        send_int(chan, 1);
    CHECK_OK(twill_chan_close(chan));
    CHECK_OK(must_join(partner));
    twill_chan_free(chan);
    return end_load();
}

static inline int call_between_steps(int64_t step)
{
    twill_mutex mutex = {0};
    while (!loads.stop) {
        twill_mutex_lock(&mutex);
        twill_mutex_unlock(&mutex);
        take_step(step);
    }
    return end_load();
}

static inline int call_often(void *unused)
{
    (void)unused;
    return call_between_steps(SHORT_STEP);
}

static inline int call_often_and_seldom(void *unused)
{
    (void)unused;
    start_load(call_often);
    return call_between_steps(LONG_STEP / 2);
}

static inline int compute_and_yield(void *unused)
{
    (void)unused;
    while (!loads.stop) {
        take_step(LONG_STEP);
        CHECK_OK(twill_yield());
    }
    return end_load();
}

static inline int join_the_crowd(void *unused)
{
    loads.unstarted--;
    return compute_and_yield(unused);
}

static inline int crowd_of_yielders(void *unused)
{
    loads.unstarted += 64;
    for (int i = 0; i < 64; i++)
        start_load(join_the_crowd);
    return compute_and_yield(unused);
}

/* Until then, a new fiber has the loads' own ahead of it. */
static inline void let_loads_start(void)
{
    for (int naps = 0; naps < 8 || loads.unstarted > 0; naps++)
        CHECK_OK(twill_sleep(TWILL_MS));
}

static inline int compute_and_yield_pinned(void *unused)
{
    CHECK_OK(twill_pin(TWILL_HERE));
    return compute_and_yield(unused);
}

static inline int post_for_ever(void *unused)
{
    take_step(LONG_STEP);
    if (loads.stop)
        return end_load();
    return twill_post(twill_runtime_self(), post_for_ever, unused, TWILL_FOREVER);
}

struct socket_pair {
    twill_io *reader;
    int writer;
};

static inline struct socket_pair open_socket_pair(void)
{
    int ends[2];
    struct socket_pair pair;
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    CHECK_OK(twill_io_adopt(&pair.reader, ends[0]));
    pair.writer = ends[1];
    return pair;
}

static inline void close_socket_pair(struct socket_pair pair)
{
    CHECK_OK(twill_close(pair.reader));
    CHECK_OK(close(pair.writer));
}

static inline int read_a_byte(void *pair)
{
    const struct socket_pair *const from = pair;
    CHECK_EQ(twill_read(from->reader, &(char){0}, 1, TWILL_FOREVER), 1);
    return 0;
}

static inline int write_a_byte(void *pair)
{
    CHECK_EQ(write(((const struct socket_pair *)pair)->writer, "x", 1), 1);
    return 0;
}

static inline int keep_a_socket_busy(void *unused)
{
    (void)unused;
    struct socket_pair pair = open_socket_pair();
    while (!loads.stop) {
        CHECK_OK(twill_spawn(NULL, write_a_byte, &pair));
        CHECK_OK(read_a_byte(&pair));
        take_step(LONG_STEP);
    }
    close_socket_pair(pair);
    return end_load();
}

/* The probes. Each returns the work that ran while it waited. */

static inline void count_from(twill_time when)
{
    loads.work = 0;
    loads.counted_from = when;
}

static inline int stop_counting(void *unused)
{
    loads.counted_from = TWILL_FOREVER;
    return unused != NULL;
}

static inline int64_t probe_timer(void)
{
    count_from(twill_after(300 * TWILL_US));
    CHECK_OK(twill_sleep_until(loads.counted_from));
    (void)stop_counting(NULL);
    return loads.work;
}

static inline int read_and_stop_counting(void *pair)
{
    return read_a_byte(pair) || stop_counting(NULL);
}

static inline int64_t probe_socket(void)
{
    struct socket_pair pair = open_socket_pair();
    twill_fiber *const reader = must_spawn(read_and_stop_counting, &pair);
    CHECK_OK(twill_sleep(TWILL_MS));
    count_from(0);
    CHECK_OK(write_a_byte(&pair));
    CHECK_OK(must_join(reader));
    close_socket_pair(pair);
    return loads.work;
}

static inline int wait_and_stop_counting(void *group)
{
    return wait_for_group(group) || stop_counting(NULL);
}

/* Two, since the first would take the slot for the next turn. */
static inline int64_t probe_wake(void)
{
    twill_waitgroup gates[2] = {0};
    twill_waitgroup_add(&gates[0], 1);
    twill_waitgroup_add(&gates[1], 1);
    twill_fiber *const first = must_spawn(wait_for_group, &gates[0]);
    twill_fiber *const second = must_spawn(wait_and_stop_counting, &gates[1]);
    CHECK_OK(twill_sleep(TWILL_MS));
    count_from(0);
    twill_waitgroup_done(&gates[0]);
    twill_waitgroup_done(&gates[1]);
    CHECK_OK(must_join(first));
    CHECK_OK(must_join(second));
    return loads.work;
}

static inline int64_t probe_spawn(void)
{
    CHECK_OK(twill_sleep(TWILL_MS));
    count_from(0);
    twill_fiber *const child = must_spawn(stop_counting, NULL);
    twill_fiber *const above = must_spawn(walk_subtree, &(struct subtree){2, false});
    CHECK_OK(must_join(child));
    const int64_t work = loads.work;
    CHECK_OK(must_join(above));
    return work;
}

static inline int64_t probe_post(void)
{
    count_from(0);
    CHECK_OK(twill_call(twill_runtime_self(), stop_counting, NULL));
    return loads.work;
}

#endif
