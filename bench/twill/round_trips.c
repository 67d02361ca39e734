/* Requests and replies as programs make them: with deadlines, unbuffered, or from deep calls. */
#include "message.h"

enum { PATIENCE_S = 10, CALL_DEPTH = 20 };

struct table {
    twill_chan *pings;
    twill_chan *pongs;
    uint64_t trips;
};

/* The client is the round's own fiber. */
static uint64_t play(size_t capacity, uint64_t trips, twill_fn server,
                     void (*client)(const struct table *table, struct message *ball))
{
    struct table table = {
        .pings = new_channel(sizeof(struct message), capacity),
        .pongs = new_channel(sizeof(struct message), capacity),
        .trips = trips,
    };
    twill_fiber **partner = spawn_group(1, server, &table);
    struct message ball = message_of(0);
    client(&table, &ball);
    join_group(partner, 1);
    twill_chan_free(table.pings);
    twill_chan_free(table.pongs);
    bench_check(message_is(&ball, trips), "every ball comes back");
    return trips;
}

static int timed_server(void *arg)
{
    const struct table *table = arg;
    struct message ball;
    for (uint64_t left = table->trips; left > 0; left--) {
        MUST(twill_chan_recv(table->pings, &ball, twill_after(PATIENCE_S * TWILL_SEC)));
        message_advance(&ball);
        MUST(twill_chan_send(table->pongs, &ball, TWILL_FOREVER));
    }
    return 0;
}

static void timed_client(const struct table *table, struct message *ball)
{
    for (uint64_t left = table->trips; left > 0; left--) {
        MUST(twill_chan_send(table->pings, ball, TWILL_FOREVER));
        MUST(twill_chan_recv(table->pongs, ball, twill_after(PATIENCE_S * TWILL_SEC)));
    }
}

uint64_t timed_round_trip_round(const struct bench *bench, uint64_t repeats)
{
    (void)bench;
    return play(1, repeats, timed_server, timed_client);
}

static int plain_server(void *arg)
{
    const struct table *table = arg;
    struct message ball;
    for (uint64_t left = table->trips; left > 0; left--) {
        MUST(twill_chan_recv(table->pings, &ball, TWILL_FOREVER));
        message_advance(&ball);
        MUST(twill_chan_send(table->pongs, &ball, TWILL_FOREVER));
    }
    return 0;
}

static void plain_client(const struct table *table, struct message *ball)
{
    for (uint64_t left = table->trips; left > 0; left--) {
        MUST(twill_chan_send(table->pings, ball, TWILL_FOREVER));
        MUST(twill_chan_recv(table->pongs, ball, TWILL_FOREVER));
    }
}

uint64_t rendezvous_round(const struct bench *bench, uint64_t repeats)
{
    (void)bench;
    return play(0, repeats, plain_server, plain_client);
}

/*
 * Each side descends through a function of its own, as real ones do: with one for both, the
 * processor would predict a fiber's returns from the other's calls. Counting the returns keeps the
 * compiler from making a loop of the calls.
 */
static __attribute__((noinline)) void receive_deep(const struct table *table, struct message *ball,
                                                   unsigned depth, uint64_t *returns)
{
    if (depth > 1)
        receive_deep(table, ball, depth - 1, returns);
    else
        MUST(twill_chan_recv(table->pings, ball, TWILL_FOREVER));
    ++*returns;
}

static __attribute__((noinline)) void call_deep(const struct table *table, struct message *ball,
                                                unsigned depth, uint64_t *returns)
{
    if (depth > 1) {
        call_deep(table, ball, depth - 1, returns);
    } else {
        MUST(twill_chan_send(table->pings, ball, TWILL_FOREVER));
        MUST(twill_chan_recv(table->pongs, ball, TWILL_FOREVER));
    }
    ++*returns;
}

static int deep_server(void *arg)
{
    const struct table *table = arg;
    struct message ball;
    uint64_t returns = 0;
    for (uint64_t left = table->trips; left > 0; left--) {
        receive_deep(table, &ball, CALL_DEPTH, &returns);
        message_advance(&ball);
        MUST(twill_chan_send(table->pongs, &ball, TWILL_FOREVER));
    }
    bench_check(returns == table->trips * CALL_DEPTH, "every call returns");
    return 0;
}

static void deep_client(const struct table *table, struct message *ball)
{
    uint64_t returns = 0;
    for (uint64_t left = table->trips; left > 0; left--)
        call_deep(table, ball, CALL_DEPTH, &returns);
    bench_check(returns == table->trips * CALL_DEPTH, "every call returns");
}

uint64_t deep_waits_round(const struct bench *bench, uint64_t repeats)
{
    (void)bench;
    return play(1, repeats, deep_server, deep_client);
}
