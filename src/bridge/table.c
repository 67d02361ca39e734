#include "bridge/table.h"

#include <string.h>

enum { BUCKET_BITS = 12 };

static struct bucket buckets[1 << BUCKET_BITS];
static ATOMIC(bool) has_been_used;

struct bucket *table_bucket(uintptr_t key)
{
    /* Fibonacci hashing. */
    return &buckets[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

void table_reset_after_fork(void)
{
    if (exchange(&has_been_used, false, RELAXED))
        memset(buckets, 0, sizeof buckets);
}

void bucket_add(struct bucket *bucket, struct list *list, struct table_entry *entry)
{
    ASSERT_LOCKED(&bucket->lock);
    if (!load_relaxed(&has_been_used))
        store_relaxed(&has_been_used, true);
    list_append(list, &entry->node);
    owner_add(&bucket->count, 1);
}

void bucket_add_first(struct bucket *bucket, struct list *list, struct table_entry *entry)
{
    bucket_add(bucket, list, entry);
    /* The list is a circle. */
    list->first = &entry->node;
}

void bucket_remove(struct bucket *bucket, struct list *list, struct table_entry *entry)
{
    ASSERT_LOCKED(&bucket->lock);
    list_remove(list, &entry->node);
    owner_add(&bucket->count, UINT32_MAX);
}

struct table_entry *bucket_find(const struct list *list, uintptr_t key,
                                const struct table_entry *previous)
{
    struct list_node *node = previous ? list_after(list, &previous->node) : list->first;
    for (; node; node = list_after(list, node)) {
        struct table_entry *const entry = container_of(node, struct table_entry, node);
        if (entry->key == key)
            return entry;
    }
    return NULL;
}
