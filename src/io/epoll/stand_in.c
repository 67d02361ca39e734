#include "io/epoll/stand_in.h"

#include "os/clock.h"
#include "os/thread.h"

/* It stays about this long after the last wait, since that thread will probably wait again. */
#define LINGER_TIME (100 * TWILL_MS)

static struct stand_in {
    pthread_mutex_t lock;
    size_t clients;
    bool is_running;
    bool was_engaged; /* since it last looked */
    bool is_dormant;  /* it sleeps with no timeout, so the last client has to rouse it */
    struct event_set set;
} stand_in = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* When to look again, or 0 if it has shut down. */
static twill_time review(void)
{
    pthread_mutex_lock(&stand_in.lock);
    twill_time next = 0;
    if (stand_in.was_engaged)
        next = clock_now() + LINGER_TIME;
    else if (stand_in.clients > 0)
        next = TWILL_FOREVER;
    else
        event_set_close(&stand_in.set);
    stand_in.was_engaged = false;
    stand_in.is_dormant = next == TWILL_FOREVER;
    stand_in.is_running = next != 0;
    pthread_mutex_unlock(&stand_in.lock);
    return next;
}

static void *stand_in_main(void *unused)
{
    (void)unused;
    pthread_detach(pthread_self());
    thread_set_name("twill-poll", 0);
    for (twill_time next; (next = review());) {
        do
            (void)event_set_poll(&stand_in.set, next, EVENTS_AT_ONCE);
        while (next != TWILL_FOREVER && clock_now() < next);
    }
    return NULL;
}

static int start(void)
{
    pthread_t thread;
    int error = event_set_open(&stand_in.set);
    if (!error)
        error = thread_start(&thread, stand_in_main, NULL);
    if (error)
        event_set_close(&stand_in.set);
    stand_in.is_running = !error;
    return error;
}

int stand_in_engage(struct event_set **out)
{
    pthread_mutex_lock(&stand_in.lock);
    const int error = stand_in.is_running ? 0 : start();
    if (!error) {
        stand_in.clients++;
        stand_in.was_engaged = true;
        *out = &stand_in.set;
    }
    pthread_mutex_unlock(&stand_in.lock);
    return error;
}

void stand_in_release(void)
{
    pthread_mutex_lock(&stand_in.lock);
    if (--stand_in.clients == 0 && stand_in.is_dormant) {
        stand_in.is_dormant = false;
        event_set_interrupt(&stand_in.set);
    }
    pthread_mutex_unlock(&stand_in.lock);
}

void stand_in_reset_after_fork(void)
{
    /* If the lock was held, the descriptors may be half made or half closed. */
    if (pthread_mutex_trylock(&stand_in.lock) == 0) {
        if (stand_in.is_running)
            event_set_close(&stand_in.set);
        pthread_mutex_unlock(&stand_in.lock);
    }
    stand_in = (struct stand_in){.lock = PTHREAD_MUTEX_INITIALIZER};
}
