/*
 * A helper is in a job, idle, or searching: awake, and sure to look at the queue before it sleeps.
 * Whenever the lock is free, queued jobs have searchers, unless no more helpers can start. So no
 * job waits for another to end.
 *
 * Slow jobs get a searcher each. Short ones share one, who wakes the next as it takes a job and
 * leaves others behind; a burst then costs a few wake-ups, and not a thread for each job.
 *
 * The helper idle for the shortest time is woken first, which lets the others run out their time.
 */
#include "blocking/lane.h"

#include <stdlib.h>

#include "base/memory.h"
#include "blocking/waiting.h"
#include "core/sched/inherit.h"
#include "os/clock.h"
#include "os/idle_spin.h"
#include "os/thread.h"

struct helper {
    struct lane *lane;
    unsigned number;
    uint32_t inherit_version;
    struct idle_spin_history habit;
    struct parker parker;

    /* Under the lane's lock. */
    struct host_thread *thread; /* NULL once lane_close has undertaken to join it */
    struct list_node member;
    struct list_node idler;
    bool is_idle;
    bool is_in_job;
};

struct lane {
    pthread_mutex_t lock;
    struct scheduler *scheduler; /* not to be touched by a helper that the close passed over */
    bool has_short_jobs;
    bool is_closed;
    struct list queue;
    struct list members;
    struct list idlers;
    unsigned queued;
    unsigned running;
    unsigned searchers;
    unsigned helpers;
    unsigned holders; /* the helpers, and the runtime until it has closed the lane */
    OWN_LINE ATOMIC(uint32_t) arrivals; /* a hint to those who spin */
};

static void helper_main(void *arg);

struct lane *lane_new(struct scheduler *scheduler, bool has_short_jobs)
{
    struct lane *const lane = memory_lines(sizeof *lane);
    if (!lane)
        return NULL;
    pthread_mutex_init(&lane->lock, NULL);
    lane->scheduler = scheduler;
    lane->has_short_jobs = has_short_jobs;
    lane->holders = 1;
    return lane;
}

static void let_go_and_unlock(struct lane *lane)
{
    const bool is_last = --lane->holders == 0;
    pthread_mutex_unlock(&lane->lock);
    if (is_last) {
        pthread_mutex_destroy(&lane->lock);
        free(lane);
    }
}

/* With the lock. */
static int start_helper(struct lane *lane)
{
    if (lane->helpers == MAX_HELPERS)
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
    lane->holders++;
    lane->searchers++;
    return 0;
}

/* With the lock. The helper, if there is one, stays until it is unparked. */
static struct helper *call_idler(struct lane *lane)
{
    struct list_node *const node = list_pop(&lane->idlers);
    if (!node)
        return NULL;
    struct helper *const helper = container_of(node, struct helper, idler);
    helper->is_idle = false;
    lane->searchers++;
    return helper;
}

/* Adds a searcher if the queue needs one, and unlocks. */
static void staff_and_unlock(struct lane *lane)
{
    const unsigned wanted = lane->has_short_jobs ? MIN(lane->queued, 1) : lane->queued;
    struct helper *called = NULL;
    if (lane->searchers < wanted && !(called = call_idler(lane)))
        (void)start_helper(lane);
    pthread_mutex_unlock(&lane->lock);
    if (called)
        (void)parker_unpark(&called->parker);
}

/* With the lock, by a searcher. */
static struct job *take_job(struct helper *helper)
{
    struct lane *const lane = helper->lane;
    struct list_node *const node = list_shift(&lane->queue);
    if (!node)
        return NULL;
    struct job *const job = container_of(node, struct job, node);
    job->state = JOB_BEGUN;
    helper->is_in_job = true;
    lane->queued--;
    lane->running++;
    lane->searchers--;
    return job;
}

/* With the lock, which it drops meanwhile. False if nobody called, and the helper is to end. */
static bool sleep_until_called(struct helper *helper)
{
    struct lane *const lane = helper->lane;
    helper->is_idle = true;
    list_append(&lane->idlers, &helper->idler);
    lane->searchers--;
    pthread_mutex_unlock(&lane->lock);
    const bool is_unparked = parker_park(&helper->parker, clock_now() + HELPER_IDLE_TIME);
    pthread_mutex_lock(&lane->lock);
    if (helper->is_idle) {
        list_remove(&lane->idlers, &helper->idler);
        return false;
    }
    if (!is_unparked) {
        pthread_mutex_unlock(&lane->lock);
        (void)parker_park(&helper->parker, TWILL_FOREVER);
        pthread_mutex_lock(&lane->lock);
    }
    return true;
}

/* With the lock, while the lane is open. */
static bool is_out_of_date(const struct helper *helper)
{
    return helper->inherit_version != inherit_version(helper->lane->scheduler);
}

/* With the lock, which it drops meanwhile. NULL if the helper is to end. */
static struct job *search(struct helper *helper)
{
    struct lane *const lane = helper->lane;
    struct job *job = NULL;
    while (!lane->is_closed) {
        if (is_out_of_date(helper)) {
            pthread_mutex_unlock(&lane->lock);
            helper->inherit_version = inherit_adopt_as_helper(lane->scheduler);
            pthread_mutex_lock(&lane->lock);
        } else if ((job = take_job(helper)) || !sleep_until_called(helper)) {
            break;
        }
    }
    return job;
}

/* A fiber that has had its answer often asks again at once. */
static void spin_for_job(struct helper *helper, uint32_t arrivals)
{
    twill_time now = clock_now();
    struct idle_spin linger = idle_spin_begin(&helper->habit, now);
    while (load_relaxed(&helper->lane->arrivals) == arrivals) {
        if (!idle_spin_step(&linger, &now))
            return;
    }
    idle_spin_end(&linger, now);
}

/* The helper becomes a searcher before the waiter can ask again, and so need not be woken for that.
 */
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
        won = wait_claim(job->waiter) ? job->waiter : NULL;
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
        staff_and_unlock(lane);
        job->run(job);
        finish(helper, job);
        pthread_mutex_lock(&lane->lock);
    }
    if (helper->thread)
        host_thread_detach(helper->thread);
    list_remove(&lane->members, &helper->member);
    lane->helpers--;
    let_go_and_unlock(lane);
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
    staff_and_unlock(lane);
    /* After the unlock, or a helper that spins would go to sleep on the lock. */
    fetch_add(&lane->arrivals, 1, RELAXED);
    return 0;
}

/* With the lock. True if a queued job may have to wait for another to end. */
static bool is_full(const struct lane *lane)
{
    return lane->searchers == 0 || lane->queued + lane->running > MAX_HELPERS;
}

/* The wait has ended with `error`, before the helper could end it. */
static int give_up(struct lane *lane, struct job *job, int error)
{
    struct twill_fiber *const self = job->waiter;
    pthread_mutex_lock(&lane->lock);
    const bool withdraws = job->state == JOB_QUEUED && (job->discard || is_full(lane));
    const bool abandons = job->state == JOB_BEGUN && job->discard;
    const bool waits_on = !withdraws && !abandons && job->state != JOB_DONE;
    if (withdraws) {
        list_remove(&lane->queue, &job->node);
        lane->queued--;
    } else if (abandons) {
        job->state = JOB_ABANDONED;
    } else if (waits_on) {
        wait_prepare(self, WAIT_GUARDED, job->wait_kind, job->wait_object);
    }
    pthread_mutex_unlock(&lane->lock);
    if (withdraws)
        return job_fail(job, error);
    if (abandons)
        return error;
    if (waits_on)
        (void)wait_block(self, WAIT_GUARDED, TWILL_FOREVER);
    wait_put_back(self, error);
    return 0;
}

int lane_await(struct lane *lane, struct job *job, enum wait_mode mode, twill_time deadline)
{
    int error = wait_block(job->waiter, mode, deadline);
    if (error)
        error = give_up(lane, job, error);
    /* Pairs with the unlock in finish, which ThreadSanitizer takes for a release of this name. */
    race_acquire(&lane->lock);
    return error;
}

/* With the lock. */
static void call_every_idler(struct lane *lane)
{
    for (struct helper *helper; (helper = call_idler(lane));)
        (void)parker_unpark(&helper->parker);
}

void lane_wake_all(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    call_every_idler(lane);
    pthread_mutex_unlock(&lane->lock);
}

void lane_close(struct lane *lane)
{
    struct host_thread *leavers[MAX_HELPERS];
    size_t count = 0;
    pthread_mutex_lock(&lane->lock);
    lane->is_closed = true;
    LIST_FOR_EACH (node, &lane->members) {
        struct helper *const helper = container_of(node, struct helper, member);
        if (!helper->is_in_job) {
            leavers[count++] = helper->thread;
            helper->thread = NULL;
        }
    }
    call_every_idler(lane);
    let_go_and_unlock(lane);
    for (size_t i = 0; i < count; i++)
        host_thread_join(leavers[i]);
}

bool lane_has_jobs(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    const bool has_jobs = lane->queued + lane->running > 0;
    pthread_mutex_unlock(&lane->lock);
    return has_jobs;
}

unsigned lane_helpers(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    const unsigned count = lane->helpers;
    pthread_mutex_unlock(&lane->lock);
    return count;
}
