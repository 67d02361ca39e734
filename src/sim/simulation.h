/*
 * One simulated run: a runtime with a single worker, whose observer chooses every turn.
 *
 * Time stands still while anything can run, and then jumps to the next timer. Timers that are due
 * are queued like fibers, so a timeout and an answer that come together are tried in either order.
 */
#ifndef TWILL_SIM_SIMULATION_H
#define TWILL_SIM_SIMULATION_H

#include <twill/simulate.h>

#include "core/sched/worker.h"
#include "sim/host.h"
#include "sim/injector.h"
#include "sim/network.h"
#include "sim/random_queue.h"
#include "sim/resources.h"
#include "sim/run.h"

/* The clock at the start of every run. */
#define SIMULATION_EPOCH (1000 * TWILL_SEC)

struct simulation {
    struct twill_fiber timers; /* a dummy that represents the due timers in the queue */
    struct observer observer;
    struct run *run;
    uint64_t seed;
    int error;    /* takes the place of fn's result */
    bool is_over; /* the first fiber has returned */
    twill_time now;
    uint64_t steps_at_last_idle;
    struct random_queue queue;
    bool timers_are_queued;
    struct twill_fiber *last_run;
    struct twill_fiber *new_post; /* taken but not begun; posts begin in order, so one at a time */
    struct twill_fiber
        *waiting_main;       /* the first fiber, while forbid_leaks has it await the rest */
    struct journal *journal; /* or NULL */
    struct hosts hosts;
    struct twill_host *current;  /* of the fiber that runs, or ran last */
    struct twill_host *starting; /* whose main fiber is being launched */
    struct injector injector;
    struct resources resources;
    struct network network;
    struct timer_wheel due; /* a timer's deadline here is only its place in a random order */
};

static inline struct simulation *simulation_of(const struct worker *worker)
{
    return container_of(worker->scheduler->hooks.observer, struct simulation, observer);
}

/* These two run on the scheduler's stack, with every fiber waiting or at the start of a call. */
void simulation_report(struct worker *worker);
void simulation_abandon(struct worker *worker);

#endif
