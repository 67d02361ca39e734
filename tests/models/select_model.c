/*
 * A select that gives up. In each model one case becomes ready before the other stops being so,
 * which leaves no instant at which the select may fail.
 */
#include <twill/select.h>

#include "model.h"
#include "sync/chan/chan.h"

enum { RISING, FALLING };

static struct {
    twill_chan *chans[2];
    int ops[2];
} shared;

static int transfer(unsigned which, int op, twill_time deadline)
{
    int item = 0;
    return op == TWILL_SEND ? twill_chan_send(shared.chans[which], &item, deadline)
                            : twill_chan_recv(shared.chans[which], &item, deadline);
}

static int opposite(int op)
{
    return op == TWILL_SEND ? TWILL_RECV : TWILL_SEND;
}

/* Leaves the case blocked. */
static void make_case(unsigned which, size_t capacity)
{
    shared.ops[which] = model_choose(2) ? TWILL_SEND : TWILL_RECV;
    EXPECT(twill_chan_new(&shared.chans[which], sizeof(int), capacity) == 0);
    if (capacity > 0 && shared.ops[which] == TWILL_SEND)
        EXPECT(transfer(which, TWILL_SEND, TWILL_NOWAIT) == 0);
}

static void make_ready(unsigned which)
{
    EXPECT(transfer(which, opposite(shared.ops[which]), TWILL_NOWAIT) == 0);
}

static void begin(size_t rising_capacity)
{
    make_case(RISING, rising_capacity);
    make_case(FALLING, 1);
    make_ready(FALLING);
}

static void end(void)
{
    twill_chan_free(shared.chans[RISING]);
    twill_chan_free(shared.chans[FALLING]);
    EXPECT(model_live_blocks() == 0);
}

static void select_until(twill_time deadline)
{
    int item = 0;
    twill_case cases[2];
    const unsigned first = model_choose(2);
    for (unsigned i = 0; i < 2; i++)
        cases[i ^ first] =
            (twill_case){.chan = shared.chans[i], .op = shared.ops[i], .item = &item};
    EXPECT(twill_select(cases, 2, deadline) >= 0);
}

static void select_at_once(void)
{
    select_until(TWILL_NOWAIT);
}

static void select_too_late(void)
{
    select_until(1);
}

static void fall(void)
{
    (void)transfer(FALLING, shared.ops[FALLING], TWILL_NOWAIT);
}

static void rise_and_fall(void)
{
    make_ready(RISING);
    fall();
}

static void an_item_or_room_is_not_missed(void)
{
    begin(1);
    RUN_THREADS(model_choose(2) ? select_at_once : select_too_late, rise_and_fall);
    end();
}

static void rise_and_fall_and_back(void)
{
    make_ready(RISING);
    if (transfer(FALLING, shared.ops[FALLING], TWILL_NOWAIT) != 0)
        return;
    make_ready(FALLING);
    (void)transfer(RISING, shared.ops[RISING], TWILL_NOWAIT);
}

/* Asking every case twice would not do. */
static void a_case_that_was_ready_between_two_looks_is_not_missed(void)
{
    begin(1);
    RUN_THREADS(select_at_once, rise_and_fall_and_back);
    end();
}

static void close_and_fall(void)
{
    EXPECT(twill_chan_close(shared.chans[RISING]) == 0);
    fall();
}

static void a_close_is_not_missed(void)
{
    begin(model_choose(2));
    RUN_THREADS(select_at_once, close_and_fall);
    end();
}

static void be_the_partner(void)
{
    (void)transfer(RISING, opposite(shared.ops[RISING]), TWILL_FOREVER);
}

static void fall_if_the_partner_waits(void)
{
    struct twill_chan *const chan = shared.chans[RISING];
    const enum ring_side side = shared.ops[RISING] == TWILL_SEND ? RING_RECV : RING_SEND;
    spin_lock(&chan->rendezvous.lock);
    const bool waits = !list_is_empty(&chan->rendezvous.queues[side]);
    spin_unlock(&chan->rendezvous.lock);
    if (waits)
        fall();
}

static void select_and_dismiss_the_partner(void)
{
    select_at_once();
    EXPECT(twill_chan_close(shared.chans[RISING]) == 0);
}

static void a_partner_is_not_missed(void)
{
    begin(0);
    RUN_THREADS(select_and_dismiss_the_partner, be_the_partner, fall_if_the_partner_waits);
    end();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(an_item_or_room_is_not_missed, .threads = 2, .preemptions = 2),
        MODEL(a_case_that_was_ready_between_two_looks_is_not_missed, .threads = 2,
              .preemptions = 3),
        MODEL(a_close_is_not_missed, .threads = 2, .preemptions = 3),
        MODEL(a_partner_is_not_missed, .threads = 3, .preemptions = 1),
    };
    return RUN_MODELS(models);
}
