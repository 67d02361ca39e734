#include "lib/http/client/pool.h"

#include <string.h>

#include "lib/http/memory.h"

/* It lasts while it has a connection, a dial or a claim. */
struct origin {
    struct link in_bucket;
    struct link offered; /* HTTP/2 connections and idle HTTP/1 ones, the last used last */
    struct link queue;   /* claims that wait */
    size_t count;        /* connections and dials */
    bool is_probing;
    bool declines_h2;
    size_t name_size;
    char name[];
};

void pool_init(struct pool *pool, const twill_http_client_options *options)
{
    *pool = (struct pool){.options = options};
    link_init(&pool->idle);
    link_init(&pool->doomed);
    for (size_t i = 0; i < POOL_BUCKETS; i++)
        link_init(&pool->origins[i]);
}

static struct origin *find_origin(struct pool *pool, const struct url *url)
{
    size_t hash = 0;
    for (size_t i = 0; i < url->origin_size; i++)
        hash = hash * 31 + (unsigned char)url->text[i];
    struct link *const bucket = &pool->origins[hash % POOL_BUCKETS];
    for (struct link *link = bucket->next; link != bucket; link = link->next) {
        struct origin *const origin = container_of(link, struct origin, in_bucket);
        if (origin->name_size == url->origin_size &&
            memcmp(origin->name, url->text, url->origin_size) == 0)
            return origin;
    }
    struct origin *const origin = http_calloc(1, sizeof *origin + url->origin_size);
    if (origin) {
        link_append(bucket, &origin->in_bucket);
        link_init(&origin->offered);
        link_init(&origin->queue);
        origin->name_size = url->origin_size;
        memcpy(origin->name, url->text, url->origin_size);
    }
    return origin;
}

static void end_idleness(struct pool *pool, struct client_connection *connection)
{
    pool->idle_count -= !link_is_alone(&connection->in_idle);
    link_remove(&connection->in_idle);
}

/* For a connection with no users. Its origin has to be settled afterwards. */
static void doom(struct pool *pool, struct client_connection *connection)
{
    end_idleness(pool, connection);
    link_remove(&connection->in_origin);
    link_append(&pool->doomed, &connection->in_origin);
    connection->origin->count--;
}

/* Closing may wait, as TLS does. */
static void unlock_and_close(struct pool *pool)
{
    while (!link_is_alone(&pool->doomed)) {
        struct client_connection *const connection =
            container_of(pool->doomed.next, struct client_connection, in_origin);
        link_remove(&connection->in_origin);
        twill_mutex_unlock(&pool->lock);
        connection->transport->close(connection);
        twill_mutex_lock(&pool->lock);
    }
    twill_mutex_unlock(&pool->lock);
}

static bool suits(const struct client_connection *connection, const struct claim *claim)
{
    if (connection->runtime)
        return connection->runtime == claim->runtime && connection->uses <= claim->latest_place &&
               connection->users < connection->transport->capacity(connection);
    return !claim->wants_fresh && (!claim->runtime || claim->origin->declines_h2);
}

static void grant_connection(struct pool *pool, struct claim *claim,
                             struct client_connection *connection)
{
    claim->connection = connection;
    claim->place = connection->uses++;
    claim->idle_since = connection->users++ == 0 ? connection->idle_since : TWILL_FOREVER;
    end_idleness(pool, connection);
    if (!connection->runtime)
        link_remove(&connection->in_origin);
}

static bool try_to_grant(struct pool *pool, struct claim *claim)
{
    struct origin *const origin = claim->origin;
    struct client_connection *spare = NULL;
    for (struct link *link = origin->offered.previous; link != &origin->offered;
         link = link->previous) {
        struct client_connection *const connection =
            container_of(link, struct client_connection, in_origin);
        if (suits(connection, claim)) {
            grant_connection(pool, claim, connection);
            return true;
        }
        if (connection->users == 0)
            spare = connection;
    }
    const bool is_probe = claim->runtime && !origin->declines_h2;
    const bool is_full = origin->count >= pool->options->max_per_origin;
    if ((is_probe && origin->is_probing) || (is_full && !spare))
        return false;
    if (is_full)
        doom(pool, spare);
    origin->count++;
    origin->is_probing |= is_probe;
    claim->is_probe = is_probe;
    return true;
}

/* After a change: grants what can be granted, in order, and frees an origin that is not in use. */
static void settle(struct pool *pool, struct origin *origin)
{
    while (!link_is_alone(&origin->queue)) {
        struct claim *const claim = container_of(origin->queue.next, struct claim, in_queue);
        if (!try_to_grant(pool, claim))
            return;
        link_remove(&claim->in_queue);
        twill_cond_signal(&claim->granted);
    }
    if (origin->count == 0) {
        link_remove(&origin->in_bucket);
        http_free(origin);
    }
}

static void trim(struct pool *pool, size_t max_idle, twill_time now)
{
    while (pool->idle_count > 0) {
        struct client_connection *const oldest =
            container_of(pool->idle.next, struct client_connection, in_idle);
        if (pool->idle_count <= max_idle && now - oldest->idle_since < pool->options->idle_timeout)
            return;
        doom(pool, oldest);
        settle(pool, oldest->origin);
    }
}

void pool_destroy(struct pool *pool)
{
    twill_mutex_lock(&pool->lock);
    trim(pool, 0, 0);
    unlock_and_close(pool);
}

static int wait_in_turn(struct pool *pool, struct claim *claim, twill_time deadline)
{
    link_append(&claim->origin->queue, &claim->in_queue);
    int result = 0;
    while (result == 0 && !link_is_alone(&claim->in_queue))
        result = twill_cond_wait(&claim->granted, &pool->lock, deadline);
    if (link_is_alone(&claim->in_queue)) {
        if (result == -EINTR)
            twill_interrupt_self();
        return 0;
    }
    link_remove(&claim->in_queue);
    settle(pool, claim->origin);
    return result;
}

int pool_claim(struct pool *pool, const struct url *url, struct claim *claim, twill_time now,
               twill_time deadline)
{
    twill_mutex_lock(&pool->lock);
    trim(pool, pool->options->max_idle, now);
    claim->origin = find_origin(pool, url);
    int result = claim->origin ? 0 : -ENOMEM;
    if (result == 0 && !(link_is_alone(&claim->origin->queue) && try_to_grant(pool, claim)))
        result = wait_in_turn(pool, claim, deadline);
    unlock_and_close(pool);
    return result;
}

void pool_dialled(struct pool *pool, const struct claim *claim, bool is_shared)
{
    struct origin *const origin = claim->origin;
    struct client_connection *const connection = claim->connection;
    twill_mutex_lock(&pool->lock);
    if (claim->is_probe)
        origin->is_probing = false;
    if (connection) {
        connection->origin = origin;
        connection->runtime = is_shared ? claim->runtime : NULL;
        connection->users = connection->uses = 1;
        link_init(&connection->in_idle);
        link_init(&connection->in_origin);
        /* Otherwise it is offered when it is released. */
        if (is_shared && claim->latest_place > 0)
            link_append(&origin->offered, &connection->in_origin);
        if (claim->runtime)
            origin->declines_h2 = !is_shared;
    } else {
        origin->count--;
    }
    settle(pool, origin);
    unlock_and_close(pool);
}

void pool_release(struct pool *pool, struct client_connection *connection)
{
    const twill_time now = twill_now();
    struct origin *const origin = connection->origin;
    twill_mutex_lock(&pool->lock);
    const bool is_unused = --connection->users == 0;
    if (is_unused && connection->transport->capacity(connection) == 0) {
        doom(pool, connection);
    } else if (is_unused) {
        connection->idle_since = now;
        link_remove(&connection->in_origin);
        link_append(&origin->offered, &connection->in_origin);
        link_append(&pool->idle, &connection->in_idle);
        pool->idle_count++;
    }
    settle(pool, origin);
    trim(pool, pool->options->max_idle, now);
    unlock_and_close(pool);
}
