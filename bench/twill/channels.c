/* Passing 8-byte items over channels. */
#include "workloads.h"

#include <stdatomic.h>

enum {
    STAGE_WORK_NS = 20000,
    MANY_TO_MANY_CAPACITY = 1024,
    SELECT_CHANNELS = 4,
    SELECT_CAPACITY = 64,
};

/* A channel, with what its senders and receivers need to know. */
struct stream {
    twill_chan *chan;
    twill_chan *replies;
    uint64_t items_each;
    _Atomic uint64_t received_sum;
    twill_waitgroup unreceived;
};

/* Returns false once the channel is closed and empty. */
static inline bool receive(twill_chan *chan, uint64_t *item)
{
    const int result = twill_chan_recv(chan, item, TWILL_FOREVER);
    if (result == -EPIPE)
        return false;
    must_succeed(result, "twill_chan_recv");
    return true;
}

/* Closes the stream, waits for its receivers, and frees it. */
static void finish_stream(struct stream *stream, twill_fiber **receivers, size_t count)
{
    MUST(twill_chan_close(stream->chan));
    join_group(receivers, count);
    twill_chan_free(stream->chan);
}

static int reply_with_successor(void *arg)
{
    const struct stream *stream = arg;
    uint64_t item = 0;
    while (receive(stream->chan, &item)) {
        item++;
        MUST(twill_chan_send(stream->replies, &item, TWILL_FOREVER));
    }
    return 0;
}

uint64_t ping_pong_round(const struct bench *bench, uint64_t repeats)
{
    (void)bench;
    struct stream stream = {.chan = new_word_channel(1), .replies = new_word_channel(1)};
    twill_fiber **partner = spawn_group(1, reply_with_successor, &stream);
    uint64_t ball = 0;
    for (uint64_t i = 0; i < repeats; i++) {
        MUST(twill_chan_send(stream.chan, &ball, TWILL_FOREVER));
        MUST(twill_chan_recv(stream.replies, &ball, TWILL_FOREVER));
    }
    finish_stream(&stream, partner, 1);
    twill_chan_free(stream.replies);
    bench_check(ball == repeats, "every ball comes back");
    return repeats;
}

static int second_stage(void *arg)
{
    struct stream *stream = arg;
    uint64_t sum = 0;
    for (uint64_t item = 0; receive(stream->chan, &item); sum += item)
        bench_compute(STAGE_WORK_NS);
    stream->received_sum = sum;
    return 0;
}

uint64_t pipeline_round(const struct bench *bench, uint64_t repeats)
{
    (void)bench;
    struct stream stream = {.chan = new_word_channel(1)};
    twill_fiber **stage = spawn_group(1, second_stage, &stream);
    for (uint64_t item = 0; item < repeats; item++) {
        bench_compute(STAGE_WORK_NS);
        MUST(twill_chan_send(stream.chan, &item, TWILL_FOREVER));
    }
    finish_stream(&stream, stage, 1);
    bench_check(stream.received_sum == bench_sum_below(repeats), "the items add up");
    return repeats;
}

static int send_sequence(void *arg)
{
    const struct stream *stream = arg;
    twill_chan *const chan = stream->chan;
    const uint64_t count = stream->items_each;
    for (uint64_t item = 0; item < count; item++)
        MUST(twill_chan_send(chan, &item, TWILL_FOREVER));
    return 0;
}

static int sum_until_closed(void *arg)
{
    struct stream *stream = arg;
    twill_chan *const chan = stream->chan;
    uint64_t sum = 0;
    for (uint64_t item = 0; receive(chan, &item);)
        sum += item;
    stream->received_sum += sum;
    return 0;
}

uint64_t many_to_many_round(const struct bench *bench, uint64_t repeats)
{
    const size_t pairs = bench->param;
    struct stream stream = {.chan = new_word_channel(MANY_TO_MANY_CAPACITY), .items_each = repeats};
    twill_fiber **receivers = spawn_group(pairs, sum_until_closed, &stream);
    join_group(spawn_group(pairs, send_sequence, &stream), pairs);
    finish_stream(&stream, receivers, pairs);
    bench_check(stream.received_sum == pairs * bench_sum_below(repeats), "the items add up");
    return pairs * repeats;
}

uint64_t select_round(const struct bench *bench, uint64_t repeats)
{
    (void)bench;
    struct stream streams[SELECT_CHANNELS];
    twill_fiber **senders[SELECT_CHANNELS];
    twill_case cases[SELECT_CHANNELS];
    uint64_t item = 0;
    for (size_t i = 0; i < SELECT_CHANNELS; i++) {
        twill_chan *chan = new_word_channel(SELECT_CAPACITY);
        streams[i] = (struct stream){.chan = chan, .items_each = repeats};
        cases[i] = (twill_case){.chan = chan, .op = TWILL_RECV, .item = &item};
        senders[i] = spawn_group(1, send_sequence, &streams[i]);
    }
    uint64_t sum = 0;
    for (uint64_t i = 0; i < SELECT_CHANNELS * repeats; i++) {
        MUST(twill_select(cases, SELECT_CHANNELS, TWILL_FOREVER));
        sum += item;
    }
    for (size_t i = 0; i < SELECT_CHANNELS; i++)
        finish_stream(&streams[i], senders[i], 1);
    bench_check(sum == SELECT_CHANNELS * bench_sum_below(repeats), "the items add up");
    return SELECT_CHANNELS * repeats;
}

static int acknowledge_until_closed(void *arg)
{
    struct stream *stream = arg;
    uint64_t sum = 0;
    for (uint64_t item = 0; receive(stream->chan, &item); sum += item)
        twill_waitgroup_done(&stream->unreceived);
    stream->received_sum += sum;
    return 0;
}

uint64_t fan_out_round(const struct bench *bench, uint64_t repeats)
{
    const size_t width = bench->param;
    struct stream stream = {.chan = new_word_channel(width)};
    twill_fiber **receivers = spawn_group(width, acknowledge_until_closed, &stream);
    for (uint64_t burst = 0; burst < repeats; burst++) {
        twill_waitgroup_add(&stream.unreceived, width);
        for (size_t i = 0; i < width; i++)
            MUST(twill_chan_send(stream.chan, &burst, TWILL_FOREVER));
        MUST(twill_waitgroup_wait(&stream.unreceived, TWILL_FOREVER));
    }
    finish_stream(&stream, receivers, width);
    bench_check(stream.received_sum == width * bench_sum_below(repeats), "the items add up");
    return repeats;
}
