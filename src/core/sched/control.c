#include "core/sched/control.h"

#include "core/sched/idle.h"
#include "core/sched/inherit.h"
#include "core/sched/pause.h"
#include "core/sched/trim.h"
#include "os/clock.h"
#include "os/thread.h"

static void worker_main(void *arg)
{
    struct worker *const worker = arg;
    thread_set_name("twill", worker->index);
    /* The wait is this thread's, so that the one that asked for it is not held up. */
    if (worker->thread.predecessor)
        host_thread_join(worker->thread.predecessor);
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

int control_start_worker(struct scheduler *scheduler, uint32_t index, enum worker_duty duty)
{
    struct worker *const worker = worker_slot(scheduler, index);
    if (!worker)
        return -ENOMEM;
    worker->thread.called_at = clock_now();
    if (worker->thread.life == WORKER_ON_STANDBY) {
        worker->thread.life = WORKER_RECALLED;
        (void)parker_unpark(&worker->thread.recall);
    }
    if (worker->thread.life != WORKER_ABSENT)
        return 0;
    store_relaxed(&worker->thread.duty, (uint8_t)duty);
    worker->thread.predecessor = worker->thread.latest;
    const int error = host_thread_start(&worker->thread.latest, worker_main, worker);
    if (!error)
        worker->thread.life = WORKER_STARTING;
    return error;
}

int control_lend_thread(struct scheduler *scheduler)
{
    struct worker *const worker = worker_slot(scheduler, 0);
    if (!worker)
        return -ENOMEM;
    worker->thread.life = WORKER_STARTING;
    return 0;
}

void control_bind(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    if (scheduler->binds_workers && !worker->thread.is_bound &&
        worker_duty(worker) == DUTY_REGULAR) {
        cpus_bind(&scheduler->worker_attrs.cpus, worker->index);
        worker->thread.is_bound = true;
    }
}

void control_worker_started(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->control);
    worker->thread.id = pthread_self();
    worker->thread.life = WORKER_SERVING;
    scheduler->serving++;
    pthread_mutex_unlock(&scheduler->control);
}

static void set_count(struct scheduler *scheduler, uint32_t count, bool allows_spares)
{
    store_relaxed(&scheduler->worker_count, count);
    for (uint32_t i = 0; i < count; i++)
        spare_assign(scheduler->workers[i], DUTY_REGULAR);
    scheduler->spares.are_allowed = allows_spares;
}

int control_resize(struct scheduler *scheduler, uint32_t count, bool allows_spares)
{
    pthread_mutex_lock(&scheduler->control);
    const uint32_t before = load_relaxed(&scheduler->worker_count);
    /* A hook may ask while the runtime stops, when nobody would join a new thread. */
    int error = load_relaxed(&scheduler->stopping) ? -ESHUTDOWN : 0;
    allows_spares &= scheduler->spares.need_monitor;
    if (!error && allows_spares)
        error = scheduler->hooks.start_monitor(scheduler);
    /* A new thread may see the old count and mean to retire, but checks again under the lock. */
    for (uint32_t i = before; i < count && !error; i++)
        error = control_start_worker(scheduler, i, DUTY_REGULAR);
    if (!error)
        set_count(scheduler, count, allows_spares);
    for (uint32_t i = error ? before : count; i < scheduler_worker_slots(scheduler); i++)
        idle_wake_worker(scheduler->workers[i]);
    if (!scheduler->spares.are_allowed)
        (void)parker_unpark(&scheduler->all_busy.listener);
    pthread_mutex_unlock(&scheduler->control);
    return error;
}

void control_stop(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->control);
    store_relaxed(&scheduler->stopping, true);
    pthread_cond_broadcast(&scheduler->resumed);
    idle_wake_all(scheduler);
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++)
        (void)parker_unpark(&scheduler->workers[i]->thread.recall);
    (void)parker_unpark(&scheduler->all_busy.listener);
    pthread_mutex_unlock(&scheduler->control);
}

void control_join(struct scheduler *scheduler)
{
    /* No thread is started after control_stop, so this needs no lock. */
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++) {
        if (scheduler->workers[i]->thread.latest)
            host_thread_join(scheduler->workers[i]->thread.latest);
    }
}

/* Worker 0 never retires, so it inherits the timers. */
static void hand_over(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    run_queue_orphan_all(&worker->queue);
    if (worker->index > 0) {
        timer_wheel_move(&worker->timers, &scheduler->workers[0]->timers);
        idle_wake_worker(scheduler->workers[0]);
        /* It may be stuck, and this worker may have been the one to watch it. */
        idle_notify(scheduler);
    }
    /* After the rest, since it may have to wait for a disk. */
    struct poller *const poller = scheduler_poller(scheduler);
    if (poller) {
        poller->retire(poller, worker);
        run_queue_orphan_all(&worker->queue);
    }
    trim_all(worker);
}

bool control_obey(struct worker *worker)
{
    ASSERT_IN_SCHEDULER(worker);
    struct scheduler *const scheduler = worker->scheduler;
    idle_deactivate(worker);
    pthread_mutex_lock(&scheduler->control);
    if (load_relaxed(&scheduler->paused))
        pause_sit_out(worker);
    const bool leaves = load_relaxed(&scheduler->stopping) || control_retires(worker);
    if (leaves) {
        worker->thread.life =
            worker_duty(worker) == DUTY_REGULAR ? WORKER_ABSENT : WORKER_ON_STANDBY;
        scheduler->serving--;
    }
    pthread_mutex_unlock(&scheduler->control);
    idle_activate(worker);
    if (leaves)
        hand_over(worker);
    return !leaves;
}
