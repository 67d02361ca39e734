/* Broadcasts. No wake is lost, no item is torn, and the last to leave frees. */
#include <twill/select.h>

#include "core/wait/wait.h"
#include "model.h"

struct item {
    uint64_t first;
    uint64_t second;
};

static struct {
    twill_broadcast *broadcast;
    twill_subscriber *subscriber;
    uint64_t count;
    uint64_t behind[3]; /* plain data that each item stands for */
} shared;

static void begin(size_t capacity, uint64_t count)
{
    shared.count = count;
    EXPECT(twill_broadcast_new(&shared.broadcast, sizeof(struct item), capacity) == 0);
    EXPECT(twill_subscribe(&shared.subscriber, shared.broadcast, 0) == 0);
}

static void send_all(void)
{
    const uint64_t count = shared.count;
    twill_broadcast *const broadcast = shared.broadcast;
    for (uint64_t number = 1; number <= count; number++) {
        shared.behind[number] = number;
        EXPECT(twill_broadcast_send(broadcast, &(struct item){number, number}) == 0);
    }
}

static void send_all_and_free(void)
{
    send_all();
    twill_broadcast_free(shared.broadcast);
}

static int receive(struct item *item, bool selects, twill_time deadline)
{
    if (!selects)
        return twill_subscriber_recv(shared.subscriber, item, deadline);
    twill_case only = {.subscriber = shared.subscriber, .op = TWILL_BROADCAST, .item = item};
    const int error = twill_select(&only, 1, deadline);
    return error ? error : only.result;
}

static void account_for_all(twill_time first_deadline)
{
    const bool selects = model_choose(2);
    for (uint64_t passed = 0; passed < shared.count; first_deadline = TWILL_FOREVER) {
        struct item item;
        const int missed = receive(&item, selects, first_deadline);
        if (missed == -ETIMEDOUT && first_deadline != TWILL_FOREVER)
            continue;
        EXPECT(missed >= 0);
        passed += (uint64_t)missed + 1;
        EXPECT(item.first == passed && item.second == passed && shared.behind[passed] == passed);
    }
}

static void listen_to_the_end(void)
{
    account_for_all(TWILL_FOREVER);
    EXPECT(receive(&(struct item){0}, false, TWILL_FOREVER) == -EPIPE);
    twill_unsubscribe(shared.subscriber);
}

static void listen_and_free_all(void)
{
    account_for_all(model_choose(2) ? model_deadline() : TWILL_FOREVER);
    twill_unsubscribe(shared.subscriber);
    twill_broadcast_free(shared.broadcast);
}

static void an_item_is_whole_or_counted_as_missed(void)
{
    begin(1, 2);
    RUN_THREADS(send_all_and_free, listen_to_the_end);
    EXPECT(model_live_blocks() == 0);
}

static void a_subscriber_wakes_and_may_free_it_under_the_send(void)
{
    begin(1, 1);
    RUN_THREADS(send_all, listen_and_free_all);
    EXPECT(model_live_blocks() == 0);
}

static void listen_until_cancelled(void)
{
    EXPECT(receive(&(struct item){0}, false, TWILL_FOREVER) == -ECANCELED);
}

static void cancel_the_listener(void)
{
    wait_signal(model_descriptor(0), SIGNAL_CANCEL);
}

static void a_cancellation_is_not_lost(void)
{
    begin(1, 0);
    RUN_THREADS(listen_until_cancelled, cancel_the_listener);
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(an_item_is_whole_or_counted_as_missed, .threads = 2, .preemptions = 2, .runs = 5000),
        MODEL(a_subscriber_wakes_and_may_free_it_under_the_send, .threads = 2, .preemptions = 2,
              .runs = 2000),
        MODEL(a_cancellation_is_not_lost, .threads = 2, .preemptions = 3, .runs = 1000),
    };
    return RUN_MODELS(models);
}
