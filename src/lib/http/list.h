/* Circular lists whose links are inside their members. */
#ifndef TWILL_HTTP_LIST_H
#define TWILL_HTTP_LIST_H

#include <stdbool.h>

/* A list's head, or a member's link. */
struct link {
    struct link *next;
    struct link *previous;
};

static inline void link_init(struct link *link)
{
    link->next = link->previous = link;
}

/* Of a head, that the list is empty; of a member, that it is in none. */
static inline bool link_is_alone(const struct link *link)
{
    return link->next == link;
}

static inline void link_append(struct link *head, struct link *link)
{
    *link = (struct link){head, head->previous};
    head->previous->next = link;
    head->previous = link;
}

static inline void link_remove(struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    link_init(link);
}

#endif
