/* One sender, and a crowd of subscribers that each get every message. */
#include <stdatomic.h>

#include "message.h"

enum { KEPT_MESSAGES = 16 };

struct audience {
    twill_broadcast *broadcast;
    twill_waitgroup unserved;
    atomic_uint_fast64_t received;
};

static int listen_until_closed(void *arg)
{
    struct audience *const audience = arg;
    twill_subscriber *subscriber;
    MUST(twill_subscribe(&subscriber, audience->broadcast, 1));
    struct message message;
    uint64_t count = 0;
    while (twill_subscriber_recv(subscriber, &message, TWILL_FOREVER) == 0) {
        bench_check(message_is(&message, count++), "the messages come in order");
        twill_waitgroup_done(&audience->unserved);
    }
    twill_unsubscribe(subscriber);
    audience->received += count;
    return 0;
}

uint64_t broadcast_round(const struct bench *bench, uint64_t repeats)
{
    struct audience audience = {0};
    MUST(twill_broadcast_new(&audience.broadcast, sizeof(struct message), KEPT_MESSAGES));
    twill_fiber **const subscribers = spawn_group(bench->param, listen_until_closed, &audience);
    for (uint64_t i = 0; i < repeats; i++) {
        const struct message message = message_of(i);
        twill_waitgroup_add(&audience.unserved, bench->param);
        MUST(twill_broadcast_send(audience.broadcast, &message));
        MUST(twill_waitgroup_wait(&audience.unserved, TWILL_FOREVER));
    }
    MUST(twill_broadcast_close(audience.broadcast));
    join_group(subscribers, bench->param);
    twill_broadcast_free(audience.broadcast);
    bench_check(audience.received == bench->param * repeats, "nobody misses a message");
    return bench->param * repeats;
}
