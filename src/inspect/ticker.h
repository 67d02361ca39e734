/* A thread that does something at intervals, until it is stopped. */
#ifndef TWILL_INSPECT_TICKER_H
#define TWILL_INSPECT_TICKER_H

#include <pthread.h>

#include "os/parker.h"

struct ticker {
    const char *role; /* the thread's name */
    int64_t period;   /* `tick` may change it */
    void (*tick)(struct ticker *ticker);
    struct parker stop;
    pthread_t thread;
};

/* The caller has set the first three fields, and zeroed the rest. Fails as thread_start does. */
int ticker_start(struct ticker *ticker);
void ticker_stop(struct ticker *ticker);

#endif
