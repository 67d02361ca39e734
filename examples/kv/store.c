/* Keys are spread over locked shards. Each is a balanced tree, so no choice of keys makes it slow.
 */
#include "store.h"

#include <inttypes.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <twill.h>

#define SHARDS 1024
#define ENTRY_OVERHEAD 96

struct shard {
    twill_mutex lock;
    void *tree;
};

struct kv_store {
    size_t capacity;
    _Atomic size_t used;
    struct shard shards[SHARDS];
};

static int compare_keys(const void *left, const void *right)
{
    const struct kv_text *const a = left;
    const struct kv_text *const b = right;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->size);
}

static struct shard *lock_shard(struct kv_store *store, struct kv_text key)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (size_t i = 0; i < key.size; i++)
        hash = (hash ^ (unsigned char)key.bytes[i]) * 16777619U;
    struct shard *const shard = &store->shards[hash % SHARDS];
    twill_mutex_lock(&shard->lock);
    return shard;
}

/* An entry begins with its key, so a bare key can be compared with it. */
static struct kv_entry **find(struct shard *shard, struct kv_text key)
{
    return tfind(&key, &shard->tree, compare_keys);
}

static size_t cost_of(const struct kv_entry *entry)
{
    return ENTRY_OVERHEAD + entry->key.size + entry->value.size;
}

static struct kv_entry *entry_new(struct kv_text key, struct kv_text value)
{
    struct kv_entry *const entry = malloc(sizeof *entry + key.size + value.size);
    if (!entry)
        return NULL;
    entry->key = (struct kv_text){memcpy(entry->bytes, key.bytes, key.size), key.size};
    entry->value =
        (struct kv_text){memcpy(entry->bytes + key.size, value.bytes, value.size), value.size};
    atomic_init(&entry->references, 1);
    return entry;
}

void kv_entry_release(struct kv_entry *entry)
{
    if (entry && atomic_fetch_sub(&entry->references, 1) == 1)
        free(entry);
}

static bool charge(struct kv_store *store, size_t added, size_t removed)
{
    if (added == removed)
        return true;
    size_t used = atomic_load(&store->used);
    do {
        if (used - removed + added > store->capacity)
            return false;
    } while (!atomic_compare_exchange_weak(&store->used, &used, used - removed + added));
    return true;
}

static int put(struct kv_store *store, struct shard *shard, struct kv_text key,
               struct kv_text value)
{
    struct kv_entry *const entry = entry_new(key, value);
    struct kv_entry **const slot = entry ? tsearch(entry, &shard->tree, compare_keys) : NULL;
    struct kv_entry *const old = slot && *slot != entry ? *slot : NULL;
    if (slot && charge(store, cost_of(entry), old ? cost_of(old) : 0)) {
        *slot = entry;
        kv_entry_release(old);
        return 0;
    }
    if (slot && !old)
        tdelete(entry, &shard->tree, compare_keys);
    free(entry);
    return -ENOMEM;
}

struct kv_store *kv_store_new(size_t capacity)
{
    struct kv_store *const store = calloc(1, sizeof *store);
    if (store)
        store->capacity = capacity;
    return store;
}

void kv_store_free(struct kv_store *store)
{
    for (size_t i = 0; store && i < SHARDS; i++)
        tdestroy(store->shards[i].tree, free);
    free(store);
}

struct kv_entry *kv_store_get(struct kv_store *store, struct kv_text key)
{
    struct shard *const shard = lock_shard(store, key);
    struct kv_entry **const slot = find(shard, key);
    struct kv_entry *const entry = slot ? *slot : NULL;
    if (entry)
        atomic_fetch_add(&entry->references, 1);
    twill_mutex_unlock(&shard->lock);
    return entry;
}

int kv_store_set(struct kv_store *store, struct kv_text key, struct kv_text value)
{
    struct shard *const shard = lock_shard(store, key);
    const int result = put(store, shard, key, value);
    twill_mutex_unlock(&shard->lock);
    return result;
}

bool kv_store_delete(struct kv_store *store, struct kv_text key)
{
    struct shard *const shard = lock_shard(store, key);
    struct kv_entry **const slot = find(shard, key);
    const bool found = slot != NULL;
    if (found) {
        struct kv_entry *const entry = *slot;
        tdelete(entry, &shard->tree, compare_keys);
        atomic_fetch_sub(&store->used, cost_of(entry));
        kv_entry_release(entry);
    }
    twill_mutex_unlock(&shard->lock);
    return found;
}

static int increment(struct kv_store *store, struct shard *shard, struct kv_text key,
                     int64_t *result)
{
    struct kv_entry **const slot = find(shard, key);
    int64_t value = 0;
    if (slot && !kv_parse_integer((*slot)->value, &value))
        return -EINVAL;
    if (value == INT64_MAX)
        return -ERANGE;
    *result = value + 1;
    char digits[24];
    const int length = snprintf(digits, sizeof digits, "%" PRId64, *result);
    return put(store, shard, key, (struct kv_text){digits, (size_t)length});
}

int kv_store_increment(struct kv_store *store, struct kv_text key, int64_t *result)
{
    struct shard *const shard = lock_shard(store, key);
    const int error = increment(store, shard, key, result);
    twill_mutex_unlock(&shard->lock);
    return error;
}
