/*
 * No wake-up is lost. Each item here is sent only once the last was answered, so no later item can
 * cover for a wake-up that went missing: the test hangs, and the watchdog says so.
 */
#include "support/bodies.h"

struct rally {
    twill_chan *ping;
    twill_chan *pong;
    int items;
    bool impatient;
};

/* Moves one item, and in an impatient rally mostly under deadlines of a few microseconds. */
static int move(const struct rally *rally, struct test_rng *rng, twill_chan *chan, int *item,
                bool sending)
{
    for (;;) {
        const twill_time deadline = rally->impatient && !test_rng_one_in(rng, 4)
                                        ? twill_after(test_rng_below(rng, 30 * TWILL_US))
                                        : TWILL_FOREVER;
        const int result =
            sending ? twill_chan_send(chan, item, deadline) : twill_chan_recv(chan, item, deadline);
        if (result != -ETIMEDOUT)
            return result;
    }
}

/* Holds back for a random time, so that the item meets its receiver at every stage of parking. */
static void pace(struct test_rng *rng)
{
    compute_for(test_rng_below(rng, test_rng_one_in(rng, 16) ? 150 * TWILL_US : 3 * TWILL_US));
}

static int echo(void *arg)
{
    const struct rally *rally = arg;
    struct test_rng rng = test_rng_new(1);
    int item = 0;
    int echoed = 0;
    for (; move(rally, &rng, rally->ping, &item, false) == 0; echoed++)
        CHECK_OK(move(rally, &rng, rally->pong, &item, true));
    return echoed;
}

static int serve(void *arg)
{
    const struct rally *rally = arg;
    struct test_rng rng = test_rng_new(2);
    for (int i = 0; i < rally->items; i++) {
        int item = i;
        pace(&rng);
        CHECK_OK(move(rally, &rng, rally->ping, &item, true));
        item = -1;
        CHECK_OK(move(rally, &rng, rally->pong, &item, false));
        CHECK_EQ(item, i);
    }
    return twill_chan_close(rally->ping);
}

/* Either runtime may be NULL, for the calling thread. */
static void play(twill_runtime *server, twill_runtime *echoer, size_t echoers, bool impatient)
{
    for (size_t capacity = 0; capacity <= 1; capacity++) {
        struct rally rally = {.ping = must_make_chan(sizeof(int), capacity),
                              .pong = must_make_chan(sizeof(int), capacity),
                              .items = (int)test_scaled(2500),
                              .impatient = impatient};
        twill_fiber *fibers[8];
        struct test_thread threads[8];
        for (size_t i = 0; i < echoers; i++) {
            if (echoer != NULL)
                fibers[i] = must_spawn_on(echoer, echo, &rally);
            else
                must_start_thread(&threads[i], echo, &rally);
        }
        CHECK_OK(server != NULL ? twill_call(server, serve, &rally) : serve(&rally));

        int echoed = 0;
        for (size_t i = 0; i < echoers; i++)
            echoed += echoer != NULL ? must_join(fibers[i]) : must_join_thread(&threads[i]);
        CHECK_EQ(echoed, rally.items);
        CHECK_EQ(twill_chan_wakes_pending(rally.ping), 0);
        CHECK_EQ(twill_chan_wakes_pending(rally.pong), 0);
        twill_chan_free(rally.ping);
        twill_chan_free(rally.pong);
    }
}

static void play_every_pairing(size_t echoers, bool impatient)
{
    twill_runtime *wide = must_start_runtime(4);
    twill_runtime *narrow = must_start_runtime(1);
    test_set_detail("within one runtime");
    play(wide, wide, echoers, impatient);
    test_set_detail("between runtimes");
    play(narrow, wide, echoers, impatient);
    test_set_detail("thread to fiber");
    play(NULL, narrow, echoers, impatient);
    test_set_detail("between threads");
    play(NULL, NULL, echoers, impatient);
    CHECK_OK(twill_runtime_free(narrow));
    CHECK_OK(twill_runtime_free(wide));
}

static void strict_ping_pong(void)
{
    play_every_pairing(1, false);
}

static void ping_pong_racing_short_timeouts(void)
{
    play_every_pairing(1, true);
}

static void one_sender_and_eight_receivers(void)
{
    play_every_pairing(8, false);
}

static void both_ends_on_one_worker(void)
{
    twill_runtime *rt = must_start_runtime(1);
    play(rt, rt, 1, false);
    play(rt, rt, 8, true);
    CHECK_OK(twill_runtime_free(rt));
}

enum { SIDE = 6 };

/* Each receiver takes one item a round, so a sleeper that nobody wakes stops the round. */
struct burst {
    twill_chan *chan;
    twill_waitgroup round;
    twill_sem send_turns;
    twill_sem recv_turns[SIDE];
    atomic_uint receivers;
};

static int send_on_each_turn(void *arg)
{
    struct burst *burst = arg;
    while (twill_sem_acquire(&burst->send_turns, 1, TWILL_FOREVER) == 0)
        send_int(burst->chan, 1);
    return 0;
}

static int recv_on_each_turn(void *arg)
{
    struct burst *burst = arg;
    twill_sem *turns = &burst->recv_turns[burst->receivers++];
    while (twill_sem_acquire(turns, 1, TWILL_FOREVER) == 0) {
        CHECK_EQ(recv_int(burst->chan), 1);
        twill_waitgroup_done(&burst->round);
    }
    return 0;
}

static void a_many_to_many_burst_wakes_every_receiver(void)
{
    struct burst burst = {.chan = must_make_chan(sizeof(int), SIDE / 2)};
    twill_runtime *senders = must_start_runtime(3);
    twill_runtime *receivers = must_start_runtime(3);
    for (int i = 0; i < SIDE; i++) {
        twill_detach(must_spawn_on(senders, send_on_each_turn, &burst));
        twill_detach(must_spawn_on(receivers, recv_on_each_turn, &burst));
    }
    for (size_t round = test_scaled(3000); round > 0; round--) {
        twill_waitgroup_add(&burst.round, SIDE);
        for (int i = 0; i < SIDE; i++)
            twill_sem_release(&burst.recv_turns[i], 1);
        twill_sem_release(&burst.send_turns, SIDE);
        CHECK_OK(wait_for_group(&burst.round));
        CHECK_EQ(twill_chan_length(burst.chan), 0);
    }
    CHECK_OK(twill_runtime_free(receivers));
    CHECK_OK(twill_runtime_free(senders));
    twill_chan_free(burst.chan);
}

static int answer_interrupts(void *arg)
{
    const struct rally *rally = arg;
    for (int i = 0; i < rally->items; i++) {
        CHECK_EQ(recv_one(rally->ping), -EINTR);
        CHECK_OK(twill_chan_send(rally->pong, &i, TWILL_NOWAIT));
    }
    return recv_one(rally->ping);
}

static void an_interrupt_from_outside_during_a_park_arrives_once(void)
{
    struct rally rally = {.ping = must_make_chan(sizeof(int), 1),
                          .pong = must_make_chan(sizeof(int), 1),
                          .items = (int)test_scaled(5000)};
    struct test_rng rng = test_rng_new(0);
    twill_runtime *rt = must_start_runtime(2);
    twill_fiber *fiber = must_spawn_on(rt, answer_interrupts, &rally);
    for (int i = 0; i < rally.items; i++) {
        pace(&rng);
        twill_interrupt(fiber);
        CHECK_EQ(recv_int(rally.pong), i);
    }
    send_int(rally.ping, 42);
    CHECK_EQ(must_join(fiber), 42);
    CHECK_OK(twill_runtime_free(rt));
    twill_chan_free(rally.ping);
    twill_chan_free(rally.pong);
}

static int count_items(void *chan)
{
    int items = 0;
    while (recv_one(chan) > 0)
        items++;
    return items;
}

static void wakes_pending_does_not_grow_over_a_burst(void)
{
    enum { RECEIVERS = 4 };
    const int items = (int)test_scaled(50000);
    twill_chan *chan = must_make_chan(sizeof(int), 1024);
    twill_fiber *receivers[RECEIVERS];
    for (int i = 0; i < RECEIVERS; i++)
        receivers[i] = spawn_until_blocked(count_items, chan);
    for (int i = 0; i < items; i++) {
        send_int(chan, 1);
        CHECK(twill_chan_wakes_pending(chan) <= RECEIVERS + 1); /* the sender sleeps too */
    }
    CHECK_OK(twill_chan_close(chan));
    int received = 0;
    for (int i = 0; i < RECEIVERS; i++)
        received += must_join(receivers[i]);
    CHECK_EQ(received, items);
    CHECK_EQ(twill_chan_wakes_pending(chan), 0);
    twill_chan_free(chan);
}

int main(void)
{
    const struct test tests[] = {
        TEST(strict_ping_pong),
        TEST(ping_pong_racing_short_timeouts),
        TEST(one_sender_and_eight_receivers),
        TEST(both_ends_on_one_worker),
        TEST(a_many_to_many_burst_wakes_every_receiver),
        TEST(an_interrupt_from_outside_during_a_park_arrives_once),
        FIBER_TEST(wakes_pending_does_not_grow_over_a_burst, 1),
        FIBER_TEST(wakes_pending_does_not_grow_over_a_burst, 4),
    };
    return RUN_TESTS(tests);
}
