/* An intrusive, circular, doubly linked list. Its head is one pointer, and zero is empty. */
#ifndef TWILL_BASE_LIST_H
#define TWILL_BASE_LIST_H

#include "base/compiler.h"

struct list_node {
    struct list_node *next;
    struct list_node *prev;
};

struct list {
    struct list_node *first;
};

/* The body must leave `node` in the list. */
#define LIST_FOR_EACH(node, list) \
    for (struct list_node * (node) = (list)->first; (node); (node) = list_after(list, node))

static inline bool list_is_empty(const struct list *list)
{
    return list->first == NULL;
}

static inline struct list_node *list_after(const struct list *list, const struct list_node *node)
{
    struct list_node *const next = node->next;
    return next == list->first ? NULL : next;
}

static inline void list_append(struct list *list, struct list_node *node)
{
    struct list_node *const first = list->first;
    if (!first) {
        node->next = node;
        node->prev = node;
        list->first = node;
        return;
    }
    struct list_node *const last = first->prev;
    node->next = first;
    node->prev = last;
    last->next = node;
    first->prev = node;
}

static inline void list_prepend(struct list *list, struct list_node *node)
{
    list_append(list, node);
    list->first = node;
}

static inline void list_remove(struct list *list, struct list_node *node)
{
    struct list_node *const next = node->next;
    if (next == node) {
        list->first = NULL;
        return;
    }
    struct list_node *const prev = node->prev;
    prev->next = next;
    next->prev = prev;
    if (list->first == node)
        list->first = next;
}

/* Removes and returns the first node, or NULL. */
static inline struct list_node *list_shift(struct list *list)
{
    struct list_node *const first = list->first;
    if (first)
        list_remove(list, first);
    return first;
}

/* Removes and returns the last node, or NULL. */
static inline struct list_node *list_pop(struct list *list)
{
    struct list_node *const first = list->first;
    if (!first)
        return NULL;
    struct list_node *const last = first->prev;
    list_remove(list, last);
    return last;
}

#endif
