#include "core/sched/control.h"

#include "core/sched/idle.h"
#include "core/sched/inherit.h"
#include "core/sched/pause.h"
#include "core/sched/trim.h"
#include "core/sched/wake.h"
#include "os/thread.h"

static void worker_thread(void *arg)
{
    struct worker *const worker = arg;
    thread_set_name("twill", worker->index);
    /* The wait is this thread's, so that the one that asked for it is not held up. */
    if (worker->predecessor)
        host_thread_join(worker->predecessor);
    inherit_adopt_as_worker(worker->scheduler);
    worker_serve(worker);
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

static int enlist(struct scheduler *scheduler, uint32_t index)
{
    struct worker *const worker = worker_slot(scheduler, index);
    if (!worker)
        return -ENOMEM;
    if (worker->life != WORKER_ABSENT)
        return 0;
    worker->predecessor = worker->host;
    const int error = host_thread_start(&worker->host, worker_thread, worker);
    if (!error)
        worker->life = WORKER_STARTING;
    return error;
}

int control_lend_thread(struct scheduler *scheduler)
{
    struct worker *const worker = worker_slot(scheduler, 0);
    if (!worker)
        return -ENOMEM;
    worker->life = WORKER_STARTING;
    return 0;
}

void control_worker_started(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->control);
    worker->thread = pthread_self();
    worker->life = WORKER_SERVING;
    scheduler->serving++;
    pthread_mutex_unlock(&scheduler->control);
}

int control_resize(struct scheduler *scheduler, uint32_t count)
{
    pthread_mutex_lock(&scheduler->control);
    const uint32_t before = load_relaxed(&scheduler->worker_count);
    /* A hook may ask while the runtime stops, when nobody would join a new thread. */
    int error = load_relaxed(&scheduler->stopping) ? -ESHUTDOWN : 0;
    /* A new thread that thinks itself surplus checks again under the lock. */
    for (uint32_t i = before; i < count && !error; i++)
        error = enlist(scheduler, i);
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
    /* No thread is started after control_stop, so this needs no lock. */
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++) {
        if (scheduler->workers[i]->host)
            host_thread_join(scheduler->workers[i]->host);
    }
}

static void send_fibers_away(struct worker *worker)
{
    for (struct twill_fiber *fiber; (fiber = worker_pick(worker));)
        fiber_send(worker->scheduler, fiber);
}

/* Worker 0 never retires, so it inherits the timers. */
static void hand_over(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    send_fibers_away(worker);
    if (worker->index > 0) {
        timer_wheel_move(&worker->timers, &scheduler->workers[0]->timers);
        idle_wake_worker(scheduler->workers[0]);
        /* It may be stuck, and this worker may have been the one to watch it. */
        idle_announce(scheduler);
    }
    /* After the rest, since it may have to wait for a disk. */
    struct poller *const poller = scheduler_poller(scheduler);
    if (poller) {
        poller->retire(poller, worker);
        send_fibers_away(worker);
    }
    trim_all(worker);
}

bool control_obey(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    idle_deactivate(worker);
    pthread_mutex_lock(&scheduler->control);
    if (load_relaxed(&scheduler->paused))
        pause_sit_out(worker);
    const bool leaves = load_relaxed(&scheduler->stopping) || control_retires(worker);
    if (leaves) {
        worker->life = WORKER_ABSENT;
        scheduler->serving--;
    }
    pthread_mutex_unlock(&scheduler->control);
    idle_activate(worker);
    if (leaves)
        hand_over(worker);
    return !leaves;
}
