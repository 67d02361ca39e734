#include "locked_pool.h"

#include <semaphore.h>

enum { QUEUE_CAPACITY = 65536 };

struct task {
    submit_job job;
    void *arg;
};

struct locked_pool {
    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    size_t head;
    size_t tail;
    struct task queue[QUEUE_CAPACITY];
};

static void *work_forever(void *arg)
{
    struct locked_pool *pool = arg;
    for (;;) {
        pthread_mutex_lock(&pool->mutex);
        while (pool->head == pool->tail)
            pthread_cond_wait(&pool->has_work, &pool->mutex);
        const struct task task = pool->queue[pool->head++ % QUEUE_CAPACITY];
        pthread_mutex_unlock(&pool->mutex);
        task.job(task.arg);
    }
    return NULL;
}

static void post(void *target, submit_job job, void *arg)
{
    struct locked_pool *pool = target;
    pthread_mutex_lock(&pool->mutex);
    bench_check(pool->tail - pool->head < QUEUE_CAPACITY, "at most 65536 jobs are queued");
    pool->queue[pool->tail++ % QUEUE_CAPACITY] = (struct task){job, arg};
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_signal(&pool->has_work); /* after the unlock, so the woken thread finds it free */
}

struct pending_call {
    struct task task;
    sem_t finished;
};

static int run_call(void *arg)
{
    struct pending_call *pending = arg;
    pending->task.job(pending->task.arg);
    return sem_post(&pending->finished);
}

static void call(void *target, submit_job job, void *arg)
{
    struct pending_call pending = {.task = {job, arg}};
    sem_init(&pending.finished, 0, 0);
    post(target, run_call, &pending);
    bench_check(sem_wait(&pending.finished) == 0, "sem_wait");
    sem_destroy(&pending.finished);
}

struct submit_target locked_pool_start(unsigned threads)
{
    struct locked_pool *pool = bench_alloc(1, sizeof *pool);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    for (unsigned i = 0; i < threads; i++) {
        pthread_t thread;
        bench_check(!pthread_create(&thread, NULL, work_forever, pool), "a thread starts");
        pthread_detach(thread);
    }
    return (struct submit_target){pool, call, post};
}

void latch_count_down(struct latch *latch)
{
    pthread_mutex_lock(&latch->mutex);
    if (--latch->left == 0)
        pthread_cond_signal(&latch->opened);
    pthread_mutex_unlock(&latch->mutex);
}

void latch_wait(struct latch *latch)
{
    pthread_mutex_lock(&latch->mutex);
    while (latch->left > 0)
        pthread_cond_wait(&latch->opened, &latch->mutex);
    pthread_mutex_unlock(&latch->mutex);
}
