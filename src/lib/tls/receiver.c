#include "lib/tls/receiver.h"

#include <string.h>

#include <twill/net.h>

void receiver_init(struct receiver *receiver, struct engine *engine, twill_io *transport)
{
    memset(receiver, 0, offsetof(struct receiver, bytes));
    receiver->engine = engine;
    receiver->transport = transport;
}

static int fetch_locked(struct receiver *receiver, twill_time deadline)
{
    const ssize_t got =
        twill_read(receiver->transport, receiver->bytes, sizeof receiver->bytes, deadline);
    if (got < 0)
        return (int)got;
    if (got == 0 && receiver->transport_is_shut)
        return -ESHUTDOWN;
    const int result = engine_give_input(receiver->engine, receiver->bytes, (size_t)got);
    receiver->fetches++;
    return result;
}

int receiver_fetch(struct receiver *receiver, uint64_t seen, twill_time deadline)
{
    int result = twill_mutex_lock_until(&receiver->entry_lock, deadline);
    if (result < 0)
        return result;
    /* If this is stale, the lock's holder may be waiting for input that we do not need. */
    const bool needs_lock = receiver->fetches == seen;
    if (needs_lock)
        result = twill_mutex_lock_until(&receiver->lock, deadline);
    twill_mutex_unlock(&receiver->entry_lock);
    if (!needs_lock || result < 0)
        return result;
    if (receiver->fetches == seen)
        result = fetch_locked(receiver, deadline);
    twill_mutex_unlock(&receiver->lock);
    return result;
}

int receiver_fetch_unless_shut(struct receiver *receiver, uint64_t seen, twill_time deadline)
{
    /* Pairs with receiver_shut: either we see that it is shut, or it sees us and wakes us. */
    receiver->is_fetching = true;
    const int result = receiver->is_shut ? -ESHUTDOWN : receiver_fetch(receiver, seen, deadline);
    receiver->is_fetching = false;
    return result;
}

/*
 * The transport is told only if that is the way to wake a reader. The peer may still send tickets,
 * and a socket that is shut for reading can answer those with a reset.
 */
int receiver_shut(struct receiver *receiver, twill_time deadline)
{
    receiver->is_shut = true;
    if (!receiver->is_fetching)
        return 0;
    receiver->transport_is_shut = true;
    return twill_shutdown(receiver->transport, SHUT_RD, deadline);
}
