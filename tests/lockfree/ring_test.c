/* The ring on one thread, which can stop between the two steps of an operation. */
#include "lockfree/ring.h"

#include <string.h>

#include "support/test.h"

enum { MAX_CAPACITY = 9 };

static struct ring ring;
static struct {
    struct ring_cell cell;
    uint64_t item;
} cells[MAX_CAPACITY];

static void begin_with_capacity(uint64_t capacity)
{
    memset(&ring, 0, sizeof ring);
    memset(cells, 0, sizeof cells);
    ring_init(&ring, cells, sizeof cells[0], capacity);
}

static uint64_t *item_at(uint64_t position)
{
    return ring_item(ring_cell_at(&ring, position));
}

static uint64_t claim_one(enum ring_side side)
{
    struct ring_span span = {0, 0};
    CHECK_EQ(ring_claim(&ring, side, 1, &span), RING_CLAIMED);
    return span.first;
}

static enum ring_status try_claim(enum ring_side side)
{
    struct ring_span span;
    return ring_claim(&ring, side, 1, &span);
}

/* Sends, or expects to receive, the numbers from *next on. Returns how many. */
static size_t transfer(enum ring_side side, size_t most, uint64_t *next)
{
    struct ring_span span = {0, 0};
    const enum ring_status status = ring_claim(&ring, side, most, &span);
    CHECK(status == RING_CLAIMED || status == RING_BLOCKED);
    for (size_t i = 0; i < span.count; i++, span.first = ring_next(&ring, span.first)) {
        if (side == RING_SEND)
            *item_at(span.first) = *next;
        CHECK_EQ(*item_at(span.first), (*next)++);
        ring_commit(&ring, side, span.first);
    }
    return span.count;
}

static void every_capacity_is_exact_lap_after_lap(void)
{
    struct test_rng rng = test_rng_new(0);
    for (uint64_t capacity = 1; capacity <= MAX_CAPACITY; capacity++) {
        uint64_t sent = 0;
        uint64_t received = 0;
        begin_with_capacity(capacity);
        for (unsigned step = 0; step < 2000; step++) {
            const size_t most = 1 + test_rng_below(&rng, MAX_CAPACITY + 2);
            const size_t length = sent - received;
            CHECK_EQ(ring_length(&ring), length);
            CHECK_EQ(ring_is_blocked(&ring, RING_SEND), length == capacity);
            CHECK_EQ(ring_is_blocked(&ring, RING_RECV), length == 0);
            if (test_rng_one_in(&rng, 2))
                CHECK_EQ(transfer(RING_SEND, most, &sent), MIN(most, capacity - length));
            else
                CHECK_EQ(transfer(RING_RECV, most, &received), MIN(most, length));
        }
    }
}

static void a_cell_in_flight_is_neither_ready_nor_a_reason_to_sleep(void)
{
    begin_with_capacity(1);
    const uint64_t position = claim_one(RING_SEND);
    CHECK_EQ(try_claim(RING_RECV), RING_IN_FLIGHT);
    CHECK(!ring_is_blocked(&ring, RING_RECV));
    ring_commit(&ring, RING_SEND, position);
    CHECK_EQ(claim_one(RING_RECV), position);
    CHECK_EQ(try_claim(RING_SEND), RING_IN_FLIGHT);
    CHECK(!ring_is_blocked(&ring, RING_SEND));
}

static void a_close_refuses_senders_at_once_and_receivers_at_the_end(void)
{
    uint64_t next = 0;
    begin_with_capacity(2);
    const uint64_t position = claim_one(RING_SEND);
    CHECK(ring_close(&ring));
    CHECK(!ring_close(&ring));
    CHECK_EQ(try_claim(RING_SEND), RING_CLOSED);
    CHECK_EQ(try_claim(RING_RECV), RING_IN_FLIGHT);
    ring_commit(&ring, RING_SEND, position);
    CHECK_EQ(ring_length(&ring), 1);
    CHECK_EQ(transfer(RING_RECV, 2, &next), 1);
    CHECK_EQ(try_claim(RING_RECV), RING_CLOSED);
    CHECK(!ring_is_blocked(&ring, RING_RECV) && !ring_is_blocked(&ring, RING_SEND));
}

static uint64_t take_from_a_ring_of_three_holding(size_t count)
{
    uint64_t sent = 0;
    begin_with_capacity(3);
    CHECK_EQ(transfer(RING_SEND, count, &sent), count);
    return claim_one(RING_RECV);
}

static void a_reclaimed_cell_is_received_last(void)
{
    const uint64_t position = take_from_a_ring_of_three_holding(3);
    CHECK(ring_claim_for_partner(&ring, RING_SEND, position));
    CHECK_EQ(try_claim(RING_SEND), RING_BLOCKED);
    *item_at(position) = 3;
    ring_commit(&ring, RING_SEND, position + ring.lap);
    uint64_t next = 1;
    CHECK_EQ(transfer(RING_RECV, MAX_CAPACITY, &next), 3);
}

static void a_ring_with_room_cannot_be_reclaimed(void)
{
    CHECK(!ring_claim_for_partner(&ring, RING_SEND, take_from_a_ring_of_three_holding(2)));
}

static void a_closed_ring_cannot_be_reclaimed(void)
{
    const uint64_t position = take_from_a_ring_of_three_holding(3);
    CHECK(ring_close(&ring));
    CHECK(!ring_claim_for_partner(&ring, RING_SEND, position));
}

static void only_the_first_item_can_be_reclaimed_by_its_sender(void)
{
    begin_with_capacity(3);
    const uint64_t first = claim_one(RING_SEND);
    const uint64_t second = claim_one(RING_SEND);
    CHECK(!ring_claim_for_partner(&ring, RING_RECV, second));
    CHECK(ring_claim_for_partner(&ring, RING_RECV, first));
    CHECK_EQ(ring_length(&ring), 1);
}

static void a_mark_tells_of_an_item_that_came_and_went(void)
{
    uint64_t sent = 0;
    uint64_t next = 0;
    begin_with_capacity(1);
    const uint64_t empty = ring_mark(&ring, RING_RECV);
    CHECK(ring_stayed_blocked(&ring, RING_RECV, empty));
    CHECK(!ring_stayed_blocked(&ring, RING_SEND, ring_mark(&ring, RING_SEND)));
    CHECK_EQ(transfer(RING_SEND, 1, &sent), 1);
    const uint64_t full = ring_mark(&ring, RING_SEND);
    CHECK(ring_stayed_blocked(&ring, RING_SEND, full));
    CHECK_EQ(transfer(RING_RECV, 1, &next), 1);
    CHECK(!ring_stayed_blocked(&ring, RING_RECV, empty));
    CHECK_EQ(transfer(RING_SEND, 1, &sent), 1);
    CHECK(!ring_stayed_blocked(&ring, RING_SEND, full));
}

int main(void)
{
    const struct test tests[] = {
        TEST(every_capacity_is_exact_lap_after_lap),
        TEST(a_cell_in_flight_is_neither_ready_nor_a_reason_to_sleep),
        TEST(a_close_refuses_senders_at_once_and_receivers_at_the_end),
        TEST(a_reclaimed_cell_is_received_last),
        TEST(a_ring_with_room_cannot_be_reclaimed),
        TEST(a_closed_ring_cannot_be_reclaimed),
        TEST(only_the_first_item_can_be_reclaimed_by_its_sender),
        TEST(a_mark_tells_of_an_item_that_came_and_went),
    };
    return RUN_TESTS(tests);
}
