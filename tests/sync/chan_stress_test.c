/* Every item that a channel accepts comes out exactly once, and in its sender's order. */
#include <stdlib.h>

#include "support/bodies.h"
#include "support/crew.h"

enum { SENDERS = CREW_SIZE / 2, BATCH = 4, MOST_CHANNELS = 3 };

struct item {
    unsigned sender;
    unsigned serial;
};

struct traffic {
    twill_chan *chans[MOST_CHANNELS];
    unsigned chan_count;
    unsigned quota;      /* items for each sender */
    bool closes_early;   /* the first sender to finish closes the channels under the others */
    unsigned char *seen; /* by sender and serial; not atomic, so a duplicate is also a race */
    unsigned sent[SENDERS];
    unsigned next_serial[CREW_SIZE][MOST_CHANNELS][SENDERS];
    atomic_uint senders_done;
};

static void record(struct traffic *traffic, const struct actor *actor, size_t chan,
                   struct item item)
{
    CHECK(item.sender < SENDERS && item.serial < traffic->quota);
    CHECK_EQ(traffic->seen[(size_t)item.sender * traffic->quota + item.serial]++, 0);
    unsigned *next = &traffic->next_serial[actor->index][chan][item.sender];
    CHECK_GE(item.serial, *next);
    *next = item.serial + 1;
}

/* Selects over the open channels, the first of them twice, and returns the one that it chose. */
static ssize_t select_any(struct traffic *traffic, struct actor *actor, int op, struct item *item,
                          size_t *chosen)
{
    twill_case cases[MOST_CHANNELS + 1];
    const size_t count = traffic->chan_count;
    for (size_t i = 0; i <= count; i++)
        cases[i] = (twill_case){.chan = traffic->chans[i % count], .op = op, .item = item};
    for (size_t open = count + 1; open > 0; open--) {
        const int index = twill_select(cases, count + 1, actor_deadline(actor));
        if (index < 0)
            return index;
        *chosen = (size_t)index % count;
        if (cases[index].result == 0)
            return 1;
        CHECK_EQ(cases[index].result, -EPIPE);
        cases[index].chan = NULL;
    }
    return -EPIPE;
}

static ssize_t send_somehow(struct traffic *traffic, struct actor *actor, struct item *items,
                            size_t count)
{
    size_t chosen = test_rng_below(&actor->rng, traffic->chan_count);
    if (traffic->chan_count > 1 && test_rng_one_in(&actor->rng, 2))
        return select_any(traffic, actor, TWILL_SEND, items, &chosen);
    if (test_rng_one_in(&actor->rng, 3))
        return twill_chan_send_many(traffic->chans[chosen], items, count, actor_deadline(actor));
    const int result = twill_chan_send(traffic->chans[chosen], items, actor_deadline(actor));
    return result < 0 ? result : 1;
}

static bool send_step(struct traffic *traffic, struct actor *actor)
{
    unsigned *sent = &traffic->sent[actor->index];
    struct item items[BATCH];
    unsigned count = 0;
    for (; count < BATCH && *sent + count < traffic->quota; count++)
        items[count] = (struct item){actor->index, *sent + count};

    const ssize_t moved = send_somehow(traffic, actor, items, count);
    if (moved == -EPIPE) {
        CHECK(traffic->closes_early);
        return false;
    }
    if (!actor_gave_up(actor, moved))
        *sent += (unsigned)moved;
    if (*sent < traffic->quota)
        return true;
    if (++traffic->senders_done == (traffic->closes_early ? 1 : SENDERS)) {
        for (size_t i = 0; i < traffic->chan_count; i++)
            CHECK_OK(twill_chan_close(traffic->chans[i]));
    }
    return false;
}

static bool recv_step(struct traffic *traffic, struct actor *actor)
{
    /* Among several channels, some receivers stay with one, so plain waiters mix with selects. */
    struct item items[BATCH];
    size_t chosen = actor->index % traffic->chan_count;
    ssize_t moved = 0;
    if (traffic->chan_count > 1 && actor->index >= SENDERS + 2) {
        moved = select_any(traffic, actor, TWILL_RECV, items, &chosen);
    } else if (test_rng_one_in(&actor->rng, 3)) {
        moved = twill_chan_recv_many(traffic->chans[chosen], items, BATCH, actor_deadline(actor));
    } else {
        moved = twill_chan_recv(traffic->chans[chosen], items, actor_deadline(actor));
        moved = moved < 0 ? moved : 1;
    }
    if (moved == -EPIPE)
        return false;
    if (!actor_gave_up(actor, moved)) {
        for (ssize_t i = 0; i < moved; i++)
            record(traffic, actor, chosen, items[i]);
    }
    return true;
}

static bool step(struct actor *actor, void *traffic)
{
    actor_dawdle(actor);
    return actor->index < SENDERS ? send_step(traffic, actor) : recv_step(traffic, actor);
}

static void run_round(unsigned round, const size_t *capacities, unsigned chan_count)
{
    struct traffic traffic = {.chan_count = chan_count,
                              .quota = (unsigned)test_scaled(2000),
                              .closes_early = round >= CREW_ROUNDS / 2};
    traffic.seen = calloc(SENDERS, traffic.quota);
    CHECK(traffic.seen != NULL);
    for (size_t i = 0; i < chan_count; i++)
        traffic.chans[i] = must_make_chan(sizeof(struct item), capacities[i]);

    crew_run(round, step, &traffic);

    for (size_t sender = 0; sender < SENDERS; sender++) {
        for (size_t serial = 0; serial < traffic.quota; serial++)
            CHECK_EQ(traffic.seen[sender * traffic.quota + serial], serial < traffic.sent[sender]);
    }
    for (size_t i = 0; i < chan_count; i++) {
        CHECK_EQ(twill_chan_wakes_pending(traffic.chans[i]), 0);
        twill_chan_free(traffic.chans[i]);
    }
    free(traffic.seen);
}

static void stress(const size_t *capacities, unsigned chan_count)
{
    for (unsigned round = 0; round < CREW_ROUNDS; round++)
        run_round(round, capacities, chan_count);
}

static void a_rendezvous_conserves_items(void)
{
    stress((size_t[]){0}, 1);
}

static void a_channel_of_one_conserves_items(void)
{
    stress((size_t[]){1}, 1);
}

static void a_roomy_channel_conserves_items(void)
{
    stress((size_t[]){37}, 1);
}

static void select_over_rendezvous_channels_conserves_items(void)
{
    stress((size_t[]){0, 0}, 2);
}

static void select_over_mixed_channels_conserves_items(void)
{
    stress((size_t[]){1, 0, 5}, 3);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_rendezvous_conserves_items),
        TEST(a_channel_of_one_conserves_items),
        TEST(a_roomy_channel_conserves_items),
        TEST(select_over_rendezvous_channels_conserves_items),
        TEST(select_over_mixed_channels_conserves_items),
    };
    return RUN_TESTS(tests);
}
