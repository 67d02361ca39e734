/* The ring alone, with callers that spin: each item arrives once, in its sender's order. */
#include "lockfree/ring.h"

#include "model.h"

enum { MAX_CAPACITY = 3, SENDERS = 3, MAX_SERIAL = 4 };

struct item {
    uint32_t sender;
    uint32_t serial; /* from 1 */
};

static struct {
    struct ring ring;
    struct {
        struct ring_cell cell;
        struct item item;
    } cells[MAX_CAPACITY];
    bool sent[SENDERS][MAX_SERIAL + 1];
    bool received[SENDERS][MAX_SERIAL + 1];
    bool is_closing;
} shared;

static struct item *item_at(uint64_t position)
{
    return ring_item(ring_cell_at(&shared.ring, position));
}

/* False once the ring is closed. */
static bool claim(enum ring_side side, size_t most, struct ring_span *span)
{
    enum ring_status status;
    while ((status = ring_claim(&shared.ring, side, most, span)) != RING_CLAIMED) {
        if (status == RING_CLOSED) {
            EXPECT(shared.is_closing);
            return false;
        }
        model_spin();
    }
    return true;
}

static void put(uint64_t position, uint32_t sender, uint32_t serial)
{
    *item_at(position) = (struct item){sender, serial};
    shared.sent[sender][serial] = true;
    ring_commit(&shared.ring, RING_SEND, position);
}

static void send(uint32_t sender, uint32_t count, size_t batch)
{
    struct ring_span span;
    for (uint32_t sent = 0; sent < count && claim(RING_SEND, MIN(batch, count - sent), &span);) {
        for (; span.count > 0; span.count--, span.first = ring_next(&shared.ring, span.first))
            put(span.first, sender, ++sent);
    }
}

static void take(uint64_t position, uint32_t *last_serials)
{
    const struct item item = *item_at(position);
    EXPECT(item.serial > last_serials[item.sender]);
    last_serials[item.sender] = item.serial;
    EXPECT(!shared.received[item.sender][item.serial]);
    shared.received[item.sender][item.serial] = true;
}

static void receive(size_t count, size_t batch)
{
    uint32_t last_serials[SENDERS] = {0};
    struct ring_span span;
    while (count > 0 && claim(RING_RECV, MIN(batch, count), &span)) {
        count -= span.count;
        for (; span.count > 0; span.count--, span.first = ring_next(&shared.ring, span.first)) {
            take(span.first, last_serials);
            ring_commit(&shared.ring, RING_RECV, span.first);
        }
    }
}

static void begin_with_capacity(uint64_t capacity)
{
    memset(&shared, 0, sizeof shared);
    ring_init(&shared.ring, shared.cells, sizeof shared.cells[0], capacity);
}

static void close_ring(void)
{
    shared.is_closing = true;
    EXPECT(ring_close(&shared.ring));
}

static void receive_until_closed(void)
{
    receive(SIZE_MAX, 2);
}

static void expect_all_received(void)
{
    EXPECT(ring_length(&shared.ring) == 0);
    EXPECT(memcmp(shared.sent, shared.received, sizeof shared.sent) == 0);
}

static void send_four_in_pairs(void)
{
    send(0, 4, 2);
}

static void receive_four_in_pairs(void)
{
    receive(4, 2);
    EXPECT(ring_length(&shared.ring) == 0);
}

static void batches_go_round_the_ring(void)
{
    begin_with_capacity(1 + model_choose(MAX_CAPACITY));
    RUN_THREADS(send_four_in_pairs, receive_four_in_pairs);
    expect_all_received();
}

static void send_two(void)
{
    send(1, 2, 1);
}

static void a_close_loses_no_item_that_was_accepted(void)
{
    begin_with_capacity(1 + model_choose(2));
    RUN_THREADS(send_two, close_ring, receive_until_closed);
    expect_all_received();
}

static void receive_and_refill(void)
{
    uint32_t last_serials[SENDERS] = {0};
    struct ring_span span;
    if (!claim(RING_RECV, 1, &span))
        return;
    take(span.first, last_serials);
    if (ring_claim_for_partner(&shared.ring, RING_SEND, span.first))
        put(span.first + shared.ring.lap, 2, 1);
    else
        ring_commit(&shared.ring, RING_RECV, span.first);
}

static void send_one_and_close(void)
{
    send(1, 1, 1);
    close_ring();
}

static void a_reclaimed_cell_keeps_its_place(void)
{
    const uint32_t capacity = 1 + model_choose(2);
    begin_with_capacity(capacity);
    send(0, capacity, capacity);
    RUN_THREADS(receive_and_refill, send_one_and_close, receive_until_closed);
    expect_all_received();
}

static void send_and_deliver(void)
{
    uint32_t last_serials[SENDERS] = {0};
    struct ring_span span;
    if (!claim(RING_SEND, 1, &span))
        return;
    if (!ring_claim_for_partner(&shared.ring, RING_RECV, span.first)) {
        put(span.first, 2, 1);
        return;
    }
    *item_at(span.first) = (struct item){2, 1};
    shared.sent[2][1] = true;
    take(span.first, last_serials);
    ring_commit(&shared.ring, RING_RECV, span.first);
}

static void an_item_that_its_sender_reclaims_reaches_nobody_else(void)
{
    begin_with_capacity(1 + model_choose(2));
    RUN_THREADS(send_and_deliver, send_one_and_close, receive_until_closed);
    expect_all_received();
}

static void send_four_and_close(void)
{
    send_four_in_pairs();
    close_ring();
}

static void refill_and_receive_until_closed(void)
{
    receive_and_refill();
    receive_until_closed();
}

static void two_senders_and_two_receivers_lose_nothing(void)
{
    begin_with_capacity(1 + model_choose(MAX_CAPACITY));
    RUN_THREADS(send_four_and_close, send_two, refill_and_receive_until_closed,
                receive_until_closed);
    expect_all_received();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(batches_go_round_the_ring, .threads = 2, .preemptions = 2),
        MODEL(a_close_loses_no_item_that_was_accepted, .threads = 3, .preemptions = 2),
        MODEL(a_reclaimed_cell_keeps_its_place, .threads = 3, .preemptions = 2),
        MODEL(an_item_that_its_sender_reclaims_reaches_nobody_else, .threads = 3, .preemptions = 2),
        MODEL(two_senders_and_two_receivers_lose_nothing, .threads = 4, .runs = 30000),
    };
    return RUN_MODELS(models);
}
