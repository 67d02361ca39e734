/*
 * A ring of the latest items, and a queue of the subscribers that have had them all, under one
 * lock. A broadcast knows nothing of its other subscribers, so they hold up nobody.
 */
#include "sync/broadcast.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "core/sched/observe.h"
#include "sync/select.h"

struct twill_broadcast {
    struct spinlock lock;
    bool is_closed;
    uint64_t sent;
    struct list waiters;
    size_t item_size;
    size_t capacity;
    ATOMIC(size_t) refs; /* the owner's, and each subscriber's */
    char items[];
};

int twill_broadcast_new(twill_broadcast **out, size_t item_size, size_t capacity)
{
    ssize_t size;
    if (!out || __builtin_mul_overflow(item_size, capacity, &size) || size == 0)
        return -EINVAL;
    struct twill_broadcast *const broadcast = memory_alloc(sizeof *broadcast + (size_t)size);
    if (!broadcast)
        return -ENOMEM;
    *broadcast = (struct twill_broadcast){.item_size = item_size, .capacity = capacity, .refs = 1};
    race_release(broadcast);
    hook_object_created(broadcast, free);
    *out = broadcast;
    return 0;
}

static void release(struct twill_broadcast *broadcast)
{
    race_release(broadcast);
    /* Pairs with itself: the last to release frees after every other's use. */
    if (fetch_sub(&broadcast->refs, 1, ACQ_REL) > 1)
        return;
    race_acquire(broadcast);
    hook_object_freed(broadcast);
    free(broadcast);
}

static char *item_at(struct twill_broadcast *broadcast, uint64_t number)
{
    return broadcast->items + number % broadcast->capacity * broadcast->item_size;
}

static void copy_item(const struct twill_broadcast *broadcast, void *to, const void *from)
{
    race_acquire(broadcast);
    memcpy(to, from, broadcast->item_size);
    race_release(broadcast);
}

/* Adds an item, or with NULL closes. Nothing touches the broadcast once a subscriber can tell. */
static int announce(struct twill_broadcast *broadcast, const void *item)
{
    scheduling_point();
    race_release(broadcast);
    spin_lock(&broadcast->lock);
    const int error = broadcast->is_closed ? -EPIPE : 0;
    if (item && !error)
        copy_item(broadcast, item_at(broadcast, broadcast->sent++), item);
    else
        broadcast->is_closed = true;
    const struct list won = wait_queue_win_all(&broadcast->waiters);
    spin_unlock(&broadcast->lock);
    wait_queue_resume(won);
    return error;
}

int twill_broadcast_send(twill_broadcast *broadcast, const void *item)
{
    return broadcast && item ? announce(broadcast, item) : -EINVAL;
}

int twill_broadcast_close(twill_broadcast *broadcast)
{
    return broadcast ? announce(broadcast, NULL) : -EINVAL;
}

void twill_broadcast_free(twill_broadcast *broadcast)
{
    if (!broadcast)
        return;
    (void)announce(broadcast, NULL);
    release(broadcast);
}

/* The number of the first among the latest `count` items, as far as they are kept. */
static uint64_t first_of_latest(const struct twill_broadcast *broadcast, size_t count)
{
    ASSERT_LOCKED(&broadcast->lock);
    return broadcast->sent - MIN(broadcast->sent, MIN(count, broadcast->capacity));
}

int twill_subscribe(twill_subscriber **out, twill_broadcast *broadcast, size_t backlog)
{
    if (!out || !broadcast)
        return -EINVAL;
    scheduling_point();
    struct twill_subscriber *const subscriber = memory_alloc(sizeof *subscriber);
    if (!subscriber)
        return -ENOMEM;
    fetch_add(&broadcast->refs, 1, RELAXED);
    spin_lock(&broadcast->lock);
    *subscriber = (struct twill_subscriber){.broadcast = broadcast,
                                            .next = first_of_latest(broadcast, backlog)};
    spin_unlock(&broadcast->lock);
    hook_object_created(subscriber, free);
    *out = subscriber;
    return 0;
}

void twill_unsubscribe(twill_subscriber *subscriber)
{
    if (!subscriber)
        return;
    if (subscriber->waiter.fiber)
        fatal("twill_unsubscribe: a call is still waiting on the subscriber");
    release(subscriber->broadcast);
    hook_object_freed(subscriber);
    free(subscriber);
}

static bool must_wait(const struct twill_subscriber *subscriber)
{
    const struct twill_broadcast *const broadcast = subscriber->broadcast;
    ASSERT_LOCKED(&broadcast->lock);
    return subscriber->next == broadcast->sent && !broadcast->is_closed;
}

/* For a subscriber that need not wait. Returns how many items it has missed, or -EPIPE. */
static int take(struct twill_subscriber *subscriber, void *item)
{
    struct twill_broadcast *const broadcast = subscriber->broadcast;
    if (subscriber->next == broadcast->sent) {
        race_acquire(broadcast);
        return -EPIPE;
    }
    const uint64_t number = MAX(subscriber->next, first_of_latest(broadcast, SIZE_MAX));
    const uint64_t missed = number - subscriber->next;
    copy_item(broadcast, item, item_at(broadcast, number));
    subscriber->next = number + 1;
    return (int)MIN(missed, (uint64_t)INT_MAX);
}

static void join_queue(struct twill_subscriber *subscriber, struct twill_fiber *self)
{
    if (unlikely(subscriber->waiter.fiber))
        fatal("two calls wait on one subscriber: each reader needs its own");
    wait_queue_append(&subscriber->broadcast->waiters, &subscriber->waiter, self);
}

static void leave_queue(struct twill_subscriber *subscriber)
{
    wait_queue_remove(&subscriber->broadcast->waiters, &subscriber->waiter);
    subscriber->waiter.fiber = NULL;
}

int twill_subscriber_recv(twill_subscriber *subscriber, void *item, twill_time deadline)
{
    if (!subscriber || !item)
        return -EINVAL;
    int error = likely(wait_enter_fast()) ? 0 : wait_enter(deadline);
    if (error)
        return error;
    struct spinlock *const lock = &subscriber->broadcast->lock;
    spin_lock(lock);
    while (must_wait(subscriber) && !error && deadline != TWILL_NOWAIT) {
        struct twill_fiber *const self = wait_self();
        wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_BROADCAST, subscriber);
        join_queue(subscriber, self);
        spin_unlock(lock);
        error = wait_block_inline(self, WAIT_UNTIL_SIGNALLED, deadline);
        spin_lock(lock);
        leave_queue(subscriber);
    }
    if (!error)
        error = must_wait(subscriber) ? -ETIMEDOUT : take(subscriber, item);
    spin_unlock(lock);
    return error;
}

void subscriber_abandon(struct twill_subscriber *subscriber)
{
    leave_queue(subscriber);
}

static bool attempt(twill_case *selected)
{
    struct twill_subscriber *const subscriber = selected->subscriber;
    spin_lock(&subscriber->broadcast->lock);
    const bool is_ready = !must_wait(subscriber);
    if (is_ready)
        selected->result = take(subscriber, selected->item);
    spin_unlock(&subscriber->broadcast->lock);
    return is_ready;
}

static bool enqueue(twill_case *selected, union case_waiter *unused, struct twill_fiber *self)
{
    (void)unused;
    struct twill_subscriber *const subscriber = selected->subscriber;
    spin_lock(&subscriber->broadcast->lock);
    /* An earlier case of this select may have the same subscriber. */
    if (subscriber->waiter.fiber != self)
        join_queue(subscriber, self);
    const bool waits = must_wait(subscriber);
    spin_unlock(&subscriber->broadcast->lock);
    return waits;
}

static enum case_state dequeue(twill_case *selected, union case_waiter *unused)
{
    (void)unused;
    struct twill_subscriber *const subscriber = selected->subscriber;
    spin_lock(&subscriber->broadcast->lock);
    leave_queue(subscriber);
    spin_unlock(&subscriber->broadcast->lock);
    return CASE_WAITING;
}

const struct case_kind broadcast_cases = {
    .attempt = attempt, .enqueue = enqueue, .dequeue = dequeue};
