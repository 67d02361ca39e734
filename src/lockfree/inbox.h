/*
 * An intrusive list that any thread may add to, and that is only ever taken whole. It carries wakes
 * from outside a runtime, and descriptors freed on another worker.
 *
 * A node is linked before it is published, so a taker never meets a link that is still being
 * written; and as nobody takes single nodes, there is no ABA.
 */
#ifndef TWILL_LOCKFREE_INBOX_H
#define TWILL_LOCKFREE_INBOX_H

#include "base/atomic.h"

#define INBOX_SEALED ((uintptr_t)1)

struct inbox_node {
    struct inbox_node *next;
};

/* Zero is empty. */
struct inbox {
    ATOMIC(uintptr_t) newest;
};

static inline bool inbox_is_empty(const struct inbox *inbox)
{
    return load_relaxed(&inbox->newest) <= INBOX_SEALED;
}

/* False if the inbox is sealed. Success ends in a read-modify-write. */
static inline bool inbox_push(struct inbox *inbox, struct inbox_node *node)
{
    uintptr_t newest = load_relaxed(&inbox->newest);
    do {
        if (unlikely(newest == INBOX_SEALED))
            return false;
        node->next = (struct inbox_node *)newest;
        /* Pairs with inbox_take and inbox_seal. */
    } while (!cas(&inbox->newest, &newest, (uintptr_t)node, RELEASE));
    return true;
}

/* Takes every node, newest first. Must not race with inbox_seal. */
static inline struct inbox_node *inbox_take(struct inbox *inbox)
{
    if (inbox_is_empty(inbox))
        return NULL;
    /* Pairs with inbox_push. */
    return (struct inbox_node *)exchange(&inbox->newest, (uintptr_t)0, ACQUIRE);
}

/* As inbox_take, and refuses every later push. Called once. */
static inline struct inbox_node *inbox_seal(struct inbox *inbox)
{
    /* Pairs with inbox_push. */
    return (struct inbox_node *)exchange(&inbox->newest, INBOX_SEALED, ACQUIRE);
}

/* Takes every node, oldest first. */
static inline struct inbox_node *inbox_take_in_order(struct inbox *inbox)
{
    struct inbox_node *oldest = NULL;
    for (struct inbox_node *node = inbox_take(inbox); node;) {
        struct inbox_node *const older = node->next;
        node->next = oldest;
        oldest = node;
        node = older;
    }
    return oldest;
}

#endif
