#include "core/sched/spare.h"

#include "core/sched/control.h"
#include "core/sched/idle.h"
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
