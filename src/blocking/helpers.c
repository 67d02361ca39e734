/*
 * A job goes straight to an idle helper or to a new one, and queues only when no more can start.
 * So there are never idle helpers and queued jobs at once. The helper idle for the shortest time is
 * used first, which lets the others run out their time.
 */
#include "blocking/helpers.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/race.h"
#include "blocking/waiting.h"
#include "os/clock.h"
#include "os/thread.h"

struct helper {
    struct list_node node; /* among the idle */
    struct parker parker;
    bool is_idle;
    struct job *job; /* handed over with the permit; NULL dismisses it */
    pthread_t thread;
    unsigned number;
    struct cpus cpus;
};

static struct helpers {
    pthread_mutex_t lock;
    struct list idle;
    struct list queued;
    ATOMIC(unsigned) count;
} helpers = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct helper *take_idle_helper(void)
{
    struct list_node *const node = list_pop(&helpers.idle);
    if (!node)
        return NULL;
    struct helper *const helper = container_of(node, struct helper, node);
    helper->is_idle = false;
    return helper;
}

static struct job *take_queued_job(void)
{
    struct list_node *const node = list_shift(&helpers.queued);
    if (!node)
        return NULL;
    struct job *const job = container_of(node, struct job, node);
    job->state = JOB_BEGUN;
    return job;
}

/* Returns the next job, or NULL with the helper among the idle, before the waiter can ask again. */
static struct job *finish(struct helper *helper, struct job *job)
{
    pthread_mutex_lock(&helpers.lock);
    const bool is_abandoned = job->state == JOB_ABANDONED;
    struct twill_fiber *const won = !is_abandoned && wait_claim(job->waiter) ? job->waiter : NULL;
    job->state = JOB_DONE;
    struct job *const next = take_queued_job();
    helper->is_idle = !next;
    if (!next)
        list_append(&helpers.idle, &helper->node);
    pthread_mutex_unlock(&helpers.lock);
    if (won)
        wait_resume(won);
    if (is_abandoned)
        job->discard(job);
    return next;
}

/* NULL once the helper is to end. */
static struct job *await_job(struct helper *helper)
{
    const bool is_called = parker_park(&helper->parker, clock_now() + HELPER_IDLE_TIME);
    pthread_mutex_lock(&helpers.lock);
    const bool retires = helper->is_idle;
    if (retires) {
        list_remove(&helpers.idle, &helper->node);
        fetch_sub(&helpers.count, 1, RELAXED);
        pthread_detach(pthread_self());
    }
    pthread_mutex_unlock(&helpers.lock);
    if (retires)
        return NULL;
    if (!is_called)
        (void)parker_park(&helper->parker, TWILL_FOREVER);
    return helper->job;
}

static void *helper_main(void *arg)
{
    struct helper *const helper = arg;
    thread_set_name("twill-help", helper->number);
    /* The worker that started it may be bound to one CPU. */
    cpus_confine(&helper->cpus);
    for (struct job *job = helper->job; job;) {
        job->run(job);
        if (!(job = finish(helper, job)))
            job = await_job(helper);
    }
    free(helper);
    return NULL;
}

/* With the lock. */
static int start_helper(struct job *job)
{
    const unsigned count = load_relaxed(&helpers.count);
    if (count == MAX_HELPERS)
        return -EAGAIN;
    struct helper *const helper = memory_zeroed(1, sizeof *helper);
    if (!helper)
        return -ENOMEM;
    helper->job = job;
    helper->number = count;
    const struct worker *const worker = this_worker();
    if (worker)
        helper->cpus = worker->scheduler->allowed_cpus;
    else
        cpus_of_thread(&helper->cpus);
    const int error = thread_start(&helper->thread, helper_main, helper);
    if (error)
        free(helper);
    else
        store_relaxed(&helpers.count, count + 1);
    return error;
}

/* On success the caller's wait is prepared. */
static int hand_in(struct job *job, enum wait_mode mode)
{
    pthread_mutex_lock(&helpers.lock);
    job->state = JOB_BEGUN;
    struct helper *const helper = take_idle_helper();
    int error = 0;
    if (helper) {
        helper->job = job;
    } else if ((error = start_helper(job)) && load_relaxed(&helpers.count) > 0) {
        error = 0;
        job->state = JOB_QUEUED;
        list_append(&helpers.queued, &job->node);
    }
    if (!error)
        wait_prepare(job->waiter, mode, job->wait_kind, job->wait_object);
    pthread_mutex_unlock(&helpers.lock);
    if (helper)
        (void)parker_unpark(&helper->parker);
    return error;
}

static int fail(struct job *job, int error)
{
    if (job->discard)
        job->discard(job);
    return error;
}

/* The wait has ended with `error`, before the helper could end it. */
static int give_up(struct job *job, int error)
{
    struct twill_fiber *const self = job->waiter;
    pthread_mutex_lock(&helpers.lock);
    const enum job_state state = job->state;
    const bool abandons = state == JOB_BEGUN && job->discard;
    if (state == JOB_QUEUED)
        list_remove(&helpers.queued, &job->node);
    else if (abandons)
        job->state = JOB_ABANDONED;
    else if (state == JOB_BEGUN)
        wait_prepare(self, WAIT_GUARDED, job->wait_kind, job->wait_object);
    pthread_mutex_unlock(&helpers.lock);
    if (state == JOB_QUEUED)
        return fail(job, error);
    if (abandons)
        return error;
    if (state == JOB_BEGUN)
        (void)wait_block(self, WAIT_GUARDED, TWILL_FOREVER);
    wait_put_back(self, error);
    return 0;
}

int helpers_run(struct job *job, enum wait_mode mode, twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return fail(job, -ETIMEDOUT);
    job->waiter = wait_self();
    int error = hand_in(job, mode);
    if (error)
        return fail(job, error);
    if ((error = wait_block(job->waiter, mode, deadline)))
        error = give_up(job, error);
    /* Pairs with the unlock in finish, which ThreadSanitizer takes for a release of this name. */
    race_acquire(&helpers.lock);
    return error;
}

unsigned helpers_count(void)
{
    return load_relaxed(&helpers.count);
}

void helpers_reset_after_fork(void)
{
    helpers = (struct helpers){.lock = PTHREAD_MUTEX_INITIALIZER};
}

/* So that a leak checker finds no thread of ours, and none runs on in an unloaded library. */
__attribute__((destructor)) static void dismiss_idle_helpers(void)
{
    for (;;) {
        /* A signal handler that calls exit may have interrupted the lock's holder. */
        if (pthread_mutex_trylock(&helpers.lock) != 0)
            return;
        struct helper *const helper = take_idle_helper();
        if (helper)
            fetch_sub(&helpers.count, 1, RELAXED);
        pthread_mutex_unlock(&helpers.lock);
        if (!helper)
            return;
        const pthread_t thread = helper->thread;
        helper->job = NULL;
        (void)parker_unpark(&helper->parker);
        pthread_join(thread, NULL);
    }
}
