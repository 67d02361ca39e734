#include "lib/tls/receiver.h"

#include <twill/net.h>

static int read_block(struct receiver *receiver, twill_time deadline)
{
    struct block *const block = block_new(RECORD_SIZE);
    if (!block)
        return -ENOMEM;
    receiver->block = block;
    const ssize_t got = twill_read(receiver->transport, block->bytes, block->capacity, deadline);
    receiver->block = NULL;
    receiver->was_full = got == (ssize_t)block->capacity;
    if (got > 0)
        block->end = (size_t)got;
    else
        block_free(block);
    if (got < 0)
        return (int)got;
    if (got == 0 && receiver->transport_is_shut)
        return -ESHUTDOWN;
    engine_give_input(receiver->engine, got > 0 ? block : NULL);
    receiver->fetched += got > 0 ? (uint64_t)got : 1;
    return 0;
}

static int fetch_locked(struct receiver *receiver, twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return read_block(receiver, deadline);
    for (;;) {
        int result = twill_await_input(receiver->transport, deadline);
        if (result < 0)
            return result;
        if (!receiver->was_full)
            return read_block(receiver, deadline);
        /* After a full read a socket only guesses that there is more, and may stay idle instead. */
        if ((result = read_block(receiver, TWILL_NOWAIT)) != -ETIMEDOUT)
            return result;
    }
}

int receiver_fetch(struct receiver *receiver, uint64_t seen, twill_time deadline)
{
    int result = twill_mutex_lock_until(&receiver->entry_lock, deadline);
    if (result < 0)
        return result;
    /* If this is stale, the lock's holder may be waiting for input that we do not need. */
    const bool needs_lock = receiver->fetched == seen;
    if (needs_lock)
        result = twill_mutex_lock_until(&receiver->lock, deadline);
    twill_mutex_unlock(&receiver->entry_lock);
    if (!needs_lock || result < 0)
        return result;
    if (receiver->fetched == seen)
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
