/* What fibers hold and wait for among the C library's objects, which have no room to say so. */
#ifndef TWILL_BRIDGE_TABLE_H
#define TWILL_BRIDGE_TABLE_H

#include "base/list.h"
#include "os/spinlock.h"

/* Entries with one key are all of one type, in each list. */
struct table_entry {
    struct list_node node;
    uintptr_t key;
};

/* Its lock is taken after any of twill's others. */
struct bucket {
    alignas(32) struct spinlock lock;
    ATOMIC(uint32_t) count; /* in both lists, for a look with no lock */
    struct list holders;
    struct list waiters; /* oldest first */
};

struct bucket *table_bucket(uintptr_t key);
void table_reset_after_fork(void);

/* These need the bucket's lock. */
void bucket_add(struct bucket *bucket, struct list *list, struct table_entry *entry);
void bucket_add_first(struct bucket *bucket, struct list *list, struct table_entry *entry);
void bucket_remove(struct bucket *bucket, struct list *list, struct table_entry *entry);

/* The first with that key that comes after `previous`, or NULL. `previous` may be NULL. */
struct table_entry *bucket_find(const struct list *list, uintptr_t key,
                                const struct table_entry *previous);

static inline bool bucket_seems_empty(const struct bucket *bucket)
{
    return likely(load_relaxed(&bucket->count) == 0);
}

#endif
