/* The classic thread pool: one queue, one mutex and one condition variable. */
#ifndef BENCH_LOCKED_POOL_H
#define BENCH_LOCKED_POOL_H

#include "submit.h"

#include <pthread.h>

/* The pool's threads run until the program ends. */
struct submit_target locked_pool_start(unsigned threads);

/* Lets one thread sleep until `left` jobs have finished. */
struct latch {
    pthread_mutex_t mutex;
    pthread_cond_t opened;
    size_t left;
};

#define LATCH(count)                                                 \
    {                                                                \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, (count) \
    }

void latch_count_down(struct latch *latch);
void latch_wait(struct latch *latch);

#endif
