#include "bridge/wakes.h"

#include "bridge/table.h"
#include "core/wait/pause_hook.h"

struct sleeper {
    struct table_entry entry;
    struct twill_fiber *fiber;
    const void *object;
    struct pause_hook hook;
    bool is_queued;
};

/* A once is a tie too, under its own address. */
static uintptr_t key_of(const void *object)
{
    return (uintptr_t)object + 1;
}

static void dequeue(struct bucket *bucket, struct sleeper *sleeper)
{
    if (sleeper->is_queued)
        bucket_remove(bucket, &bucket->waiters, &sleeper->entry);
    sleeper->is_queued = false;
}

static void leave(struct sleeper *sleeper)
{
    struct bucket *const bucket = table_bucket(sleeper->entry.key);
    spin_lock(&bucket->lock);
    dequeue(bucket, sleeper);
    spin_unlock(&bucket->lock);
}

/* A wake that the fiber has yet to act on goes to the next waiter as well. */
static void on_pause(struct pause_hook *hook, int outcome)
{
    struct sleeper *const sleeper = container_of(hook, struct sleeper, hook);
    leave(sleeper);
    if (outcome == 0)
        wakes_give(sleeper->object, false);
}

int wakes_await(enum bridge_queue queue, const void *object, bool (*must_wait)(void *arg),
                void *arg, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    struct sleeper sleeper = {
        .entry.key = key_of(object), .fiber = self, .object = object, .is_queued = true};
    struct bucket *const bucket = table_bucket(sleeper.entry.key);
    pause_hook_push(this_worker(), self, &sleeper.hook, on_pause);
    wait_prepare(self, WAIT_GUARDED, queue == QUEUE_OF_ONCE ? WAIT_ONCE : WAIT_COND, object);
    spin_lock(&bucket->lock);
    bucket_add(bucket, &bucket->waiters, &sleeper.entry);
    spin_unlock(&bucket->lock);
    /* Pairs with the waker's fence: it sees the count, or must_wait sees its change. */
    fence_seq_cst();
    int error = 0;
    if (must_wait(arg) || !wait_withdraw(self))
        error = wait_block(self, WAIT_GUARDED, deadline);
    (void)pause_hook_pop(self, &sleeper.hook);
    leave(&sleeper);
    /* One that was set aside may have missed a wake. */
    return error == WAIT_SET_ASIDE ? 0 : error;
}

void wakes_give(const void *object, bool wakes_all)
{
    struct bucket *const bucket = table_bucket(key_of(object));
    if (bucket_seems_empty(bucket))
        return;
    struct list won = {NULL};
    spin_lock(&bucket->lock);
    for (struct table_entry *entry;
         (wakes_all || list_is_empty(&won)) &&
         (entry = bucket_find(&bucket->waiters, key_of(object), NULL));) {
        struct sleeper *const sleeper = container_of(entry, struct sleeper, entry);
        dequeue(bucket, sleeper);
        if (wait_claim(sleeper->fiber))
            list_append(&won, &entry->node);
    }
    spin_unlock(&bucket->lock);
    for (struct list_node *node; (node = list_shift(&won));)
        wait_resume(container_of(node, struct sleeper, entry.node)->fiber);
}
