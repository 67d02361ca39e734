#include "core/wait/queue.h"

enum { SHARED_LOCK_BITS = 9 };

static struct {
    OWN_LINE struct spinlock lock;
} shared_locks[1 << SHARED_LOCK_BITS];

struct spinlock *wait_queue_lock_for(const void *object)
{
    /* Fibonacci hashing. */
    const uint64_t hash = (uintptr_t)object * UINT64_C(0x9e3779b97f4a7c15);
    return &shared_locks[hash >> (64 - SHARED_LOCK_BITS)].lock;
}

void wait_queue_reset_after_fork(void)
{
    for (size_t i = 0; i < ARRAY_LENGTH(shared_locks); i++) {
        if (load_relaxed(&shared_locks[i].lock.held))
            store_relaxed(&shared_locks[i].lock.held, 0);
    }
}

struct list wait_queue_win_all(struct list *queue)
{
    struct list won = *queue;
    if (list_is_empty(&won))
        return won;
    queue->first = NULL;
    /* Nearly all are won, and those keep their links. */
    for (struct list_node *node = won.first, *next; node; node = next) {
        struct waiter *const waiter = waiter_of_node(node);
        next = list_after(&won, node);
        waiter->queued = false;
        if (unlikely(!wait_claim(waiter->fiber)))
            list_remove(&won, node);
    }
    return won;
}

static ALWAYS_INLINE int block_queued(struct list *queue, struct spinlock *lock,
                                      struct waiter *waiter, enum wait_mode mode,
                                      twill_time deadline)
{
    DEBUG_ASSERT(waiter->queued);
    spin_unlock(lock);
    const int error = wait_block_inline(waiter->fiber, mode, deadline);
    if (error) {
        spin_lock(lock);
        wait_queue_remove(queue, waiter);
        spin_unlock(lock);
    }
    return error;
}

int wait_queue_block(struct list *queue, struct spinlock *lock, struct waiter *waiter,
                     enum wait_mode mode, twill_time deadline)
{
    return block_queued(queue, lock, waiter, mode, deadline);
}

int wait_queue_wait(struct list *queue, struct spinlock *lock, enum wait_mode mode,
                    enum wait_kind kind, const void *object, twill_time deadline)
{
    if (deadline == TWILL_NOWAIT) {
        spin_unlock(lock);
        return -ETIMEDOUT;
    }
    struct twill_fiber *const self = wait_self();
    struct waiter waiter;
    wait_prepare(self, mode, kind, object);
    wait_queue_append(queue, &waiter, self);
    const int error = block_queued(queue, lock, &waiter, mode, deadline);
    wait_stop_if_crashed(error);
    return error;
}
