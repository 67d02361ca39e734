/* Nobody who waits on a channel is overtaken for long. Times are those of a simulation. */
#include "support/bodies.h"
#include "sync/chan/buffered.h"

enum { CLIENTS = 64, CONNECTIONS = 4, SEEDS = 3 };

#define QUERY_TIME TWILL_MS
#define FAIR_WAIT (CLIENTS / CONNECTIONS * QUERY_TIME)

/* A way to use a channel as a pool. */
struct manner {
    const char *name;
    int (*take)(twill_chan *chan);
    int (*give)(twill_chan *chan);
    bool takes_by_sending;
};

static int by_recv(twill_chan *chan)
{
    return twill_chan_recv(chan, &(int){0}, TWILL_FOREVER);
}

static int by_send(twill_chan *chan)
{
    return send_one(chan);
}

static int by_send_many(twill_chan *chan)
{
    return chan_status(twill_chan_send_many(chan, &(int){1}, 1, TWILL_FOREVER));
}

static int by_recv_many(twill_chan *chan)
{
    const ssize_t taken = twill_chan_recv_many(chan, (int[2]){0}, 2, TWILL_FOREVER);
    return taken == 2 ? by_send_many(chan) : chan_status(taken);
}

static int by_select(twill_chan *chan, int op)
{
    twill_case only = {.chan = chan, .op = op, .item = &(int){1}};
    return twill_select(&only, 1, twill_after(TWILL_SEC));
}

static int by_select_recv(twill_chan *chan)
{
    return by_select(chan, TWILL_RECV);
}

static int by_select_send(twill_chan *chan)
{
    return by_select(chan, TWILL_SEND);
}

static const struct manner manners[] = {
    {"recv, send", by_recv, by_send, false},
    {"recv, send_many", by_recv, by_send_many, false},
    {"recv_many, send", by_recv_many, by_send, false},
    {"select, send_many", by_select_recv, by_send_many, false},
    {"send, recv", by_send, by_recv, true},
    {"select, recv", by_select_send, by_recv, true},
};

struct pool {
    const struct manner *manner;
    int64_t rest; /* between giving back and taking again */
    twill_chan *chan;
    twill_time end;
    int64_t longest_wait;
};

static int be_a_client(void *arg)
{
    struct pool *pool = arg;
    for (twill_time began; (began = twill_now()) < pool->end;) {
        CHECK_OK(pool->manner->take(pool->chan));
        pool->longest_wait = MAX(pool->longest_wait, twill_now() - began);
        CHECK_OK(twill_sleep(QUERY_TIME));
        CHECK_OK(pool->manner->give(pool->chan));
        if (pool->rest > 0)
            CHECK_OK(twill_sleep(pool->rest));
    }
    return 0;
}

static void run_all(size_t count, twill_fn fn, void *arg)
{
    twill_scope *scope = NULL;
    CHECK_OK(twill_scope_open(&scope, NULL));
    for (size_t i = 0; i < count; i++)
        CHECK_OK(twill_scope_spawn(scope, fn, arg, TWILL_FOREVER));
    CHECK_OK(twill_scope_close(scope));
}

static int run_pool(void *arg)
{
    struct pool *pool = arg;
    pool->chan = must_make_chan(sizeof(int), CONNECTIONS);
    for (int i = 0; i < CONNECTIONS && !pool->manner->takes_by_sending; i++)
        send_int(pool->chan, 1);
    pool->end = twill_after(6 * FAIR_WAIT);
    run_all(CLIENTS, be_a_client, pool);
    twill_chan_free(pool->chan);
    return 0;
}

static void a_pools_clients_wait_little_longer_than_is_fair(void)
{
    for (size_t i = 0; i < COUNT_OF(manners); i++) {
        test_set_detail(manners[i].name);
        for (uint64_t seed = 0; seed < 2 * SEEDS; seed++) {
            struct pool pool = {.manner = &manners[i], .rest = seed % 2 ? QUERY_TIME / 5 : 0};
            CHECK_OK(twill_simulate(run_pool, &pool, seed));
            CHECK_LE(pool.longest_wait, FAIR_WAIT * 3 / 2);
        }
    }
}

enum { RIVALS = 12 };

struct rivalry {
    twill_chan *chan;
    unsigned served;
};

static int borrow_until_all_have(void *arg)
{
    struct rivalry *rivalry = arg;
    for (bool is_first = true; rivalry->served < RIVALS; is_first = false) {
        const int item = recv_int(rivalry->chan);
        rivalry->served += is_first;
        /* Long enough for the last borrower to be asleep again. */
        for (int turn = 0; turn < 20; turn++)
            CHECK_OK(twill_yield());
        send_int(rivalry->chan, item);
    }
    return 0;
}

static int run_rivals(void *unused)
{
    (void)unused;
    struct rivalry rivalry = {must_make_chan(sizeof(int), 1), 0};
    send_int(rivalry.chan, 1);
    run_all(RIVALS, borrow_until_all_have, &rivalry);
    twill_chan_free(rivalry.chan);
    return 0;
}

static void everyone_is_served_in_a_pool_whose_clients_only_yield(void)
{
    CHECK_OK(twill_explore(run_rivals, NULL, TWILL_EXPLORE_OPTIONS(.seeds = 1)));
}

struct trickle {
    twill_chan *chan;
    const void *last_consumer;
    unsigned reused;
    unsigned consumers_served;
};

static int consume(void *arg)
{
    struct trickle *trickle = arg;
    int item = 0;
    for (bool is_first = true; twill_chan_recv(trickle->chan, &item, TWILL_FOREVER) == 0;
         is_first = false) {
        trickle->consumers_served += is_first;
        trickle->reused += trickle->last_consumer == &item;
        trickle->last_consumer = &item;
    }
    return 0;
}

static int run_consumers(void *trickle)
{
    run_all(CLIENTS, consume, trickle);
    return 0;
}

static int run_trickle(void *rate)
{
    const int items_per_ms = *(const int *)rate;
    const int items = CLIENTS * items_per_ms * 3 / 2;
    struct trickle trickle = {.chan = must_make_chan(sizeof(int), 8)};
    twill_fiber *consumers = must_spawn(run_consumers, &trickle);
    for (int item = 0; item < items; item++) {
        CHECK_OK(twill_sleep(TWILL_MS / items_per_ms));
        send_int(trickle.chan, item);
    }
    CHECK_OK(twill_chan_close(trickle.chan));
    CHECK_OK(must_join(consumers));
    twill_chan_free(trickle.chan);
    CHECK_GE(trickle.reused, items * 9 / 10);
    CHECK_EQ(trickle.consumers_served, CLIENTS);
    return 0;
}

static void a_trickle_stays_with_one_consumer_for_a_millisecond(void)
{
    for (int items_per_ms = 10; items_per_ms <= 100; items_per_ms *= 10)
        CHECK_OK(twill_explore(run_trickle, &items_per_ms, TWILL_EXPLORE_OPTIONS(.seeds = SEEDS)));
}

static int recv_batch(void *chan)
{
    return (int)twill_chan_recv_many(chan, (int[2]){0}, 2, TWILL_FOREVER);
}

static int select_recv(void *chan)
{
    return by_select_recv(chan) == 0;
}

/* Tells whether the item was still there. */
static bool give_and_take_back(twill_chan *chan)
{
    CHECK_OK(by_send_many(chan));
    return twill_chan_recv(chan, &(int){0}, TWILL_NOWAIT) == 0;
}

static void an_item_that_a_sleeper_waits_for_cannot_be_taken_back(void)
{
    static const twill_fn receivers[] = {recv_one, select_recv};
    twill_chan *chan = must_make_chan(sizeof(int), 1);
    for (size_t i = 0; i < COUNT_OF(receivers); i++) {
        twill_fiber *sleeper = spawn_until_blocked(receivers[i], chan);
        CHECK(!give_and_take_back(chan));
        CHECK_EQ(must_join(sleeper), 1);
    }
    twill_chan_free(chan);
}

static void a_batch_receiver_loses_once_and_then_goes_first(void)
{
    twill_chan *chan = must_make_chan(sizeof(int), 1);
    twill_fiber *loser = spawn_until_blocked(recv_batch, chan);
    CHECK(give_and_take_back(chan));
    CHECK_BLOCKED(loser);
    twill_fiber *newcomer = spawn_until_blocked(recv_one, chan);
    CHECK(!give_and_take_back(chan));
    CHECK_BLOCKED(newcomer);
    CHECK_EQ(must_join(loser), 1);
    send_int(chan, 1);
    CHECK_EQ(must_join(newcomer), 1);
    twill_chan_free(chan);
}

static int select_send(void *chan)
{
    return by_select_send(chan);
}

static void a_sender_that_is_woken_in_vain_keeps_its_place(void)
{
    static const twill_fn senders[] = {send_one, select_send};
    twill_chan *chan = must_make_chan(sizeof(int), 1);
    send_int(chan, 1);
    for (size_t i = 0; i < COUNT_OF(senders); i++) {
        twill_fiber *first = spawn_until_blocked(senders[i], chan);
        twill_fiber *second = spawn_until_blocked(send_one, chan);
        /* As when two receivers collide, and a newcomer takes the room. */
        buffered_wake_to_retry(chan, park_stack_wake(&chan->sleepers[RING_SEND], 1).first);
        CHECK_BLOCKED(first);
        CHECK_EQ(recv_int(chan), 1);
        CHECK_BLOCKED(second);
        CHECK_OK(must_join(first));
        CHECK_EQ(recv_int(chan), 1);
        CHECK_OK(must_join(second));
    }
    twill_chan_free(chan);
}

static void a_thread_is_not_starved_by_a_fiber_that_is_always_back_in_time(void)
{
    struct trickle trickle = {.chan = must_make_chan(sizeof(int), 1)};
    struct test_thread thread;
    must_start_thread(&thread, recv_one, trickle.chan);
    YIELD_UNTIL(!park_stack_is_empty(&trickle.chan->sleepers[RING_RECV]));
    twill_fiber *rival = spawn_until_blocked(consume, &trickle);
    for (unsigned sent = 0; trickle.reused + trickle.consumers_served == sent; sent++) {
        send_int(trickle.chan, 1);
        let_others_block();
    }
    CHECK_OK(twill_chan_close(trickle.chan));
    CHECK_EQ(must_join_thread(&thread), 1);
    CHECK_OK(must_join(rival));
    twill_chan_free(trickle.chan);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_pools_clients_wait_little_longer_than_is_fair),
        TEST(everyone_is_served_in_a_pool_whose_clients_only_yield),
        TEST(a_trickle_stays_with_one_consumer_for_a_millisecond),
        FIBER_TEST(an_item_that_a_sleeper_waits_for_cannot_be_taken_back, 1),
        FIBER_TEST(a_batch_receiver_loses_once_and_then_goes_first, 1),
        FIBER_TEST(a_sender_that_is_woken_in_vain_keeps_its_place, 1),
        FIBER_TEST(a_thread_is_not_starved_by_a_fiber_that_is_always_back_in_time, 1),
    };
    return RUN_TESTS(tests);
}
