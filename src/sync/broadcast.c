/*
 * A ring of the latest items, and queues of the subscribers that have had them all. A broadcast
 * knows nothing of its other subscribers, so they hold up nobody.
 *
 * Workers have queues of their own, and reading writes nothing, so a crowd spreads over the cores.
 * A sender locks each queue after its change, and a subscriber looks again with its queue locked.
 */
#include "sync/broadcast.h"

#include <limits.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "core/sched/observe.h"
#include "lockfree/latest_ring.h"
#include "sync/select.h"

struct broadcast_queue {
    OWN_LINE struct spinlock lock;
    struct list waiters;
};

struct twill_broadcast {
    struct latest_ring ring;
    ATOMIC(bool) is_closed;
    OWN_LINE struct spinlock writer_lock;
    ATOMIC(size_t) refs; /* the owner's, each subscriber's, and each sender's */
    struct broadcast_queue queues[BROADCAST_QUEUES];
};

static void discard(void *broadcast);

static void release(void *block)
{
    struct twill_broadcast *const broadcast = block;
    race_release(&broadcast->refs);
    /* Pairs with itself: the last to release frees after every other's use. */
    if (fetch_sub(&broadcast->refs, 1, ACQ_REL) > 1)
        return;
    race_acquire(&broadcast->refs);
    free((void *)broadcast->ring.words);
    free(broadcast);
}

int twill_broadcast_new(twill_broadcast **out, size_t item_size, size_t capacity)
{
    size_t words;
    if (!out || __builtin_mul_overflow(latest_ring_words_for(item_size), capacity, &words) ||
        words == 0 || words > SSIZE_MAX / sizeof(uint64_t))
        return -EINVAL;
    struct twill_broadcast *const broadcast = memory_lines(sizeof *broadcast);
    if (!broadcast)
        return -ENOMEM;
    if (!(broadcast->ring.words = memory_zeroed(words, sizeof(uint64_t)))) {
        free(broadcast);
        return -ENOMEM;
    }
    broadcast->ring.item_size = item_size;
    broadcast->ring.capacity = capacity;
    store_relaxed(&broadcast->refs, 1);
    hook_object_created(broadcast, discard);
    *out = broadcast;
    return 0;
}

static void wake_subscribers(struct twill_broadcast *broadcast)
{
    for (size_t i = 0; i < BROADCAST_QUEUES; i++) {
        struct broadcast_queue *const queue = &broadcast->queues[i];
        spin_lock(&queue->lock);
        const struct list won = wait_queue_win_all(&queue->waiters);
        spin_unlock(&queue->lock);
        wait_queue_resume(won);
    }
}

/* Adds an item, or with NULL closes. It uses up a reference of the caller's. */
static int announce(struct twill_broadcast *broadcast, const void *item)
{
    race_release(broadcast);
    spin_lock(&broadcast->writer_lock);
    const bool is_open = !load_relaxed(&broadcast->is_closed);
    if (is_open && item)
        latest_ring_write(&broadcast->ring, item);
    else if (is_open) /* pairs with is_closed */
        store_release(&broadcast->is_closed, true);
    spin_unlock(&broadcast->writer_lock);
    if (is_open)
        wake_subscribers(broadcast);
    release(broadcast);
    return is_open ? 0 : -EPIPE;
}

/* How a simulation gives up the owner's reference, in any order with the subscribers'. */
static void discard(void *broadcast)
{
    (void)announce(broadcast, NULL);
}

static int retain_and_announce(struct twill_broadcast *broadcast, const void *item)
{
    scheduling_point();
    /* Whoever sees the change may free the broadcast while we are still waking the rest. */
    fetch_add(&broadcast->refs, 1, RELAXED);
    return announce(broadcast, item);
}

int twill_broadcast_send(twill_broadcast *broadcast, const void *item)
{
    return broadcast && item ? retain_and_announce(broadcast, item) : -EINVAL;
}

int twill_broadcast_close(twill_broadcast *broadcast)
{
    return broadcast ? retain_and_announce(broadcast, NULL) : -EINVAL;
}

void twill_broadcast_free(twill_broadcast *broadcast)
{
    if (!broadcast)
        return;
    scheduling_point();
    hook_object_freed(broadcast);
    (void)announce(broadcast, NULL);
}

/* The number of the first among the latest `count` items, as far as they are kept. */
static uint64_t first_of_latest(const struct latest_ring *ring, size_t count)
{
    const uint64_t written = latest_ring_written(ring);
    return written - MIN(written, MIN(count, ring->capacity));
}

static void delete_subscriber(void *subscriber)
{
    release(((struct twill_subscriber *)subscriber)->broadcast);
    free(subscriber);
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
    *subscriber = (struct twill_subscriber){.broadcast = broadcast,
                                            .next = first_of_latest(&broadcast->ring, backlog)};
    hook_object_created(subscriber, delete_subscriber);
    *out = subscriber;
    return 0;
}

void twill_unsubscribe(twill_subscriber *subscriber)
{
    if (!subscriber)
        return;
    if (subscriber->waiter.fiber)
        fatal("twill_unsubscribe: a call is still waiting on the subscriber");
    hook_object_freed(subscriber);
    delete_subscriber(subscriber);
}

static bool is_closed(const struct twill_broadcast *broadcast)
{
    /* Pairs with announce: whoever sees the close sees every item. */
    return load_acquire(&broadcast->is_closed);
}

static bool has_item(const struct twill_subscriber *subscriber)
{
    return subscriber->next != latest_ring_written(&subscriber->broadcast->ring);
}

/* Takes the oldest item that is left, with the writers kept out. Returns how many were missed. */
static NOINLINE int catch_up(struct twill_subscriber *subscriber, void *item)
{
    struct twill_broadcast *const broadcast = subscriber->broadcast;
    spin_lock(&broadcast->writer_lock);
    const uint64_t number = MAX(subscriber->next, first_of_latest(&broadcast->ring, SIZE_MAX));
    (void)latest_ring_read(&broadcast->ring, number, item);
    spin_unlock(&broadcast->writer_lock);
    const uint64_t missed = number - subscriber->next;
    subscriber->next = number;
    return (int)MIN(missed, (uint64_t)INT_MAX);
}

/* twill_subscriber_recv with TWILL_NOWAIT. */
static ALWAYS_INLINE int take(struct twill_subscriber *subscriber, void *item)
{
    const struct twill_broadcast *const broadcast = subscriber->broadcast;
    const bool was_closed = is_closed(broadcast);
    int result = -EPIPE;
    if (has_item(subscriber)) {
        result = likely(latest_ring_read(&broadcast->ring, subscriber->next, item))
                     ? 0
                     : catch_up(subscriber, item);
        subscriber->next++;
    } else if (!was_closed) {
        return -ETIMEDOUT;
    }
    race_acquire(broadcast);
    return result;
}

/* After wait_prepare. It fences. False if the subscriber need not wait after all. */
static ALWAYS_INLINE bool join_queue(struct twill_subscriber *subscriber,
                                     const struct worker *worker, struct twill_fiber *self)
{
    if (unlikely(subscriber->waiter.fiber))
        fatal("two calls wait on one subscriber: each reader needs its own");
    struct twill_broadcast *const broadcast = subscriber->broadcast;
    struct broadcast_queue *const queue = subscriber->queue =
        &broadcast->queues[likely(worker) ? worker->index % BROADCAST_QUEUES : 0];
    spin_lock(&queue->lock);
    /* Pairs with the fences in verdict_signal, come_up and next_slot_steal. */
    fence_after_rmw();
    wait_queue_append(&queue->waiters, &subscriber->waiter, self);
    const bool must_wait = !has_item(subscriber) && !is_closed(broadcast);
    spin_unlock(&queue->lock);
    return must_wait;
}

static void leave_queue(struct twill_subscriber *subscriber)
{
    spin_lock(&subscriber->queue->lock);
    wait_queue_remove(&subscriber->queue->waiters, &subscriber->waiter);
    spin_unlock(&subscriber->queue->lock);
    subscriber->waiter.fiber = NULL;
}

/* Returns 0 to try again, or an error. */
static ALWAYS_INLINE int wait_once(struct twill_subscriber *subscriber, twill_time deadline)
{
    struct worker *const worker = this_worker();
    struct twill_fiber *const self = wait_self_on(worker);
    wait_prepare_on(worker, self, WAIT_UNTIL_SIGNALLED, WAIT_BROADCAST, subscriber);
    wait_share_fence(worker);
    const bool sleeps = likely(join_queue(subscriber, worker, self)) || !wait_withdraw(self);
    const int error = sleeps ? wait_block_fenced(worker, self, WAIT_UNTIL_SIGNALLED, deadline) : 0;
    if (likely(sleeps && !error))
        subscriber->waiter.fiber = NULL;
    else
        leave_queue(subscriber);
    return error;
}

int twill_subscriber_recv(twill_subscriber *subscriber, void *item, twill_time deadline)
{
    if (!subscriber || !item)
        return -EINVAL;
    int result = likely(wait_enter_fast()) ? 0 : wait_enter(deadline);
    while (!result && (result = take(subscriber, item)) == -ETIMEDOUT && deadline != TWILL_NOWAIT) {
        if (unlikely(result = wait_once(subscriber, deadline))) {
            wait_stop_if_crashed(result);
            break;
        }
    }
    return result;
}

void subscriber_abandon(struct twill_subscriber *subscriber)
{
    leave_queue(subscriber);
}

static bool attempt(twill_case *selected)
{
    const int result = take(selected->subscriber, selected->item);
    if (result != -ETIMEDOUT)
        selected->result = result;
    return result != -ETIMEDOUT;
}

static bool enqueue(twill_case *selected, union case_waiter *unused, struct twill_fiber *self)
{
    (void)unused;
    /* An earlier case of this select may have the same subscriber. */
    return selected->subscriber->waiter.fiber == self ||
           join_queue(selected->subscriber, this_worker(), self);
}

static enum case_state dequeue(twill_case *selected, union case_waiter *unused)
{
    (void)unused;
    leave_queue(selected->subscriber);
    return CASE_WAITING;
}

const struct case_kind broadcast_cases = {
    .attempt = attempt, .enqueue = enqueue, .dequeue = dequeue};
