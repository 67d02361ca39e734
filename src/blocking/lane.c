/*
 * A helper is in a job, idle, or searching: awake, and sure to look at the queue before it sleeps.
 * Whenever the lock is free, queued jobs have searchers, unless no more helpers can start. So no
 * job waits for another to end.
 *
 * Slow jobs get a searcher each. Short ones share one, which wakes the next as it takes a job and
 * leaves others behind; a burst then costs a few wake-ups, and not a thread for each job.
 *
 * The helper idle for the shortest time is woken first, so that the others time out and end.
 */
#include "blocking/lane.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/tuning.h"
#include "core/sched/inherit.h"
#include "os/clock.h"
#include "os/idle_spin.h"
#include "os/thread.h"

struct helper {
    struct lane *lane;
    unsigned number;
    uint32_t inherit_version;
    struct idle_spin_history spin_history;
    struct parker parker;

    /* Under the lane's lock. */
    struct host_thread *thread; /* NULL if lane_close is going to join it */
    struct list_node member;
    struct list_node idle_node;
    bool is_idle;
    bool is_in_job;
};

struct lane {
    pthread_mutex_t lock;
    struct scheduler *scheduler; /* may be gone once the lane is closed */
    unsigned most_helpers;
    bool has_short_jobs; /* most take less time than waking a thread */
    bool is_closed;
    struct list queue;
    struct list members;
    struct list idle;
    unsigned queued;
    unsigned running;
    unsigned searchers;
    unsigned helpers;
    unsigned refs; /* the helpers, and the runtime until it has closed the lane */
    OWN_LINE ATOMIC(uint32_t) arrivals; /* counts jobs, for spinning helpers to watch */
};

static void helper_main(void *arg);

struct lane *lane_new(struct scheduler *scheduler, enum job_lane kind)
{
    struct lane *const lane = memory_lines(sizeof *lane);
    if (!lane)
        return NULL;
    pthread_mutex_init(&lane->lock, NULL);
    lane->scheduler = scheduler;
    lane->has_short_jobs = kind == LANE_FILE;
    lane->most_helpers = kind == LANE_LIBC ? UINT32_MAX : MAX_HELPERS;
    lane->refs = 1;
    return lane;
}

static void unref_and_unlock(struct lane *lane)
{
    const bool is_last = --lane->refs == 0;
    pthread_mutex_unlock(&lane->lock);
    if (is_last) {
        pthread_mutex_destroy(&lane->lock);
        free(lane);
    }
}

static int start_helper(struct lane *lane)
{
    ASSERT_MUTEX_LOCKED(&lane->lock);
    if (lane->helpers == lane->most_helpers)
        return -EAGAIN;
    struct helper *const helper = memory_zeroed(1, sizeof *helper);
    if (!helper)
        return -ENOMEM;
    helper->lane = lane;
    helper->number = lane->helpers;
    const int error = host_thread_start(&helper->thread, helper_main, helper);
    if (error) {
        free(helper);
        return error;
    }
    list_append(&lane->members, &helper->member);
    lane->helpers++;
    lane->refs++;
    lane->searchers++;
    return 0;
}

/* Makes an idle helper a searcher, if there is one. It cannot end until the caller unparks it. */
static struct helper *claim_idle_helper(struct lane *lane)
{
    ASSERT_MUTEX_LOCKED(&lane->lock);
    struct list_node *const node = list_pop(&lane->idle);
    if (!node)
        return NULL;
    struct helper *const helper = container_of(node, struct helper, idle_node);
    helper->is_idle = false;
    lane->searchers++;
    return helper;
}

/* Adds a searcher if the queue needs one, and unlocks. */
static void add_searcher_and_unlock(struct lane *lane)
{
    const unsigned wanted = lane->has_short_jobs ? MIN(lane->queued, 1) : lane->queued;
    struct helper *called = NULL;
    if (lane->searchers < wanted && !(called = claim_idle_helper(lane)))
        (void)start_helper(lane);
    pthread_mutex_unlock(&lane->lock);
    if (called)
        (void)parker_unpark(&called->parker);
}

static struct job *take_job(struct helper *helper)
{
    struct lane *const lane = helper->lane;
    ASSERT_MUTEX_LOCKED(&lane->lock);
    struct list_node *const node = list_shift(&lane->queue);
    if (!node)
        return NULL;
    struct job *const job = container_of(node, struct job, node);
    DEBUG_ASSERT(job->state == JOB_QUEUED && lane->searchers > 0);
    job->state = JOB_BEGUN;
    helper->is_in_job = true;
    lane->queued--;
    lane->running++;
    lane->searchers--;
    return job;
}

/* Drops the lock meanwhile. False if the sleep timed out, and the helper is to end. */
static bool sleep_until_woken(struct helper *helper)
{
    struct lane *const lane = helper->lane;
    ASSERT_MUTEX_LOCKED(&lane->lock);
    helper->is_idle = true;
    list_append(&lane->idle, &helper->idle_node);
    lane->searchers--;
    pthread_mutex_unlock(&lane->lock);
    const bool is_unparked = parker_park(&helper->parker, clock_now() + HELPER_IDLE_TIME);
    pthread_mutex_lock(&lane->lock);
    if (helper->is_idle) {
        list_remove(&lane->idle, &helper->idle_node);
        return false;
    }
    if (!is_unparked) {
        pthread_mutex_unlock(&lane->lock);
        (void)parker_park(&helper->parker, TWILL_FOREVER);
        pthread_mutex_lock(&lane->lock);
    }
    return true;
}

static bool has_stale_attrs(const struct helper *helper)
{
    ASSERT_MUTEX_LOCKED(&helper->lane->lock);
    DEBUG_ASSERT(!helper->lane->is_closed);
    return helper->inherit_version != inherit_version(helper->lane->scheduler);
}

/* Drops the lock meanwhile. NULL if the helper is to end. */
static struct job *search(struct helper *helper)
{
    struct lane *const lane = helper->lane;
    ASSERT_MUTEX_LOCKED(&lane->lock);
    struct job *job = NULL;
    while (!lane->is_closed) {
        if (has_stale_attrs(helper)) {
            pthread_mutex_unlock(&lane->lock);
            helper->inherit_version = inherit_adopt_as_helper(lane->scheduler);
            pthread_mutex_lock(&lane->lock);
        } else if ((job = take_job(helper)) || !sleep_until_woken(helper)) {
            break;
        }
    }
    return job;
}

/* A fiber that has had its answer often asks again at once. */
static void spin_for_job(struct helper *helper, uint32_t arrivals)
{
    twill_time now = clock_now();
    struct idle_spin spin = idle_spin_begin(&helper->spin_history, now);
    while (load_relaxed(&helper->lane->arrivals) == arrivals) {
        if (!idle_spin_step(&spin, &now))
            return;
    }
    idle_spin_end(&spin, now);
}

/* Becomes a searcher before it resumes the waiter, whose next job then needs no wake-up. */
static void finish(struct helper *helper, struct job *job)
{
    struct lane *const lane = helper->lane;
    pthread_mutex_lock(&lane->lock);
    struct twill_fiber *won = NULL;
    if (job->state == JOB_ABANDONED) {
        pthread_mutex_unlock(&lane->lock);
        job->discard(job);
        pthread_mutex_lock(&lane->lock);
    } else {
        DEBUG_ASSERT(job->state == JOB_BEGUN);
        won = job->waiter && wait_claim(job->waiter) ? job->waiter : NULL;
        job->state = JOB_DONE;
    }
    helper->is_in_job = false;
    lane->running--;
    const bool spins = ++lane->searchers == 1 && lane->queued == 0 && !lane->is_closed;
    const uint32_t arrivals = load_relaxed(&lane->arrivals);
    pthread_mutex_unlock(&lane->lock);
    if (won)
        wait_resume(won);
    if (spins)
        spin_for_job(helper, arrivals);
}

static void helper_main(void *arg)
{
    struct helper *const helper = arg;
    struct lane *const lane = helper->lane;
    thread_set_name("twill-help", helper->number);
    pthread_mutex_lock(&lane->lock);
    for (struct job *job; (job = search(helper));) {
        add_searcher_and_unlock(lane);
        job->run(job);
        finish(helper, job);
        pthread_mutex_lock(&lane->lock);
    }
    if (helper->thread)
        host_thread_detach(helper->thread);
    list_remove(&lane->members, &helper->member);
    lane->helpers--;
    unref_and_unlock(lane);
    free(helper);
}

int lane_submit(struct lane *lane, struct job *job, enum wait_mode mode)
{
    pthread_mutex_lock(&lane->lock);
    const int error = lane->helpers > 0 ? 0 : start_helper(lane);
    if (error) {
        pthread_mutex_unlock(&lane->lock);
        return error;
    }
    wait_prepare(job->waiter, mode, job->wait_kind, job->wait_object);
    job->state = JOB_QUEUED;
    list_append(&lane->queue, &job->node);
    lane->queued++;
    add_searcher_and_unlock(lane);
    /* After the unlock, or a helper that spins would go to sleep on the lock. */
    fetch_add(&lane->arrivals, 1, RELAXED);
    return 0;
}

/* True if a queued job may have to wait for another to end. */
static bool is_full(struct lane *lane)
{
    ASSERT_MUTEX_LOCKED(&lane->lock);
    return lane->searchers == 0 || lane->queued + lane->running > lane->most_helpers;
}

/* Drops the lock meanwhile. */
static void stop(struct lane *lane, struct job *job)
{
    struct twill_fiber *const self = job->waiter;
    job->waiter = NULL;
    pthread_mutex_unlock(&lane->lock);
    job->stop(job);
    pthread_mutex_lock(&lane->lock);
    job->waiter = self;
    job->stop = NULL;
}

/* Drops the lock meanwhile. `error` is what ended the last wait. */
static void await_end(struct lane *lane, struct job *job, int error)
{
    struct twill_fiber *const self = job->waiter;
    bool was_interrupted = error == -EINTR;
    while (job->state != JOB_DONE) {
        const bool stops =
            error == -ECANCELED || (error == -EINTR && job->stops_on & SIGNAL_INTERRUPT);
        if (stops && job->stop) {
            stop(lane, job);
            continue;
        }
        const enum wait_mode mode = job->stop ? job->stops_on : WAIT_GUARDED;
        wait_prepare(self, mode, job->wait_kind, job->wait_object);
        pthread_mutex_unlock(&lane->lock);
        error = wait_block(self, mode, TWILL_FOREVER);
        was_interrupted |= error == -EINTR;
        pthread_mutex_lock(&lane->lock);
    }
    wait_put_back(self, was_interrupted ? -EINTR : 0);
}

/* The wait has ended with `error`, before the helper could end it. */
static int give_up(struct lane *lane, struct job *job, int error)
{
    pthread_mutex_lock(&lane->lock);
    const bool withdraws =
        job->state == JOB_QUEUED &&
        (job->discard || (job->is_optional && error != -ETIMEDOUT) || is_full(lane));
    const bool abandons = job->state == JOB_BEGUN && job->discard;
    if (withdraws) {
        list_remove(&lane->queue, &job->node);
        lane->queued--;
    } else if (abandons) {
        job->state = JOB_ABANDONED;
    } else {
        await_end(lane, job, error);
    }
    pthread_mutex_unlock(&lane->lock);
    if (withdraws)
        return job_fail(job, error);
    return abandons ? error : 0;
}

int lane_await(struct lane *lane, struct job *job, enum wait_mode mode, twill_time deadline)
{
    int error = wait_block(job->waiter, mode, deadline);
    if (error)
        error = give_up(lane, job, error);
    /* For ThreadSanitizer: pairs with the unlock in finish, so the job's writes are seen. */
    race_acquire(&lane->lock);
    return error;
}

static void wake_idle_helpers(struct lane *lane)
{
    ASSERT_MUTEX_LOCKED(&lane->lock);
    for (struct helper *helper; (helper = claim_idle_helper(lane));)
        (void)parker_unpark(&helper->parker);
}

void lane_wake_all(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    wake_idle_helpers(lane);
    pthread_mutex_unlock(&lane->lock);
}

void lane_close(struct lane *lane)
{
    struct host_thread *to_join = NULL;
    pthread_mutex_lock(&lane->lock);
    DEBUG_ASSERT(lane->queued == 0);
    lane->is_closed = true;
    LIST_FOR_EACH (node, &lane->members) {
        struct helper *const helper = container_of(node, struct helper, member);
        if (!helper->is_in_job) {
            to_join = host_thread_chain(helper->thread, to_join);
            helper->thread = NULL;
        }
    }
    wake_idle_helpers(lane);
    unref_and_unlock(lane);
    host_thread_join_chain(to_join);
}

unsigned lane_jobs(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    const unsigned count = lane->queued + lane->running;
    pthread_mutex_unlock(&lane->lock);
    return count;
}

unsigned lane_helpers(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    const unsigned count = lane->helpers;
    pthread_mutex_unlock(&lane->lock);
    return count;
}
