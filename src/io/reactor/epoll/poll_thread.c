#include "io/reactor/epoll/poll_thread.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/thread.h"
#include "os/thread_attrs.h"

/* Threads share a poll thread only if it would have inherited the same from each of them. */
struct inherited {
    struct priority priority;
    struct cpus cpus;
};

struct poll_thread {
    struct event_set set;
    struct inherited inherited;
    /* Under the lock. */
    struct list_node node;
    size_t clients;
    bool was_acquired;   /* since the last next_check */
    bool has_no_timeout; /* so the last client has to wake it */
};

static struct poll_threads {
    pthread_mutex_t lock;
    struct list running;
} poll_threads = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* The descriptors go last, so a leak check that has seen them close finds nothing else. */
static void delete_poll_thread(struct poll_thread *poll_thread)
{
    struct event_set set = poll_thread->set;
    free(poll_thread);
    event_set_close(&set);
}

/* When to check for clients again. Returns 0 if there are none, having freed the poll thread. */
static twill_time next_check(struct poll_thread *poll_thread)
{
    pthread_mutex_lock(&poll_threads.lock);
    twill_time next = 0;
    if (poll_thread->was_acquired)
        next = clock_now() + POLL_THREAD_IDLE_TIME;
    else if (poll_thread->clients > 0)
        next = TWILL_FOREVER;
    poll_thread->was_acquired = false;
    poll_thread->has_no_timeout = next == TWILL_FOREVER;
    if (next == 0) {
        list_remove(&poll_threads.running, &poll_thread->node);
        delete_poll_thread(poll_thread);
    }
    pthread_mutex_unlock(&poll_threads.lock);
    return next;
}

static void *poll_thread_main(void *arg)
{
    struct poll_thread *const poll_thread = arg;
    pthread_detach(pthread_self());
    thread_set_name("twill-poll", 0);
    for (twill_time next; (next = next_check(poll_thread));) {
        do
            (void)event_set_poll(&poll_thread->set, next, EVENTS_AT_ONCE);
        while (next != TWILL_FOREVER && clock_now() < next);
    }
    return NULL;
}

static int find_or_start(struct poll_thread **out, const struct inherited *inherited)
{
    LIST_FOR_EACH (node, &poll_threads.running) {
        *out = container_of(node, struct poll_thread, node);
        if (memcmp(&(*out)->inherited, inherited, sizeof *inherited) == 0)
            return 0;
    }
    struct poll_thread *const poll_thread = *out = memory_lines(sizeof *poll_thread);
    if (!poll_thread)
        return -ENOMEM;
    poll_thread->inherited = *inherited;
    pthread_t thread;
    int error = event_set_open(&poll_thread->set);
    if (!error)
        error = thread_start(&thread, poll_thread_main, poll_thread);
    if (error)
        delete_poll_thread(poll_thread);
    else
        list_append(&poll_threads.running, &poll_thread->node);
    return error;
}

int poll_thread_acquire(struct event_set **out)
{
    struct inherited inherited = {.priority = priority_of_thread()};
    cpus_of_thread(&inherited.cpus);
    pthread_mutex_lock(&poll_threads.lock);
    struct poll_thread *poll_thread;
    const int error = find_or_start(&poll_thread, &inherited);
    if (!error) {
        poll_thread->clients++;
        poll_thread->was_acquired = true;
        *out = &poll_thread->set;
    }
    pthread_mutex_unlock(&poll_threads.lock);
    return error;
}

void poll_thread_release(struct event_set *set)
{
    struct poll_thread *const poll_thread = container_of(set, struct poll_thread, set);
    pthread_mutex_lock(&poll_threads.lock);
    if (--poll_thread->clients == 0 && poll_thread->has_no_timeout) {
        poll_thread->has_no_timeout = false;
        event_set_interrupt(set);
    }
    pthread_mutex_unlock(&poll_threads.lock);
}

void poll_threads_reset_after_fork(void)
{
    /* If the lock was held, the descriptors may be half made or half closed. */
    if (pthread_mutex_trylock(&poll_threads.lock) == 0) {
        for (struct list_node *node; (node = list_shift(&poll_threads.running));)
            delete_poll_thread(container_of(node, struct poll_thread, node));
        pthread_mutex_unlock(&poll_threads.lock);
    }
    poll_threads = (struct poll_threads){.lock = PTHREAD_MUTEX_INITIALIZER};
}
