/* What a channel holds, in what order, and what closing it does. */
#include <string.h>

#include "support/bodies.h"
#include "support/rally.h"

static void capacity_is_exact_on_every_lap(void)
{
    static const int capacities[] = {0, 1, 2, 3, 7, 8, 9, 1000};
    for (size_t i = 0; i < COUNT_OF(capacities); i++) {
        const int capacity = capacities[i];
        twill_chan *chan = must_make_chan(sizeof(int), (size_t)capacity);
        for (int lap = 0; lap < 5; lap++) {
            for (int item = 0; item < capacity; item++)
                CHECK_OK(twill_chan_send(chan, &item, TWILL_NOWAIT));
            CHECK_EQ(twill_chan_send(chan, &lap, TWILL_NOWAIT), -ETIMEDOUT);
            CHECK_EQ(twill_chan_length(chan), capacity);
            for (int item = 0; item < capacity; item++)
                CHECK_EQ(recv_int(chan), item);
            CHECK_EQ(twill_chan_recv(chan, &(int){0}, TWILL_NOWAIT), -ETIMEDOUT);
            CHECK_EQ(twill_chan_length(chan), 0);
        }
        twill_chan_free(chan);
    }
}

enum { LARGEST_ITEM = 5000, ITEMS_OF_EACH_SIZE = 10 };

struct sized_chan {
    twill_chan *chan;
    size_t size;
};

static int send_patterns(void *arg)
{
    const struct sized_chan *sized = arg;
    unsigned char buffer[1 + LARGEST_ITEM];
    for (size_t item = 0; item < ITEMS_OF_EACH_SIZE; item++) {
        for (size_t i = 0; i < sized->size; i++)
            buffer[1 + i] = (unsigned char)(item + i);
        CHECK_OK(twill_chan_send(sized->chan, buffer + 1, TWILL_FOREVER));
    }
    return 0;
}

static void check_patterns(size_t size, size_t capacity)
{
    struct sized_chan sized = {must_make_chan(size, capacity), size};
    twill_fiber *sender = must_spawn(send_patterns, &sized);
    unsigned char buffer[1 + LARGEST_ITEM + 1];
    memset(buffer, 0xA5, sizeof buffer);
    for (size_t item = 0; item < ITEMS_OF_EACH_SIZE; item++) {
        CHECK_OK(twill_chan_recv(sized.chan, buffer + 1, TWILL_FOREVER));
        for (size_t i = 0; i < size; i++)
            CHECK_EQ(buffer[1 + i], (unsigned char)(item + i));
        CHECK(buffer[0] == 0xA5 && buffer[1 + size] == 0xA5);
    }
    CHECK_OK(must_join(sender));
    twill_chan_free(sized.chan);
}

static void unaligned_items_of_any_size_arrive_whole(void)
{
    static const size_t sizes[] = {1,  2,  3,  4,  7,  8,  9,  16,
                                   17, 24, 32, 33, 63, 64, 65, LARGEST_ITEM};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        check_patterns(sizes[i], 0);
        check_patterns(sizes[i], 3);
    }
}

static void a_closed_channel_refuses_sends_and_gives_up_its_items_first(void)
{
    twill_chan *chan = must_make_chan(sizeof(int), 4);
    send_int(chan, 1);
    send_int(chan, 2);
    CHECK_OK(twill_chan_close(chan));
    CHECK_EQ(twill_chan_close(chan), -EPIPE);
    CHECK_EQ(send_one(chan), -EPIPE);
    CHECK_EQ(twill_chan_send_many(chan, (int[]){1, 2}, 2, TWILL_FOREVER), -EPIPE);
    CHECK_EQ(twill_chan_length(chan), 2);
    CHECK_EQ(recv_int(chan), 1);
    CHECK_EQ(recv_int(chan), 2);

    int item = 77;
    CHECK_EQ(twill_chan_recv(chan, &item, TWILL_NOWAIT), -EPIPE);
    CHECK_EQ(twill_chan_recv_many(chan, &item, 1, TWILL_FOREVER), -EPIPE);
    CHECK_EQ(item, 77);
    twill_chan_free(chan);
}

static void check_close_wakes(twill_fn blocked, size_t capacity, size_t held)
{
    twill_chan *chan = must_make_chan(sizeof(int), capacity);
    for (size_t i = 0; i < held; i++)
        send_int(chan, 1);
    twill_fiber *fibers[5];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = spawn_until_blocked(blocked, chan);
    CHECK_OK(twill_chan_close(chan));
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        CHECK_EQ(must_join(fibers[i]), -EPIPE);
    CHECK_EQ(twill_chan_length(chan), held);
    twill_chan_free(chan);
}

static void close_wakes_every_blocked_sender_and_receiver(void)
{
    check_close_wakes(recv_one, 0, 0);
    check_close_wakes(recv_one, 2, 0);
    check_close_wakes(send_one, 0, 0);
    check_close_wakes(send_one, 2, 2);
}

static void batches_move_as_many_as_fit_in_order_across_the_wrap(void)
{
    twill_chan *chan = must_make_chan(sizeof(int), 5);
    const int in[] = {1, 2, 3, 4, 5, 6, 7, 8};
    int out[9] = {0};
    CHECK_EQ(twill_chan_send_many(chan, in, 8, TWILL_FOREVER), 5);
    CHECK_EQ(twill_chan_recv_many(chan, out, 3, TWILL_FOREVER), 3);
    CHECK_EQ(twill_chan_send_many(chan, in + 5, 3, TWILL_FOREVER), 3);
    CHECK_EQ(twill_chan_recv_many(chan, out + 3, 6, TWILL_FOREVER), 5);
    CHECK_OK(memcmp(in, out, sizeof in));
    CHECK_EQ(out[8], 0);
    CHECK_EQ(twill_chan_send_many(chan, in, 0, TWILL_FOREVER), 0);
    CHECK_EQ(twill_chan_recv_many(chan, out, 0, TWILL_FOREVER), 0);
    twill_chan_free(chan);
}

static void check_batch_reaches_all(size_t capacity)
{
    twill_chan *chan = must_make_chan(sizeof(int), capacity);
    twill_fiber *receivers[3];
    for (size_t i = 0; i < COUNT_OF(receivers); i++)
        receivers[i] = spawn_until_blocked(recv_one, chan);
    CHECK_EQ(twill_chan_send_many(chan, (int[]){1, 10, 100}, 3, TWILL_NOWAIT), 3);
    CHECK_EQ(must_join(receivers[0]) + must_join(receivers[1]) + must_join(receivers[2]), 111);
    twill_chan_free(chan);
}

static void one_batch_wakes_a_receiver_for_each_item(void)
{
    check_batch_reaches_all(0);
    check_batch_reaches_all(8);
}

struct parcel {
    twill_chan *chan;
    int item;
};

static int send_parcel(void *arg)
{
    const struct parcel *parcel = arg;
    return twill_chan_send(parcel->chan, &parcel->item, TWILL_FOREVER);
}

static void blocked_senders_go_on_in_order_of_arrival(void)
{
    enum { SENDERS = 8 };
    for (int capacity = 0; capacity <= 2; capacity++) {
        twill_chan *chan = must_make_chan(sizeof(int), (size_t)capacity);
        struct parcel parcels[SENDERS];
        twill_fiber *senders[SENDERS];
        for (int i = 0; i < SENDERS; i++) {
            parcels[i] = (struct parcel){chan, i};
            senders[i] = spawn_until_blocked(send_parcel, &parcels[i]);
        }
        CHECK_BLOCKED(senders[capacity]);
        for (int i = 0; i < SENDERS; i++)
            CHECK_EQ(recv_int(chan), i);
        for (int i = 0; i < SENDERS; i++)
            CHECK_OK(must_join(senders[i]));
        twill_chan_free(chan);
    }
}

static void a_blocked_sender_is_not_starved_by_one_that_never_waits(void)
{
    struct parcel parcel = {must_make_chan(sizeof(int), 1), 2};
    send_int(parcel.chan, 1);
    twill_fiber *sender = spawn_until_blocked(send_parcel, &parcel);
    while (recv_int(parcel.chan) != parcel.item) {
        (void)twill_chan_send(parcel.chan, &(int){1}, TWILL_NOWAIT);
        CHECK_OK(twill_yield());
    }
    CHECK_OK(must_join(sender));
    twill_chan_free(parcel.chan);
}

static void a_hundred_thousand_waiters_can_leave_from_the_middle(void)
{
    static twill_fiber *waiters[100000];
    const size_t count = test_scaled_fibers(COUNT_OF(waiters));
    twill_chan *chan = must_make_chan(sizeof(int), 1);
    for (size_t i = 0; i < count; i++) {
        waiters[i] = must_spawn(recv_one, chan);
        CHECK_OK(twill_yield());
    }
    for (size_t i = 0; i < count; i++) {
        twill_fiber *scattered = waiters[(i * 7919) % count]; /* a prime, so each comes once */
        twill_cancel(scattered);
        CHECK_EQ(must_join(scattered), -ECANCELED);
    }
    twill_chan_free(chan);
}

static void bad_arguments_are_refused(void)
{
    twill_chan *chan = NULL;
    CHECK_EQ(twill_chan_new(NULL, 1, 1), -EINVAL);
    CHECK_EQ(twill_chan_new(&chan, 0, 1), -EINVAL);
    CHECK_EQ(twill_chan_new(&chan, SIZE_MAX, 1), -EINVAL);
    CHECK_EQ(twill_chan_new(&chan, 1, SIZE_MAX), -EINVAL);
    CHECK_EQ(twill_chan_new(&chan, (size_t)1 << 32, (size_t)1 << 32), -EINVAL);
    CHECK(chan == NULL);

    int item = 0;
    chan = must_make_chan(sizeof item, 1);
    CHECK_EQ(twill_chan_send(NULL, &item, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_chan_send(chan, NULL, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_chan_recv(NULL, &item, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_chan_recv(chan, NULL, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_chan_send_many(NULL, &item, 1, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_chan_send_many(chan, NULL, 1, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_chan_recv_many(NULL, &item, 1, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_chan_recv_many(chan, NULL, 1, TWILL_NOWAIT), -EINVAL);
    CHECK_EQ(twill_chan_close(NULL), -EINVAL);
    CHECK_EQ(twill_chan_length(chan), 0);
    twill_chan_free(chan);
    twill_chan_free(NULL);
}

static void free_under_a_receiver(void)
{
    twill_chan *chan = must_make_chan(sizeof(int), 1);
    twill_detach(spawn_until_blocked(recv_one, chan));
    twill_chan_free(chan);
}

static void free_under_a_receiver_in_a_runtime(void)
{
    run_in_runtime(free_under_a_receiver, TWILL_OPTIONS(.workers = 1));
}

static void freeing_a_channel_under_a_waiter_aborts(void)
{
    CHECK_ABORTS(free_under_a_receiver_in_a_runtime, "twill_chan_free");
}

static void a_channel_tells_its_capacity_and_whether_it_is_closed(void)
{
    for (size_t capacity = 0; capacity < 4; capacity++) {
        twill_chan *const chan = must_make_chan(sizeof(int), capacity);
        (void)twill_chan_send(chan, &(int){1}, TWILL_NOWAIT);
        CHECK(!twill_chan_is_closed(chan));
        CHECK_OK(twill_chan_close(chan));
        CHECK(twill_chan_is_closed(chan));
        CHECK_EQ(twill_chan_capacity(chan), capacity);
        twill_chan_free(chan);
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_channel_tells_its_capacity_and_whether_it_is_closed),
        TEST(capacity_is_exact_on_every_lap),
        FIBER_TEST(capacity_is_exact_on_every_lap, 1),
        FIBER_TEST(unaligned_items_of_any_size_arrive_whole, 1),
        FIBER_TEST(unaligned_items_of_any_size_arrive_whole, 2),
        FIBER_TEST(a_rally_keeps_each_players_count_and_errno, 1),
        FIBER_TEST(a_rally_keeps_each_players_count_and_errno, 2),
        TEST(a_closed_channel_refuses_sends_and_gives_up_its_items_first),
        FIBER_TEST(a_closed_channel_refuses_sends_and_gives_up_its_items_first, 1),
        FIBER_TEST(close_wakes_every_blocked_sender_and_receiver, 1),
        FIBER_TEST(close_wakes_every_blocked_sender_and_receiver, 3),
        TEST(batches_move_as_many_as_fit_in_order_across_the_wrap),
        FIBER_TEST(batches_move_as_many_as_fit_in_order_across_the_wrap, 1),
        FIBER_TEST(one_batch_wakes_a_receiver_for_each_item, 1),
        FIBER_TEST(blocked_senders_go_on_in_order_of_arrival, 1),
        FIBER_TEST(a_blocked_sender_is_not_starved_by_one_that_never_waits, 1),
        FIBER_TEST(a_blocked_sender_is_not_starved_by_one_that_never_waits, 2),
        FIBER_TEST(a_hundred_thousand_waiters_can_leave_from_the_middle, 1),
        TEST(bad_arguments_are_refused),
        TEST(freeing_a_channel_under_a_waiter_aborts),
    };
    return RUN_TESTS(tests);
}
