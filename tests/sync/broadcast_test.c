/* Broadcasts: order, what a slow subscriber is told, closing, select, and load. */
#include <limits.h>
#include <string.h>

#include "lockfree/latest_ring.h"
#include "support/bodies.h"

static twill_broadcast *must_make_broadcast(size_t item_size, size_t capacity)
{
    twill_broadcast *broadcast = NULL;
    CHECK_OK(twill_broadcast_new(&broadcast, item_size, capacity));
    return broadcast;
}

static twill_subscriber *must_subscribe(twill_broadcast *broadcast, size_t backlog)
{
    twill_subscriber *subscriber = NULL;
    CHECK_OK(twill_subscribe(&subscriber, broadcast, backlog));
    return subscriber;
}

static void bad_arguments_are_refused(void)
{
    twill_broadcast *broadcast;
    CHECK_EQ(twill_broadcast_new(&broadcast, 0, 1), -EINVAL);
    CHECK_EQ(twill_broadcast_new(&broadcast, 1, 0), -EINVAL);
    CHECK_EQ(twill_broadcast_new(&broadcast, SIZE_MAX, 1), -EINVAL);
    CHECK_EQ(twill_broadcast_new(&broadcast, 16, SIZE_MAX / 8), -EINVAL);
    broadcast = must_make_broadcast(1, 1);
    twill_case no_item = {.subscriber = must_subscribe(broadcast, 0), .op = TWILL_BROADCAST};
    CHECK_EQ(twill_broadcast_send(broadcast, NULL), -EINVAL);
    CHECK_EQ(twill_subscriber_recv(no_item.subscriber, NULL, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_select(&no_item, 1, TWILL_NOWAIT), -EINVAL);
    twill_unsubscribe(no_item.subscriber);
    twill_broadcast_free(broadcast);
}

enum { LARGEST_ITEM = 41, UNTOUCHED = 0xee };

static void fill_item(unsigned char *item, size_t size, uint64_t number)
{
    for (size_t i = 0; i < size; i++)
        item[i] = (unsigned char)(number * 7 + i);
}

/* The reference is a count of the items sent, and one of those that the subscriber has passed. */
static void check_random_calls(struct test_rng *rng)
{
    const size_t size = 1 + test_rng_below(rng, LARGEST_ITEM);
    const uint64_t capacity = 1 + test_rng_below(rng, 5);
    twill_broadcast *const broadcast = must_make_broadcast(size, capacity);
    twill_subscriber *subscriber = must_subscribe(broadcast, 0);
    uint64_t sent = 0;
    uint64_t passed = 0;
    for (int step = 0; step < 100; step++) {
        unsigned char expected[LARGEST_ITEM + 1];
        unsigned char got[sizeof expected];
        memset(expected, UNTOUCHED, sizeof expected);
        memset(got, UNTOUCHED, sizeof got);
        const uint64_t oldest = sent - MIN(sent, capacity);
        const uint32_t choice = test_rng_below(rng, 10);
        if (choice < 5) {
            fill_item(expected, size, sent++);
            CHECK_OK(twill_broadcast_send(broadcast, expected));
        } else if (choice == 5) {
            const uint64_t backlog = test_rng_below(rng, 7);
            twill_unsubscribe(subscriber);
            subscriber = must_subscribe(broadcast, backlog);
            passed = MAX(oldest, sent - MIN(sent, backlog));
        } else {
            const uint64_t next = MAX(passed, oldest);
            CHECK_EQ(twill_subscriber_recv(subscriber, got, TWILL_NOWAIT),
                     next < sent ? (int)(next - passed) : -ETIMEDOUT);
            fill_item(expected, next < sent ? size : 0, next);
            CHECK_OK(memcmp(got, expected, sizeof got));
            passed = MIN(next + 1, sent);
        }
    }
    twill_unsubscribe(subscriber);
    twill_broadcast_free(broadcast);
}

static void a_subscriber_gets_what_is_kept_and_the_count_of_what_is_not(void)
{
    struct test_rng rng = test_rng_new(0);
    for (size_t left = test_scaled(500); left > 0; left--)
        check_random_calls(&rng);
}

static void the_count_of_missed_items_saturates(void)
{
    twill_broadcast *const broadcast = must_make_broadcast(sizeof(int), 1);
    twill_subscriber *const subscriber = must_subscribe(broadcast, 0);
    /* As if 2^40 had been sent. A broadcast begins with its ring. */
    struct latest_ring *const ring = (struct latest_ring *)(void *)broadcast;
    ring->begun = ring->written = UINT64_C(1) << 40;
    CHECK_OK(twill_broadcast_send(broadcast, &(int){5}));
    int item = 0;
    CHECK_EQ(twill_subscriber_recv(subscriber, &item, TWILL_NOWAIT), INT_MAX);
    CHECK_EQ(item, 5);
    twill_unsubscribe(subscriber);
    twill_broadcast_free(broadcast);
}

/* Returns the item, or the error. */
static int receive_one(void *subscriber)
{
    int item = 0;
    const int result = twill_subscriber_recv(subscriber, &item, TWILL_FOREVER);
    return result < 0 ? result : item;
}

static void subscribers_outlive_the_broadcast_and_get_its_last_items(void)
{
    twill_broadcast *const broadcast = must_make_broadcast(sizeof(int), 2);
    twill_subscriber *const slow = must_subscribe(broadcast, 0);
    CHECK_OK(twill_broadcast_send(broadcast, &(int){3}));
    twill_subscriber *const waiting = must_subscribe(broadcast, 0);
    twill_fiber *const waiter = spawn_until_blocked(receive_one, waiting);
    CHECK_OK(twill_broadcast_close(broadcast));
    CHECK_EQ(twill_broadcast_close(broadcast), -EPIPE);
    CHECK_EQ(twill_broadcast_send(broadcast, &(int){4}), -EPIPE);
    twill_broadcast_free(broadcast);
    CHECK_EQ(must_join(waiter), -EPIPE);
    CHECK_EQ(receive_one(slow), 3);
    CHECK_EQ(receive_one(slow), -EPIPE);
    twill_unsubscribe(slow);
    twill_unsubscribe(waiting);
}

static void a_wait_that_fails_takes_nothing(void)
{
    twill_broadcast *const broadcast = must_make_broadcast(sizeof(int), 2);
    twill_subscriber *const subscriber = must_subscribe(broadcast, 0);
    CHECK_EQ(twill_subscriber_recv(subscriber, &(int){0}, twill_after(TWILL_MS)), -ETIMEDOUT);
    twill_interrupt_self();
    CHECK_EQ(receive_one(subscriber), -EINTR);
    twill_fiber *const waiter = spawn_until_blocked(receive_one, subscriber);
    twill_cancel(waiter);
    CHECK_OK(twill_broadcast_send(broadcast, &(int){3}));
    CHECK_EQ(must_join(waiter), -ECANCELED);
    twill_deadline stretch;
    twill_deadline_begin(&stretch, 0);
    CHECK_EQ(twill_deadline_end(&stretch, receive_one(subscriber)), -ETIMEDOUT);
    CHECK_EQ(receive_one(subscriber), 3);
    twill_unsubscribe(subscriber);
    twill_broadcast_free(broadcast);
}

static int send_three(void *broadcast)
{
    for (int item = 1; item <= 3; item++)
        CHECK_OK(twill_broadcast_send(broadcast, &item));
    return 0;
}

static void a_select_gets_the_latest_value_even_with_one_subscriber_in_two_cases(void)
{
    twill_broadcast *const broadcast = must_make_broadcast(sizeof(int), 1);
    twill_subscriber *const subscriber = must_subscribe(broadcast, 1);
    int item = 0;
    const twill_case one = {.subscriber = subscriber, .op = TWILL_BROADCAST, .item = &item};
    twill_case cases[] = {one, one};
    twill_fiber *const sender = must_spawn(send_three, broadcast);
    const int chosen = twill_select(cases, 2, TWILL_FOREVER);
    CHECK_GE(chosen, 0);
    CHECK_EQ(cases[chosen].result, 2);
    CHECK_EQ(item, 3);
    CHECK_EQ(twill_select(cases, 2, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(must_join(sender));
    twill_broadcast_free(broadcast);
    CHECK_OK(twill_select(cases, 1, TWILL_FOREVER));
    CHECK_EQ(cases[0].result, -EPIPE);
    twill_unsubscribe(subscriber);
}

static void share_a_subscriber(void)
{
    twill_subscriber *const subscriber = must_subscribe(must_make_broadcast(sizeof(int), 1), 0);
    (void)spawn_until_blocked(receive_one, subscriber);
    (void)receive_one(subscriber);
}

static void share_in_a_runtime(void)
{
    run_in_runtime(share_a_subscriber, TWILL_OPTIONS(.workers = 1));
}

static void two_waiters_on_one_subscriber_stop_the_process(void)
{
    CHECK_ABORTS(share_in_a_runtime, "each reader needs its own");
}

enum { SENDERS = 2, LISTENERS = 6, WORDS = 9 };

struct crowd {
    twill_broadcast *broadcast;
    uint64_t items_each;
    atomic_uint senders;
    twill_subscriber *subscribers[LISTENERS];
    atomic_uint listeners;
};

/* Each word has the sender and its count, so that a torn item shows. */
static int send_series(void *arg)
{
    struct crowd *const crowd = arg;
    const uint64_t sender = crowd->senders++;
    for (uint64_t count = 1; count <= crowd->items_each; count++) {
        uint64_t item[WORDS];
        for (size_t i = 0; i < WORDS; i++)
            item[i] = count * SENDERS + sender;
        CHECK_OK(twill_broadcast_send(crowd->broadcast, item));
        if (count % 4 == 0)
            (void)twill_yield();
    }
    return 0;
}

static int account_for_every_item(void *arg)
{
    struct crowd *const crowd = arg;
    const unsigned index = crowd->listeners++;
    uint64_t item[WORDS];
    twill_case only = {
        .subscriber = crowd->subscribers[index], .op = TWILL_BROADCAST, .item = item};
    uint64_t latest[SENDERS] = {0};
    uint64_t accounted = 0;
    for (int missed = 0; missed != -EPIPE;) {
        const twill_time deadline = index % 3 ? TWILL_FOREVER : twill_after(20 * TWILL_US);
        if (index % 2)
            missed = twill_subscriber_recv(only.subscriber, item, deadline);
        else if ((missed = twill_select(&only, 1, deadline)) == 0)
            missed = only.result;
        if (missed < 0)
            continue;
        for (size_t i = 1; i < WORDS; i++)
            CHECK_EQ(item[i], item[0]);
        CHECK_GE(item[0], latest[item[0] % SENDERS] + 1);
        latest[item[0] % SENDERS] = item[0];
        accounted += (uint64_t)missed + 1;
    }
    CHECK_EQ(accounted, SENDERS * crowd->items_each);
    twill_unsubscribe(only.subscriber);
    return 0;
}

static void run_crowd(size_t capacity, uint64_t items_each, bool has_threads)
{
    struct crowd crowd = {must_make_broadcast(sizeof(uint64_t[WORDS]), capacity),
                          .items_each = items_each};
    for (size_t i = 0; i < LISTENERS; i++)
        crowd.subscribers[i] = must_subscribe(crowd.broadcast, 0);
    struct test_thread threads[2];
    twill_fiber *listeners[LISTENERS];
    for (size_t i = has_threads; i < LISTENERS; i++)
        listeners[i] = must_spawn(account_for_every_item, &crowd);
    if (has_threads) {
        must_start_thread(&threads[0], account_for_every_item, &crowd);
        must_start_thread(&threads[1], send_series, &crowd);
    }
    twill_fiber *const sender = has_threads ? NULL : must_spawn(send_series, &crowd);
    CHECK_OK(send_series(&crowd));
    CHECK_OK(sender ? must_join(sender) : must_join_thread(&threads[1]));
    twill_broadcast_free(crowd.broadcast);
    for (size_t i = has_threads; i < LISTENERS; i++)
        CHECK_OK(must_join(listeners[i]));
    CHECK_OK(has_threads ? must_join_thread(&threads[0]) : 0);
}

static void under_load_each_item_is_whole_and_in_order_or_counted_as_missed(void)
{
    for (size_t capacity = 1; capacity <= 64; capacity *= 4)
        run_crowd(capacity, test_scaled(20000), true);
}

static int run_small_crowd(void *unused)
{
    run_crowd(2, 5, false);
    return do_nothing(unused);
}

static int deadlock_on(void *broadcast)
{
    twill_spawn(NULL, receive_one, must_subscribe(broadcast, 0));
    twill_case only = {
        .subscriber = must_subscribe(broadcast, 0), .op = TWILL_BROADCAST, .item = &(int){0}};
    return twill_select(&only, 1, TWILL_FOREVER);
}

static int deadlock_on_a_new_one(void *unused)
{
    return deadlock_on(must_make_broadcast(sizeof(int), 1)) + do_nothing(unused);
}

static void keep_report(const char *text, void *has_named_it)
{
    *(bool *)has_named_it |= strstr(text, "waits for a broadcast") != NULL;
}

static void it_works_in_a_simulation_and_a_deadlock_frees_it(void)
{
    CHECK_OK(
        twill_explore(run_small_crowd, NULL, TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(100))));
    bool has_named_it = false;
    twill_set_log_hook(keep_report, &has_named_it);
    CHECK_EQ(twill_simulate(deadlock_on_a_new_one, NULL, 1), -EDEADLK);
    CHECK(has_named_it);
    /* One from outside the run is left with no trace of its subscribers. */
    twill_broadcast *const outside = must_make_broadcast(sizeof(int), 1);
    CHECK_EQ(twill_simulate(deadlock_on, outside, 1), -EDEADLK);
    twill_set_log_hook(NULL, NULL);
    CHECK_OK(twill_broadcast_send(outside, &(int){1}));
    twill_broadcast_free(outside);
}

int main(void)
{
    const struct test tests[] = {
        TEST(two_waiters_on_one_subscriber_stop_the_process),
        TEST(bad_arguments_are_refused),
        TEST(a_subscriber_gets_what_is_kept_and_the_count_of_what_is_not),
        TEST(the_count_of_missed_items_saturates),
        FIBER_TEST(subscribers_outlive_the_broadcast_and_get_its_last_items, 1),
        FIBER_TEST(a_wait_that_fails_takes_nothing, 1),
        FIBER_TEST(a_select_gets_the_latest_value_even_with_one_subscriber_in_two_cases, 1),
        FIBER_TEST(under_load_each_item_is_whole_and_in_order_or_counted_as_missed, 3),
        TEST(it_works_in_a_simulation_and_a_deadlock_frees_it),
    };
    return RUN_TESTS(tests);
}
