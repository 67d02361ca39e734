#include "core/sched/spare.h"

#include "core/sched/control.h"
#include "core/sched/idle.h"
#include "core/sched/maintenance.h"
#include "os/clock.h"

/* The first index from `first` up to `end` whose worker is in that state, or else `end`. */
static uint32_t find_slot(struct scheduler *scheduler, uint32_t first, uint32_t end,
                          enum worker_life life)
{
    const uint32_t slots = scheduler_worker_slots(scheduler);
    for (uint32_t i = first; i < end; i++) {
        if ((i < slots ? scheduler->workers[i]->thread.life : WORKER_ABSENT) == life)
            return i;
    }
    return end;
}

int spare_call_up(struct scheduler *scheduler, enum worker_duty duty)
{
    const uint32_t first = load_relaxed(&scheduler->worker_count);
    const uint32_t end = MIN(first + scheduler->spares.most, TWILL_MAX_WORKERS);
    for (uint32_t i = first; i < MIN(end, scheduler_worker_slots(scheduler)); i++) {
        struct worker *const spare = scheduler->workers[i];
        if (load_relaxed(&spare->idle.sleeps_apart) && worker_duty(spare) == DUTY_DISMISSED) {
            spare_assign(spare, duty);
            return 0;
        }
    }
    uint32_t index = find_slot(scheduler, first, end, WORKER_ON_STANDBY);
    if (index == end)
        index = find_slot(scheduler, first, end, WORKER_ABSENT);
    if (index == end)
        return -ENOSPC;
    const int error = control_start_worker(scheduler, index, duty);
    if (!error)
        store_relaxed(&scheduler->workers[index]->thread.duty, (uint8_t)duty);
    return error;
}

void spare_assign(struct worker *spare, enum worker_duty duty)
{
    if (worker_duty(spare) == duty)
        return;
    store_relaxed(&spare->thread.duty, (uint8_t)duty);
    idle_wake_worker(spare);
}

bool spare_seems_long(const struct scheduler *scheduler, twill_fn fn)
{
    for (size_t i = 0; i < MOST_LONG_FUNCTIONS; i++) {
        if (load_relaxed(&scheduler->spares.long_functions[i]) == fn)
            return true;
    }
    return false;
}

struct twill_fiber *spare_linger(struct worker *worker)
{
    struct run_queue *const queue = &worker->queue;
    const twill_time now = clock_now();
    maintenance_resume(worker, now);
    maintenance_request(worker);
    maintenance_fire_timers(worker, &worker->timers, now);
    polling_flush(worker);
    run_queue_take_pinned(queue);
    run_queue_admit_yielder(queue);
    run_queue_orphan_all(queue);
    struct twill_fiber *const fiber = run_queue_pop_pinned(queue);
    if (fiber) {
        idle_ensure_watched(worker);
        return fiber;
    }
    idle_deactivate(worker);
    store_relaxed(&worker->idle.sleeps_apart, true);
    /* Pairs with the fence in idle_wake_worker: we see what it has for us, or it sees the flag. */
    fence_seq_cst();
    if (spare_lingers(worker) && !run_queue_has_pinned(queue) && !control_concerns(worker))
        (void)parker_park(&worker->thread.recall, timer_wheel_earliest(&worker->timers));
    store_relaxed(&worker->idle.sleeps_apart, false);
    idle_activate(worker);
    return NULL;
}

bool spare_stand_by(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    struct worker_thread *const thread = &worker->thread;
    const twill_time deadline = clock_now() + STANDBY_TIME;
    pthread_mutex_lock(&scheduler->control);
    for (bool in_time = true;
         in_time && thread->life == WORKER_ON_STANDBY && !load_relaxed(&scheduler->stopping);) {
        pthread_mutex_unlock(&scheduler->control);
        in_time = parker_park(&thread->recall, deadline);
        pthread_mutex_lock(&scheduler->control);
    }
    const bool is_recalled = thread->life == WORKER_RECALLED;
    if (is_recalled) {
        thread->life = WORKER_SERVING;
        scheduler->serving++;
    } else if (thread->life == WORKER_ON_STANDBY) {
        thread->life = WORKER_ABSENT;
    }
    pthread_mutex_unlock(&scheduler->control);
    return is_recalled;
}
