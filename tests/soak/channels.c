/* Channels and select: every item that was sent arrives once, whole, and in its sender's order. */
#include "activity.h"

enum { MAX_CHANNELS = 10, MAX_WORDS = 5, MAX_BATCH = 9 };

struct traffic {
    twill_chan *channels[MAX_CHANNELS];
    unsigned count;
    size_t words; /* of an item; each holds the same number */
    atomic_int balance[MAX_ACTORS * ACTOR_STEPS];
    uint64_t next_expected[MAX_ACTORS][MAX_CHANNELS][MAX_ACTORS]; /* receiver, channel, sender */
};

static void open_channels(struct traffic *traffic, unsigned count, struct test_rng *rng)
{
    static const size_t capacities[] = {0, 0, 1, 1, 2, 3, 7, 64};
    traffic->count = count;
    traffic->words = test_rng_one_in(rng, 2) ? 1 : 1 + test_rng_below(rng, MAX_WORDS);
    for (unsigned i = 0; i < count; i++) {
        traffic->channels[i] =
            must_make_chan(traffic->words * sizeof(uint64_t),
                           capacities[test_rng_below(rng, COUNT_OF(capacities))]);
    }
}

static void begin_with_one(void *state, unsigned actors, struct test_rng *rng)
{
    (void)actors;
    open_channels(state, 1, rng);
}

static void begin_with_several(void *state, unsigned actors, struct test_rng *rng)
{
    (void)actors;
    open_channels(state, 2 + test_rng_below(rng, test_rng_one_in(rng, 4) ? MAX_CHANNELS - 1 : 2),
                  rng);
}

static void write_items(const struct traffic *traffic, const struct actor *actor, uint64_t *items,
                        size_t count)
{
    for (size_t i = 0; i < count * traffic->words; i++)
        items[i] = actor->index * ACTOR_STEPS + actor->progress + i / traffic->words;
}

static void account(struct traffic *traffic, struct actor *actor, unsigned channel,
                    const uint64_t *items, size_t count)
{
    for (const uint64_t *item = items; item < items + count * traffic->words;
         item += traffic->words) {
        CHECK(*item < COUNT_OF(traffic->balance));
        CHECK_EQ(item[traffic->words - 1], *item);
        CHECK_LE(abs(tally(&traffic->balance[*item], actor_gives(actor) ? 1 : -1)), 1);
        uint64_t *expected = &traffic->next_expected[actor->index][channel][*item / ACTOR_STEPS];
        CHECK_GE(*item, *expected);
        *expected = *item + 1;
    }
    actor->progress += count;
}

/* Returns the call's result. */
static ssize_t transfer(struct traffic *traffic, struct actor *actor, unsigned channel)
{
    twill_chan *chan = traffic->channels[channel];
    const size_t batch = actor->index % 8 >= 6 ? actor_below(actor, MAX_BATCH + 1) : 0;
    const size_t count = MIN(batch, ACTOR_STEPS - actor->progress);
    const twill_time deadline = actor_deadline(actor);
    uint64_t items[MAX_BATCH * MAX_WORDS];
    ssize_t result;
    if (actor_gives(actor)) {
        write_items(traffic, actor, items, MAX(count, 1));
        result = count ? twill_chan_send_many(chan, items, count, deadline)
                       : twill_chan_send(chan, items, deadline);
    } else {
        result = count ? twill_chan_recv_many(chan, items, count, deadline)
                       : twill_chan_recv(chan, items, deadline);
    }
    if (result != -EPIPE && !actor_gave_up(actor, result)) {
        CHECK(count ? result >= 1 && (size_t)result <= count : result == 0);
        account(traffic, actor, channel, items, MAX((size_t)result, 1));
    }
    return result;
}

/* Over every channel, and sometimes over the first of them twice. Returns the case's result. */
static int transfer_by_select(struct traffic *traffic, struct actor *actor)
{
    uint64_t item[MAX_WORDS];
    twill_case cases[MAX_CHANNELS + 1];
    const unsigned count = traffic->count + actor_one_in(actor, 8);
    write_items(traffic, actor, item, 1);
    for (unsigned i = 0; i < count; i++) {
        cases[i] = (twill_case){.chan = traffic->channels[i % traffic->count],
                                .op = actor_gives(actor) ? TWILL_SEND : TWILL_RECV,
                                .item = item};
    }
    const int chosen = twill_select(cases, count, actor_deadline(actor));
    if (actor_gave_up(actor, chosen))
        return chosen;
    if (cases[chosen].result == 0)
        account(traffic, actor, (unsigned)chosen % traffic->count, item, 1);
    else
        CHECK_EQ(cases[chosen].result, -EPIPE);
    return cases[chosen].result;
}

static ssize_t transfer_somehow(struct traffic *traffic, struct actor *actor)
{
    actor_dawdle(actor);
    return actor_one_in(actor, 8) ? transfer_by_select(traffic, actor)
                                  : transfer(traffic, actor, 0);
}

/* Nobody closes the channel, since that would rescue a sleeper whose wake-up was lost. */
static void stream(struct actor *actor, void *state)
{
    CHECK_NE(transfer_somehow(state, actor), -EPIPE);
}

static void select_among_all(struct actor *actor, void *state)
{
    struct traffic *traffic = state;
    actor_dawdle(actor);
    if (actor_gives(actor) && actor_one_in(actor, 2))
        CHECK_NE(transfer(traffic, actor, actor_below(actor, traffic->count)), -EPIPE);
    else
        CHECK_NE(transfer_by_select(traffic, actor), -EPIPE);
}

static void stream_until_closed(struct actor *actor, void *state)
{
    struct traffic *traffic = state;
    if (actor->progress > ACTOR_STEPS / 4 && actor_one_in(actor, 40)) {
        const int result = twill_chan_close(traffic->channels[0]);
        CHECK(result == 0 || result == -EPIPE);
    }
    if (transfer_somehow(traffic, actor) == -EPIPE)
        actor->progress = ACTOR_STEPS;
}

static void check_balance(void *state, unsigned actors)
{
    struct traffic *traffic = state;
    for (size_t i = 0; i < actors * ACTOR_STEPS; i++)
        CHECK_EQ(traffic->balance[i], 0);
    for (unsigned i = 0; i < traffic->count; i++) {
        CHECK_EQ(twill_chan_length(traffic->channels[i]), 0);
        CHECK_EQ(twill_chan_wakes_pending(traffic->channels[i]), 0);
        twill_chan_free(traffic->channels[i]);
    }
}

const struct activity stream_activity = {"stream", sizeof(struct traffic), false, begin_with_one,
                                         stream,   check_balance};
const struct activity select_activity = {"select",           sizeof(struct traffic), false,
                                         begin_with_several, select_among_all,       check_balance};
const struct activity close_activity = {"close",        sizeof(struct traffic), false,
                                        begin_with_one, stream_until_closed,    check_balance};
