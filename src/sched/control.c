#include "sched/control.h"

#include "os/thread.h"
#include "sched/idle.h"
#include "sched/pause.h"
#include "sched/tidy.h"
#include "sched/wake.h"

static void *worker_thread(void *arg)
{
    struct worker *const worker = arg;
    thread_set_name("twill", worker->index);
    /* The thread that asked for this one may itself be bound to one CPU. */
    cpus_confine(&worker->scheduler->allowed_cpus);
    worker_serve(worker);
    return NULL;
}

/* Workers are made in order of index, and kept until the scheduler is destroyed. */
static struct worker *worker_slot(struct scheduler *scheduler, uint32_t index)
{
    if (index == scheduler_worker_slots(scheduler) &&
        (scheduler->workers[index] = worker_new(scheduler, index))) {
        /* Pairs with scheduler_worker_slots. */
        store_release(&scheduler->worker_slots, index + 1);
    }
    return scheduler->workers[index];
}

static void join_thread(struct worker *worker)
{
    if (worker->life != WORKER_ABSENT && worker->has_own_thread)
        pthread_join(worker->thread, NULL);
    worker->life = WORKER_ABSENT;
}

static int enlist(struct scheduler *scheduler, uint32_t index, bool own_thread)
{
    struct worker *const worker = worker_slot(scheduler, index);
    if (!worker)
        return -ENOMEM;
    if (worker->life == WORKER_SERVING)
        return 0;
    /* A retired thread never takes the control lock again. */
    join_thread(worker);
    worker->has_own_thread = own_thread;
    if (own_thread) {
        const int error = thread_start(&worker->thread, worker_thread, worker);
        if (error)
            return error;
    } else {
        worker->thread = pthread_self();
    }
    worker->life = WORKER_SERVING;
    scheduler->serving++;
    return 0;
}

int control_lend_thread(struct scheduler *scheduler)
{
    return enlist(scheduler, 0, false);
}

int control_resize(struct scheduler *scheduler, uint32_t count)
{
    pthread_mutex_lock(&scheduler->control);
    const uint32_t before = load_relaxed(&scheduler->worker_count);
    int error = 0;
    /* A new thread that thinks itself surplus checks again under the lock. */
    for (uint32_t i = before; i < count && !error; i++)
        error = enlist(scheduler, i, true);
    if (!error)
        store_relaxed(&scheduler->worker_count, count);
    for (uint32_t i = error ? before : count; i < scheduler_worker_slots(scheduler); i++)
        idle_wake_worker(scheduler->workers[i]);
    pthread_mutex_unlock(&scheduler->control);
    return error;
}

bool control_reserve_worker(struct scheduler *scheduler, unsigned index)
{
    pthread_mutex_lock(&scheduler->control);
    const bool exists = index < load_relaxed(&scheduler->worker_count);
    if (exists)
        fetch_add(&scheduler->workers[index]->pinned_fibers, 1, RELAXED);
    pthread_mutex_unlock(&scheduler->control);
    return exists;
}

void control_stop(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->control);
    store_relaxed(&scheduler->stopping, true);
    pthread_cond_broadcast(&scheduler->resumed);
    idle_wake_all(scheduler);
    pthread_mutex_unlock(&scheduler->control);
}

void control_join(struct scheduler *scheduler)
{
    /* Not under the lock, which the workers need in order to leave. */
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++) {
        struct worker *const worker = scheduler->workers[i];
        pthread_mutex_lock(&scheduler->control);
        const bool has_thread = worker->life != WORKER_ABSENT && worker->has_own_thread;
        pthread_mutex_unlock(&scheduler->control);
        if (has_thread)
            pthread_join(worker->thread, NULL);
    }
}

/* Worker 0 never retires, so it inherits the timers. */
static void hand_over(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    struct poller *const poller = scheduler_poller(scheduler);
    if (poller)
        poller->retire(poller, worker);
    for (struct twill_fiber *fiber; (fiber = worker_pick(worker));)
        fiber_send(scheduler, fiber);
    tidy_for_good(worker);
    if (worker->index > 0) {
        timer_wheel_move(&worker->timers, &scheduler->workers[0]->timers);
        idle_wake_worker(scheduler->workers[0]);
        /* It may be stuck, and this worker may have been the one to watch it. */
        idle_announce(scheduler);
    }
}

bool control_obey(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    idle_clock_out(worker);
    pthread_mutex_lock(&scheduler->control);
    if (load_relaxed(&scheduler->paused))
        pause_sit_out(worker);
    const bool leaves = load_relaxed(&scheduler->stopping) || control_retires(worker);
    if (leaves) {
        worker->life = WORKER_RETIRED;
        scheduler->serving--;
    }
    pthread_mutex_unlock(&scheduler->control);
    idle_clock_in(worker);
    if (leaves)
        hand_over(worker);
    return !leaves;
}
