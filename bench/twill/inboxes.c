/* One fiber that takes what others send it: requests to answer, several sources, large items. */
#include "message.h"

enum { SOURCES = 4, LARGE_WORDS = 32 };

struct inbox {
    twill_chan *chan;
    uint64_t items_each;
};

struct request {
    uint64_t first;
    uint64_t middle;
    uint64_t last;
    twill_chan *reply_to;
};

static int ask_repeatedly(void *arg)
{
    const struct inbox *inbox = arg;
    for (uint64_t number = 0; number < inbox->items_each; number++) {
        struct request request = {.first = number, .last = number};
        struct message reply;
        MUST(twill_chan_new(&request.reply_to, sizeof reply, 1));
        MUST(twill_chan_send(inbox->chan, &request, TWILL_FOREVER));
        MUST(twill_chan_recv(request.reply_to, &reply, TWILL_FOREVER));
        twill_chan_free(request.reply_to);
        bench_check(message_is(&reply, number + 1), "the reply answers the request");
    }
    return 0;
}

uint64_t ask_round(const struct bench *bench, uint64_t repeats)
{
    const size_t count = bench->param;
    struct inbox inbox = {new_channel(sizeof(struct request), count), repeats};
    twill_fiber **clients = spawn_group(count, ask_repeatedly, &inbox);
    for (uint64_t left = count * repeats; left > 0; left--) {
        struct request request;
        MUST(twill_chan_recv(inbox.chan, &request, TWILL_FOREVER));
        const struct message reply = {.first = request.first + 1, .last = request.last + 1};
        MUST(twill_chan_send(request.reply_to, &reply, TWILL_FOREVER));
    }
    join_group(clients, count);
    twill_chan_free(inbox.chan);
    return count * repeats;
}

static int send_messages(void *arg)
{
    const struct inbox inbox = *(const struct inbox *)arg;
    for (uint64_t number = 0; number < inbox.items_each; number++) {
        const struct message message = message_of(number);
        MUST(twill_chan_send(inbox.chan, &message, TWILL_FOREVER));
    }
    return 0;
}

uint64_t select_messages_round(const struct bench *bench, uint64_t repeats)
{
    struct inbox inboxes[SOURCES];
    twill_fiber **senders[SOURCES];
    twill_case cases[SOURCES];
    struct message message = message_of(0);
    for (size_t i = 0; i < SOURCES; i++) {
        inboxes[i] = (struct inbox){new_channel(sizeof message, bench->param), repeats};
        cases[i] = (twill_case){.chan = inboxes[i].chan, .op = TWILL_RECV, .item = &message};
        senders[i] = spawn_group(1, send_messages, &inboxes[i]);
    }
    uint64_t sum = 0;
    for (uint64_t left = SOURCES * repeats; left > 0; left--) {
        MUST(twill_select(cases, SOURCES, TWILL_FOREVER));
        sum += message.first + message.last;
    }
    for (size_t i = 0; i < SOURCES; i++) {
        join_group(senders[i], 1);
        twill_chan_free(inboxes[i].chan);
    }
    bench_check(sum == 2 * bench_sum_below(repeats) * SOURCES, "the messages add up");
    return SOURCES * repeats;
}

struct large_item {
    uint64_t words[LARGE_WORDS];
};

static int send_large_items(void *arg)
{
    const struct inbox inbox = *(const struct inbox *)arg;
    struct large_item item = {{0}};
    for (uint64_t number = 0; number < inbox.items_each; number++) {
        item.words[0] = item.words[LARGE_WORDS - 1] = number;
        MUST(twill_chan_send(inbox.chan, &item, TWILL_FOREVER));
    }
    return 0;
}

uint64_t large_items_round(const struct bench *bench, uint64_t repeats)
{
    struct large_item item;
    struct inbox inbox = {new_channel(sizeof item, bench->param), repeats};
    twill_fiber **sender = spawn_group(1, send_large_items, &inbox);
    for (uint64_t number = 0; number < repeats; number++) {
        MUST(twill_chan_recv(inbox.chan, &item, TWILL_FOREVER));
        bench_check(item.words[0] == number && item.words[LARGE_WORDS - 1] == number,
                    "the items come whole and in order");
    }
    join_group(sender, 1);
    twill_chan_free(inbox.chan);
    return repeats;
}
