#include "io/reactor/epoll/poll_thread.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/thread.h"
#include "os/thread_attrs.h"

/* It stays about this long after the last wait, since that thread will probably wait again. */
#define LINGER_TIME (100 * TWILL_MS)

/* Threads share a stand-in only if it would have inherited the same from each of them. */
struct standing {
    struct priority priority;
    struct cpus cpus;
};

struct stand_in {
    struct event_set set;
    struct standing standing;
    /* Under the lock. */
    struct list_node node;
    size_t clients;
    bool was_engaged; /* since it last looked */
    bool is_dormant;  /* it sleeps with no timeout, so the last client has to rouse it */
};

static struct stand_ins {
    pthread_mutex_t lock;
    struct list running;
} stand_ins = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The descriptors go last, so a leak check that has seen them close finds nothing else. */
static void delete_stand_in(struct stand_in *stand_in)
{
    struct event_set set = stand_in->set;
    free(stand_in);
    event_set_close(&set);
}

/* When to look again, or 0 if it has shut down. */
static twill_time review(struct stand_in *stand_in)
{
    pthread_mutex_lock(&stand_ins.lock);
    twill_time next = 0;
    if (stand_in->was_engaged)
        next = clock_now() + LINGER_TIME;
    else if (stand_in->clients > 0)
        next = TWILL_FOREVER;
    stand_in->was_engaged = false;
    stand_in->is_dormant = next == TWILL_FOREVER;
    if (next == 0) {
        list_remove(&stand_ins.running, &stand_in->node);
        delete_stand_in(stand_in);
    }
    pthread_mutex_unlock(&stand_ins.lock);
    return next;
}

static void *stand_in_main(void *arg)
{
    struct stand_in *const stand_in = arg;
    pthread_detach(pthread_self());
    thread_set_name("twill-poll", 0);
    for (twill_time next; (next = review(stand_in));) {
        do
            (void)event_set_poll(&stand_in->set, next, EVENTS_AT_ONCE);
        while (next != TWILL_FOREVER && clock_now() < next);
    }
    return NULL;
}

static int find_or_start(struct stand_in **out, const struct standing *standing)
{
    LIST_FOR_EACH (node, &stand_ins.running) {
        *out = container_of(node, struct stand_in, node);
        if (memcmp(&(*out)->standing, standing, sizeof *standing) == 0)
            return 0;
    }
    struct stand_in *const stand_in = *out = memory_lines(sizeof *stand_in);
    if (!stand_in)
        return -ENOMEM;
    stand_in->standing = *standing;
    pthread_t thread;
    int error = event_set_open(&stand_in->set);
    if (!error)
        error = thread_start(&thread, stand_in_main, stand_in);
    if (error)
        delete_stand_in(stand_in);
    else
        list_append(&stand_ins.running, &stand_in->node);
    return error;
}

int stand_in_engage(struct event_set **out)
{
    struct standing standing = {.priority = priority_of_thread()};
    cpus_of_thread(&standing.cpus);
    pthread_mutex_lock(&stand_ins.lock);
    struct stand_in *stand_in;
    const int error = find_or_start(&stand_in, &standing);
    if (!error) {
        stand_in->clients++;
        stand_in->was_engaged = true;
        *out = &stand_in->set;
    }
    pthread_mutex_unlock(&stand_ins.lock);
    return error;
}

void stand_in_release(struct event_set *set)
{
    struct stand_in *const stand_in = container_of(set, struct stand_in, set);
    pthread_mutex_lock(&stand_ins.lock);
    if (--stand_in->clients == 0 && stand_in->is_dormant) {
        stand_in->is_dormant = false;
        event_set_interrupt(set);
    }
    pthread_mutex_unlock(&stand_ins.lock);
}

void stand_in_reset_after_fork(void)
{
    /* If the lock was held, the descriptors may be half made or half closed. */
    if (pthread_mutex_trylock(&stand_ins.lock) == 0) {
        for (struct list_node *node; (node = list_shift(&stand_ins.running));)
            delete_stand_in(container_of(node, struct stand_in, node));
        pthread_mutex_unlock(&stand_ins.lock);
    }
    stand_ins = (struct stand_ins){.lock = PTHREAD_MUTEX_INITIALIZER};
}
