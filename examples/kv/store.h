/* The keys and values, shared by every client. */
#ifndef KV_STORE_H
#define KV_STORE_H

#include "protocol.h"

struct kv_store;

/* A key and its value. It never changes, so it can be sent to a slow client with no lock held. */
struct kv_entry {
    struct kv_text key;
    struct kv_text value;
    _Atomic size_t references;
    char bytes[];
};

/* The store holds at most `capacity` bytes, counting a fixed cost for each entry. */
struct kv_store *kv_store_new(size_t capacity);
void kv_store_free(struct kv_store *store);

/* Returns NULL, or an entry to be released. */
struct kv_entry *kv_store_get(struct kv_store *store, struct kv_text key);
void kv_entry_release(struct kv_entry *entry);

/* Returns 0 or -ENOMEM. */
int kv_store_set(struct kv_store *store, struct kv_text key, struct kv_text value);

/* Tells whether the key was there. */
bool kv_store_delete(struct kv_store *store, struct kv_text key);

/* Returns 0, -ENOMEM, -EINVAL if the value is no integer, or -ERANGE if it is the greatest. */
int kv_store_increment(struct kv_store *store, struct kv_text key, int64_t *result);

#endif
