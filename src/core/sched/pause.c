#include "core/sched/pause.h"

#include "core/sched/idle.h"

static bool all_have_halted(const struct scheduler *scheduler)
{
    return load_relaxed(&scheduler->paused) && scheduler->halted == scheduler->serving;
}

/* The kernel interrupts any thread that has used io_uring, so a worker takes requests back. */
static bool needs_worker(const struct scheduler *scheduler)
{
    struct poller *const poller = scheduler_poller(scheduler);
    return poller && poller->has_requests(poller);
}

bool pause_begin(struct scheduler *scheduler)
{
    store_relaxed(&scheduler->paused, true);
    /* Pairs with mark_awake in idle.c: a worker that seems asleep sees the flag on waking. */
    fence_seq_cst();
    if (load_acquire(&scheduler->awake) == 0 && !needs_worker(scheduler))
        return true;
    idle_wake_all(scheduler);
    return all_have_halted(scheduler);
}

void pause_end(struct scheduler *scheduler)
{
    /* Pairs with control_concerns, for a worker that slept through the pause. */
    store_release(&scheduler->paused, false);
    pthread_cond_broadcast(&scheduler->resumed);
}

void pause_sit_out(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    scheduler->halted++;
    if (all_have_halted(scheduler))
        scheduler->hooks.halted(scheduler);
    while (load_relaxed(&scheduler->paused) && !load_relaxed(&scheduler->stopping))
        pthread_cond_wait(&scheduler->resumed, &scheduler->control);
    scheduler->halted--;
}
