#include "inspect/registry.h"

/* The gdb extension starts from here. */
static struct registry_entry *volatile registered_runtimes __attribute__((used));
static unsigned runtimes_made;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* The child of a fork has none of its parent's runtimes. */
static void reset_after_fork(void)
{
    pthread_mutex_init(&lock, NULL);
    registered_runtimes = NULL;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    (void)pthread_atfork(NULL, NULL, reset_after_fork);
}

/* The pointer to `entry`, or the one that ends the list. */
static struct registry_entry *volatile *link_to(const struct registry_entry *entry)
{
    struct registry_entry *volatile *link = &registered_runtimes;
    while (*link && *link != entry)
        link = &(*link)->next;
    return link;
}

void registry_add(struct registry_entry *entry, struct scheduler *scheduler)
{
    entry->scheduler = scheduler;
    pthread_mutex_lock(&lock);
    entry->number = ++runtimes_made;
    *link_to(NULL) = entry;
    pthread_mutex_unlock(&lock);
}

void registry_remove(struct registry_entry *entry)
{
    pthread_mutex_lock(&lock);
    struct registry_entry *volatile *const link = link_to(entry);
    if (*link)
        *link = entry->next;
    pthread_mutex_unlock(&lock);
}

void registry_for_each(void (*visit)(const struct registry_entry *, void *), void *arg)
{
    pthread_mutex_lock(&lock);
    for (const struct registry_entry *entry = registered_runtimes; entry; entry = entry->next)
        visit(entry, arg);
    pthread_mutex_unlock(&lock);
}
