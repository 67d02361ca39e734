/* On one worker, no pattern of busy fibers keeps the rest of the work from running. */
#include <unistd.h>

#include "support/bodies.h"

struct load {
    atomic_bool stop;
    twill_chan *chans[2];
    twill_waitgroup ended;
};

static int hit_back(void *arg)
{
    struct load *load = arg;
    while (recv_one(load->chans[0]) > 0)
        send_int(load->chans[1], 1);
    return finish_job(&load->ended);
}

static int wake_each_other(void *arg)
{
    struct load *load = arg;
    CHECK_OK(twill_spawn(NULL, hit_back, load));
    while (!load->stop) {
        send_int(load->chans[0], 1);
        CHECK_EQ(recv_int(load->chans[1]), 1);
    }
    return twill_chan_close(load->chans[0]);
}

static int spawn_a_successor(void *arg)
{
    struct load *load = arg;
    return load->stop ? finish_job(&load->ended) : twill_spawn(NULL, spawn_a_successor, load);
}

static int spawn_and_join(void *arg)
{
    struct load *load = arg;
    while (!load->stop)
        CHECK_OK(must_join(must_spawn(do_nothing, NULL)));
    return finish_job(&load->ended);
}

static int post_a_successor(void *arg)
{
    struct load *load = arg;
    if (load->stop)
        return finish_job(&load->ended);
    CHECK_OK(twill_post(twill_runtime_self(), post_a_successor, load, TWILL_FOREVER));
    return 0;
}

static int use_a_channel_without_waiting(void *arg)
{
    struct load *load = arg;
    while (!load->stop) {
        send_int(load->chans[0], 1);
        CHECK_EQ(recv_int(load->chans[0]), 1);
    }
    return finish_job(&load->ended);
}

static int only_yield(void *arg)
{
    struct load *load = arg;
    while (!load->stop)
        CHECK_OK(twill_yield());
    return finish_job(&load->ended);
}

static int take_turns_to_nap(void *arg)
{
    struct load *load = arg;
    twill_fiber *const other = must_spawn(compute_and_nap_until_set, &load->stop);
    CHECK_OK(compute_and_nap_until_set(&load->stop));
    CHECK_OK(must_join(other));
    return finish_job(&load->ended);
}

static int write_a_byte_soon(void *fd)
{
    CHECK_OK(twill_sleep(2 * TWILL_MS));
    CHECK_EQ(write(*(const int *)fd, "x", 1), 1);
    return 0;
}

static void wait_for_a_pipe(void)
{
    int ends[2];
    twill_io *reader;
    CHECK_OK(pipe(ends));
    CHECK_OK(twill_io_adopt(&reader, ends[0]));
    twill_fiber *const writer = must_spawn(write_a_byte_soon, &ends[1]);
    CHECK_EQ(twill_read(reader, &(char){0}, 1, TWILL_FOREVER), 1);
    CHECK_OK(must_join(writer));
    CHECK_OK(twill_close(reader));
    CHECK_OK(close(ends[1]));
}

struct outside_call {
    twill_runtime *rt;
    twill_waitgroup over;
};

static int visit_from_outside(void *arg)
{
    struct outside_call *visit = arg;
    CHECK_OK(twill_call(visit->rt, do_nothing, NULL));
    CHECK_OK(must_join(must_spawn_on(visit->rt, do_nothing, NULL)));
    return finish_job(&visit->over);
}

/* Work of every kind must get its turn: older, newer, yielding, timed, posted, outside and I/O. */
static void check_others_run_beside(twill_fn hog)
{
    struct load load = {.chans = {must_make_chan(sizeof(int), 1), must_make_chan(sizeof(int), 0)}};
    twill_waitgroup_add(&load.ended, 1);
    twill_waitgroup older = {0};
    twill_waitgroup_add(&older, 1);
    CHECK_OK(twill_spawn(NULL, finish_job, &older));
    CHECK_OK(twill_spawn(NULL, hog, &load));
    CHECK_OK(wait_for_group(&older));
    CHECK_OK(twill_sleep(TWILL_MS));
    CHECK_OK(twill_yield());
    CHECK_OK(must_join(must_spawn(do_nothing, NULL)));

    struct test_thread outsider;
    struct outside_call visit = {.rt = twill_runtime_self()};
    twill_waitgroup_add(&visit.over, 1);
    must_start_thread(&outsider, visit_from_outside, &visit);
    CHECK_OK(wait_for_group(&visit.over));
    CHECK_OK(must_join_thread(&outsider));
    wait_for_a_pipe();

    load.stop = true;
    CHECK_OK(wait_for_group(&load.ended));
    twill_chan_free(load.chans[0]);
    twill_chan_free(load.chans[1]);
}

static void others_run_while_two_fibers_wake_each_other_for_ever(void)
{
    check_others_run_beside(wake_each_other);
}

static void others_run_while_each_fiber_spawns_another_and_ends(void)
{
    check_others_run_beside(spawn_a_successor);
}

static void others_run_while_a_fiber_spawns_and_joins_for_ever(void)
{
    check_others_run_beside(spawn_and_join);
}

static void others_run_while_each_post_posts_another(void)
{
    check_others_run_beside(post_a_successor);
}

static void others_run_while_a_fiber_uses_a_channel_and_never_has_to_wait(void)
{
    check_others_run_beside(use_a_channel_without_waiting);
}

static void others_run_while_a_fiber_only_yields(void)
{
    check_others_run_beside(only_yield);
}

static void others_run_while_a_timer_is_due_whenever_the_queues_are_empty(void)
{
    check_others_run_beside(take_turns_to_nap);
}

static void calls_that_cannot_wait_never_switch(void)
{
    atomic_int ran = 0;
    twill_chan *chan = must_make_chan(sizeof(int), 1);
    twill_mutex mutex = {0};
    twill_sem sem = {0};
    twill_cond cond = {0};
    twill_fiber *other = must_spawn(count_one, &ran);
    for (int i = 0; i < 10000; i++) {
        twill_case send = {.chan = chan, .op = TWILL_SEND, .item = &i};
        CHECK_OK(i % 2 ? twill_chan_send(chan, &i, TWILL_NOWAIT)
                       : twill_select(&send, 1, TWILL_NOWAIT));
        CHECK_OK(twill_chan_recv(chan, &(int){0}, TWILL_NOWAIT));
        CHECK_EQ(twill_chan_recv(chan, &(int){0}, TWILL_NOWAIT), -ETIMEDOUT);
        CHECK_OK(twill_mutex_lock_until(&mutex, TWILL_NOWAIT));
        twill_cond_signal(&cond);
        twill_mutex_unlock(&mutex);
        twill_sem_release(&sem, 1);
        CHECK_OK(twill_sem_acquire(&sem, 1, TWILL_NOWAIT));
        twill_cancel(other);
        CHECK_EQ(twill_join(other, NULL, TWILL_NOWAIT), -ETIMEDOUT);
    }
    CHECK_EQ(ran, 0);
    CHECK_OK(must_join(other));
    twill_chan_free(chan);
}

static int make_a_call_each_long_turn(void *last_to_run)
{
    /* The worker takes some rounds to learn that turns are long. */
    enum { LEARNING_TURNS = 200 };
    const twill_mutex **const last = last_to_run;
    twill_mutex mutex = {0};
    for (int turn = 0; turn < 2 * LEARNING_TURNS; turn++) {
        *last = &mutex;
        compute_for(100 * TWILL_US);
        twill_mutex_lock(&mutex);
        twill_mutex_unlock(&mutex);
        CHECK(turn < LEARNING_TURNS || *last == &mutex);
        *last = NULL;
        CHECK_OK(twill_yield());
    }
    return 0;
}

static void a_fiber_is_not_made_to_yield_for_calls_of_earlier_turns(void)
{
    const twill_mutex *last_to_run = NULL; /* names a fiber by its own mutex */
    twill_fiber *const other = must_spawn(make_a_call_each_long_turn, &last_to_run);
    CHECK_OK(make_a_call_each_long_turn(&last_to_run));
    CHECK_OK(must_join(other));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(others_run_while_two_fibers_wake_each_other_for_ever, 1),
        FIBER_TEST(others_run_while_each_fiber_spawns_another_and_ends, 1),
        FIBER_TEST(others_run_while_a_fiber_spawns_and_joins_for_ever, 1),
        FIBER_TEST(others_run_while_each_post_posts_another, 1),
        FIBER_TEST(others_run_while_a_fiber_uses_a_channel_and_never_has_to_wait, 1),
        FIBER_TEST(others_run_while_a_fiber_only_yields, 1),
        FIBER_TEST(others_run_while_a_timer_is_due_whenever_the_queues_are_empty, 1),
        FIBER_TEST(calls_that_cannot_wait_never_switch, 1),
        FIBER_TEST(a_fiber_is_not_made_to_yield_for_calls_of_earlier_turns, 1),
    };
    return RUN_TESTS(tests);
}
