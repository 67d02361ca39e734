#include "lib/http/server/lookout.h"

#include "lib/http/server/service.h"

#define PATROL_INTERVAL (10 * TWILL_MS)

void duty_begin(struct duty *duty, struct connection *connection, twill_fn watch)
{
    struct shard *const shard = connection->shard;
    *duty = (struct duty){.watch = watch};
    twill_mutex_lock(&shard->lock);
    const bool was_interrupted = connection_set_on_stop_locked(connection, STOP_WAITS);
    link_append(&shard->duties, &duty->link);
    shard->was_used = true;
    const bool wakes_lookout = !shard->is_patrolled && shard->service->patrolled_shards++ == 0;
    shard->is_patrolled = true;
    twill_mutex_unlock(&shard->lock);
    if (wakes_lookout)
        twill_sem_release(&shard->service->patrol_wanted, 1);
    if (was_interrupted)
        connection_drop_interrupt();
}

void duty_end(struct duty *duty, struct connection *connection)
{
    twill_mutex_lock(&connection->shard->lock);
    link_remove(&duty->link);
    connection->on_stop = STOP_INTERRUPTS;
    twill_mutex_unlock(&connection->shard->lock);
    if (duty->watcher) {
        twill_cancel(duty->watcher);
        twill_join(duty->watcher, NULL, TWILL_FOREVER);
    }
}

/* Returns whether the shard has just ceased to need patrols. */
static bool patrol(struct shard *shard)
{
    twill_mutex_lock(&shard->lock);
    for (struct link *at = shard->duties.next, *next; at != &shard->duties; at = next) {
        struct duty *const duty = container_of(at, struct duty, link);
        next = at->next;
        if (duty->was_seen && twill_spawn(&duty->watcher, duty->watch, duty) == 0) {
            atomic_store_explicit(&duty->is_watched, true, memory_order_relaxed);
            link_remove(at);
        }
        duty->was_seen = true;
    }
    const bool is_released =
        shard->is_patrolled && !shard->was_used && link_is_alone(&shard->duties);
    shard->is_patrolled &= !is_released;
    shard->was_used = false;
    twill_mutex_unlock(&shard->lock);
    return is_released;
}

int lookout_run(void *arg)
{
    struct service *const service = arg;
    while (twill_sem_acquire(&service->patrol_wanted, 1, TWILL_FOREVER) == 0) {
        size_t released;
        do {
            if (twill_sleep(PATROL_INTERVAL) != 0)
                return 0;
            released = 0;
            for (size_t i = 0; i < SHARD_COUNT; i++)
                released += patrol(&service->shards[i]);
            /* Pairs with duty_begin: whoever raises the count from 0 wakes us again. */
        } while (atomic_fetch_sub(&service->patrolled_shards, released) != released);
    }
    return 0;
}
