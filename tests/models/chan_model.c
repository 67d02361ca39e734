/* Channels and select, through their public calls: the ring and the park stacks together. */
#include <twill/chan.h>
#include <twill/fiber.h>
#include <twill/select.h>

#include "model.h"
#include "sync/chan/buffered.h"

enum { MAX_LETTERS = 8 };

/* An item points at one of these, so a receiver must also see what its sender wrote before. */
struct letter {
    bool is_written;
    bool was_sent;
    bool was_received;
};

static struct {
    twill_chan *chan;
    twill_chan *other;
    struct letter letters[MAX_LETTERS];
    bool is_closing;
} shared;

static struct letter *write_letter(unsigned index)
{
    shared.letters[index].is_written = true;
    return &shared.letters[index];
}

static unsigned read_letter(struct letter *letter)
{
    EXPECT(letter->is_written && !letter->was_received);
    letter->was_received = true;
    return (unsigned)(letter - shared.letters);
}

static int send(twill_chan *chan, unsigned index, twill_time deadline)
{
    struct letter *const letter = write_letter(index);
    const int error = twill_chan_send(chan, &letter, deadline);
    letter->was_sent = !error;
    return error;
}

/* Returns the letter's index, or an error. */
static int receive(twill_chan *chan, twill_time deadline)
{
    struct letter *letter;
    const int error = twill_chan_recv(chan, &letter, deadline);
    EXPECT(error != -EPIPE || chan != shared.chan || shared.is_closing);
    return error ? error : (int)read_letter(letter);
}

static void begin_with_capacity(size_t capacity)
{
    memset(&shared, 0, sizeof shared);
    EXPECT(twill_chan_new(&shared.chan, sizeof(struct letter *), capacity) == 0);
}

static void drain_and_free(twill_chan *chan)
{
    while (chan && receive(chan, TWILL_NOWAIT) >= 0) {
    }
    EXPECT(twill_chan_wakes_pending(chan) == 0);
    twill_chan_free(chan);
}

static void expect_all_delivered(void)
{
    drain_and_free(shared.chan);
    drain_and_free(shared.other);
    EXPECT(model_live_blocks() == 0);
    for (unsigned i = 0; i < MAX_LETTERS; i++)
        EXPECT(shared.letters[i].was_sent == shared.letters[i].was_received);
}

static void send_first(void)
{
    EXPECT(send(shared.chan, 0, TWILL_FOREVER) == 0);
}

static void send_second(void)
{
    EXPECT(send(shared.chan, 1, TWILL_FOREVER) == 0);
}

static void send_both(void)
{
    send_first();
    send_second();
}

static void receive_one(void)
{
    EXPECT(receive(shared.chan, TWILL_FOREVER) >= 0);
}

static void close_chan(void)
{
    shared.is_closing = true;
    EXPECT(twill_chan_close(shared.chan) == 0);
}

static void receive_both_and_free(void)
{
    EXPECT(receive(shared.chan, TWILL_FOREVER) == 0);
    EXPECT(receive(shared.chan, TWILL_FOREVER) == 1);
    twill_chan_free(shared.chan);
}

static void the_receiver_frees_while_the_sender_returns(void)
{
    begin_with_capacity(model_choose(3));
    RUN_THREADS(send_both, receive_both_and_free);
    EXPECT(model_live_blocks() == 0);
}

static void send_second_and_free(void)
{
    send_second();
    twill_chan_free(shared.chan);
}

static void the_sender_frees_while_the_receiver_returns(void)
{
    begin_with_capacity(1);
    send_first();
    RUN_THREADS(send_second_and_free, receive_one);
    EXPECT(model_live_blocks() == 0);
}

static void await_close_and_free(void)
{
    EXPECT(receive(shared.chan, TWILL_FOREVER) == -EPIPE);
    twill_chan_free(shared.chan);
}

static void the_receiver_frees_while_the_closer_returns(void)
{
    begin_with_capacity(model_choose(2));
    RUN_THREADS(close_chan, await_close_and_free);
    EXPECT(model_live_blocks() == 0);
}

static void send_batches(void)
{
    struct letter *const letters[] = {write_letter(2), write_letter(3), write_letter(4)};
    for (size_t sent = 0; sent < ARRAY_LENGTH(letters);) {
        const ssize_t moved = twill_chan_send_many(shared.chan, letters + sent,
                                                   ARRAY_LENGTH(letters) - sent, TWILL_FOREVER);
        if (moved == -EPIPE)
            return;
        EXPECT(moved > 0);
        for (ssize_t i = 0; i < moved; i++)
            letters[sent++]->was_sent = true;
    }
}

static void receive_batches_and_free(void)
{
    for (unsigned next = 2; next <= 4;) {
        struct letter *letters[2];
        const ssize_t moved = twill_chan_recv_many(shared.chan, letters, 2, TWILL_FOREVER);
        EXPECT(moved > 0);
        for (ssize_t i = 0; i < moved; i++)
            EXPECT(read_letter(letters[i]) == next++);
    }
    twill_chan_free(shared.chan);
}

static void batches_arrive_in_order(void)
{
    begin_with_capacity(1 + model_choose(3));
    RUN_THREADS(send_batches, receive_batches_and_free);
    EXPECT(model_live_blocks() == 0);
}

static void receive_one_and_free(void)
{
    receive_one();
    twill_chan_free(shared.chan);
}

static void the_receiver_frees_after_the_first_of_a_batch(void)
{
    begin_with_capacity(3);
    RUN_THREADS(send_batches, receive_one_and_free);
}

static void receive_until_closed(void)
{
    while (receive(shared.chan, TWILL_FOREVER) >= 0) {
    }
}

static void send_until_closed(void)
{
    if (send(shared.chan, 0, TWILL_FOREVER) == 0)
        (void)send(shared.chan, 1, TWILL_FOREVER);
}

static void a_close_strands_nobody_and_loses_nothing(void)
{
    begin_with_capacity(1);
    RUN_THREADS(send_until_closed, receive_until_closed, close_chan);
    EXPECT(twill_chan_length(shared.chan) == 0);
    expect_all_delivered();
}

static void receive_or_give_up(void)
{
    if (receive(shared.chan, model_deadline()) >= 0)
        send_second();
}

static void a_receiver_that_times_out_drops_no_wake(void)
{
    begin_with_capacity(1);
    RUN_THREADS(receive_one, receive_or_give_up, send_first);
    expect_all_delivered();
}

static void receive_unless_cancelled(void)
{
    const int result = receive(shared.chan, TWILL_FOREVER);
    EXPECT(result >= 0 || result == -ECANCELED);
    twill_shield();
    if (result >= 0)
        send_second();
}

static void cancel_and_send(void)
{
    wait_signal(model_descriptor(0), SIGNAL_CANCEL);
    send_first();
}

static void a_cancelled_receiver_drops_no_wake(void)
{
    begin_with_capacity(model_choose(2));
    RUN_THREADS(receive_unless_cancelled, receive_one, cancel_and_send);
    expect_all_delivered();
}

static void send_third(void)
{
    EXPECT(send(shared.chan, 2, TWILL_FOREVER) == 0);
}

static void receive_two(void)
{
    receive_one();
    receive_one();
}

/* The receiver that refills the cell for the sender must wake the other receiver for it. */
static void a_refill_wakes_the_next_receiver(void)
{
    begin_with_capacity(1);
    send_first();
    RUN_THREADS(send_second, receive_one, receive_one);
    expect_all_delivered();
}

static void two_blocked_senders_both_get_through(void)
{
    begin_with_capacity(1);
    send_first();
    RUN_THREADS(send_second, send_third, receive_two);
    expect_all_delivered();
}

static void send_first_as_a_batch(void)
{
    struct letter *const letter = write_letter(0);
    EXPECT(twill_chan_send_many(shared.chan, &letter, 1, TWILL_FOREVER) == 1);
    letter->was_sent = true;
}

/* The sender that empties its cell for the receiver must wake the other sender for it. */
static void a_delivery_wakes_the_next_sender(void)
{
    begin_with_capacity(1);
    RUN_THREADS(send_first_as_a_batch, send_second, receive_one);
    expect_all_delivered();
}

static void receive_singly_and_free(void)
{
    for (int next = 2; next <= 4; next++)
        EXPECT(receive(shared.chan, TWILL_FOREVER) == next);
    twill_chan_free(shared.chan);
}

static void a_batch_is_delivered_in_order(void)
{
    begin_with_capacity(2 + model_choose(2));
    RUN_THREADS(send_batches, receive_singly_and_free);
    EXPECT(model_live_blocks() == 0);
}

static void send_second_as_a_loser(void)
{
    struct letter *letter = write_letter(1);
    struct buffered_sleeper sleeper = {
        .chan = shared.chan, .side = RING_SEND, .deadline = TWILL_FOREVER};
    chan_waiter_init(&sleeper.waiter, (char *)&letter, 1, true);
    store_relaxed(&sleeper.waiter.slot.place, PARK_GONE);
    EXPECT(buffered_wait_slow(&sleeper, 0) == 1);
}

static void a_losers_partner_frees_while_the_loser_looks(void)
{
    begin_with_capacity(1);
    send_first();
    RUN_THREADS(send_second_as_a_loser, receive_both_and_free);
    EXPECT(model_live_blocks() == 0);
}

static void receive_a_batch(void)
{
    struct letter *letters[2];
    EXPECT(twill_chan_recv_many(shared.chan, letters, 2, TWILL_FOREVER) == 1);
    (void)read_letter(letters[0]);
}

static void send_and_take_back_until_it_is_gone(void)
{
    for (unsigned index = 0; index < 2; index++) {
        EXPECT(send(shared.chan, index, TWILL_NOWAIT) == 0);
        if (receive(shared.chan, TWILL_NOWAIT) < 0)
            return;
    }
    send_third();
}

static void a_batch_receiver_that_loses_is_served_later(void)
{
    begin_with_capacity(1);
    RUN_THREADS(receive_a_batch, send_and_take_back_until_it_is_gone);
    expect_all_delivered();
}

static void send_second_and_receive_at_once(void)
{
    send_second();
    EXPECT(receive(shared.chan, TWILL_NOWAIT) >= 0);
}

static void an_item_behind_one_in_flight_is_not_missed(void)
{
    begin_with_capacity(2);
    RUN_THREADS(send_first, send_second_and_receive_at_once);
    expect_all_delivered();
}

static void receive_and_send_at_once(void)
{
    receive_one();
    EXPECT(send(shared.chan, 2, TWILL_NOWAIT) == 0);
}

static void room_behind_a_cell_in_flight_is_not_missed(void)
{
    begin_with_capacity(2);
    send_both();
    RUN_THREADS(receive_one, receive_and_send_at_once);
    expect_all_delivered();
}

/* Returns the case's index, or an error. */
static int select_receive(twill_time deadline)
{
    struct letter *letter;
    twill_case cases[] = {{.chan = shared.chan, .op = TWILL_RECV, .item = &letter},
                          {.chan = shared.other, .op = TWILL_RECV, .item = &letter}};
    const int chosen = twill_select(cases, ARRAY_LENGTH(cases), deadline);
    if (chosen < 0 || cases[chosen].result < 0)
        return chosen < 0 ? chosen : cases[chosen].result;
    (void)read_letter(letter);
    return chosen;
}

static void select_and_make_up_for_it(void)
{
    if (select_receive(TWILL_FOREVER) == 0)
        send_second();
}

static void send_on_each(void)
{
    (void)send(shared.other, 2, TWILL_NOWAIT);
    send_first();
    EXPECT(twill_chan_close(shared.other) == 0);
}

static void a_select_spends_no_channels_wake_on_another(void)
{
    begin_with_capacity(1);
    EXPECT(twill_chan_new(&shared.other, sizeof(struct letter *), model_choose(2)) == 0);
    RUN_THREADS(select_and_make_up_for_it, receive_one, send_on_each);
    expect_all_delivered();
}

static void select_the_other(void)
{
    EXPECT(select_receive(TWILL_FOREVER) == 1);
}

static void send_on_the_other_and_free_both(void)
{
    EXPECT(send(shared.other, 0, TWILL_FOREVER) == 0);
    twill_chan_free(shared.chan);
    twill_chan_free(shared.other);
}

static void a_selects_partner_frees_all_its_channels(void)
{
    begin_with_capacity(model_choose(2));
    EXPECT(twill_chan_new(&shared.other, sizeof(struct letter *), 0) == 0);
    RUN_THREADS(select_the_other, send_on_the_other_and_free_both);
    EXPECT(model_live_blocks() == 0);
}

static twill_time any_deadline(void)
{
    return model_choose(2) ? model_deadline() : TWILL_FOREVER;
}

static void send_anyhow_and_close(void)
{
    (void)send(shared.chan, 0, any_deadline());
    (void)send(shared.other, 5, model_deadline());
    (void)send(shared.chan, 1, any_deadline());
    close_chan();
}

static void receive_anyhow(void)
{
    int result = 0;
    for (twill_time deadline = any_deadline(); result != -EPIPE; deadline = TWILL_FOREVER)
        result = model_choose(2) ? select_receive(deadline) : receive(shared.chan, deadline);
}

static void any_mix_of_callers_loses_nothing(void)
{
    begin_with_capacity(model_choose(4));
    EXPECT(twill_chan_new(&shared.other, sizeof(struct letter *), model_choose(2)) == 0);
    RUN_THREADS(send_anyhow_and_close, send_batches, receive_anyhow, receive_anyhow);
    expect_all_delivered();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(the_receiver_frees_while_the_sender_returns, .threads = 2, .preemptions = 2),
        MODEL(the_sender_frees_while_the_receiver_returns, .threads = 2, .preemptions = 4),
        MODEL(the_receiver_frees_while_the_closer_returns, .threads = 2, .preemptions = 4),
        MODEL(batches_arrive_in_order, .threads = 2, .preemptions = 2),
        MODEL(the_receiver_frees_after_the_first_of_a_batch, .threads = 2, .preemptions = 2),
        MODEL(a_close_strands_nobody_and_loses_nothing, .threads = 3, .preemptions = 1),
        MODEL(a_receiver_that_times_out_drops_no_wake, .threads = 3, .preemptions = 1),
        MODEL(a_cancelled_receiver_drops_no_wake, .threads = 3, .preemptions = 1),
        MODEL(a_refill_wakes_the_next_receiver, .threads = 3, .preemptions = 2),
        MODEL(two_blocked_senders_both_get_through, .threads = 3, .preemptions = 1),
        MODEL(a_delivery_wakes_the_next_sender, .threads = 3, .preemptions = 2),
        MODEL(a_batch_is_delivered_in_order, .threads = 2, .preemptions = 2),
        MODEL(a_losers_partner_frees_while_the_loser_looks, .threads = 2, .preemptions = 3),
        MODEL(a_batch_receiver_that_loses_is_served_later, .threads = 2, .preemptions = 2),
        MODEL(an_item_behind_one_in_flight_is_not_missed, .threads = 2, .preemptions = 3),
        MODEL(room_behind_a_cell_in_flight_is_not_missed, .threads = 2, .preemptions = 3),
        MODEL(a_select_spends_no_channels_wake_on_another, .threads = 3, .preemptions = 1),
        MODEL(a_selects_partner_frees_all_its_channels, .threads = 2, .preemptions = 3),
        MODEL(any_mix_of_callers_loses_nothing, .threads = 4, .runs = 30000),
    };
    return RUN_MODELS(models);
}
