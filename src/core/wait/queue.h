/*
 * Waiters in order of arrival, in a list that a spinlock guards.
 *
 * Objects too small for a lock of their own use one of a global set, chosen by address. That keeps
 * the lock off the object's cache line, and lets the object be freed before the lock is released.
 */
#ifndef TWILL_CORE_WAIT_QUEUE_H
#define TWILL_CORE_WAIT_QUEUE_H

#include "core/wait/wait.h"

/* Lives in its waiter's frame. */
struct waiter {
    struct list_node node;
    struct twill_fiber *fiber;
    bool queued;
};

struct spinlock *wait_queue_lock_for(const void *object);
void wait_queue_reset_after_fork(void);

/* Whatever takes a queue needs its lock. Call wait_prepare before releasing it after this. */
static inline void wait_queue_append(struct list *queue, struct waiter *waiter,
                                     struct twill_fiber *self)
{
    waiter->fiber = self;
    waiter->queued = true;
    list_append(queue, &waiter->node);
}

/* Touches the queue only if the waiter is still in it. */
static inline void wait_queue_remove(struct list *queue, struct waiter *waiter)
{
    if (waiter->queued)
        list_remove(queue, &waiter->node);
    waiter->queued = false;
}

static inline struct waiter *waiter_of_node(struct list_node *node)
{
    return node ? container_of(node, struct waiter, node) : NULL;
}

/* Takes out and wins the first waiter that can still be won, or gives NULL. */
static inline struct waiter *wait_queue_win_first(struct list *queue)
{
    for (struct waiter *waiter; (waiter = waiter_of_node(queue->first));) {
        wait_queue_remove(queue, waiter);
        if (wait_claim(waiter->fiber))
            return waiter;
    }
    return NULL;
}

/* Empties the queue, and returns the waiters won, for wait_queue_resume. */
struct list wait_queue_win_all(struct list *queue);

static inline void wait_queue_resume(struct list won)
{
    if (list_is_empty(&won))
        return;
    won.first->prev->next = NULL;
    for (struct list_node *node = won.first, *next; node; node = next) {
        next = node->next; /* before the waiter's frame can go */
        wait_resume(waiter_of_node(node)->fiber);
    }
}

/* Called with the lock, which it releases. Blocks as wait_block does, and ends out of the queue. */
int wait_queue_block(struct list *queue, struct spinlock *lock, struct waiter *waiter,
                     enum wait_mode mode, twill_time deadline);

/* The whole of a plain wait, from wait_prepare on. Called with the lock, which it releases. */
int wait_queue_wait(struct list *queue, struct spinlock *lock, enum wait_mode mode,
                    enum wait_kind kind, const void *object, twill_time deadline);

#endif
