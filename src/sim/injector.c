#include "sim/injector.h"

#include "base/random.h"
#include "core/sched/observe.h"
#include "sim/fault_effects.h"
#include "sim/simulation.h"

/* A crash waits for so many of its host's turns at most, so as to come in the thick of things. */
enum { MOST_TURNS_TO_CRASH = 256, MOST_SYNCS_TO_CRASH = 4 };

static bool is_crash(enum fault_kind kind)
{
    return kind <= FAULT_POWER_FAILURE;
}

/* Returns whether the host has crashed. */
static bool crash_when_busy(struct fault *fault)
{
    struct twill_host *const host = fault->host;
    if (host->state != HOST_RUNNING || host->turns_to_crash > 0)
        return false;
    const int what =
        fault->plan.kind == FAULT_PROCESS_CRASH ? TWILL_CRASH_PROCESS : TWILL_CRASH_MACHINE;
    uint64_t *const random = &fault->plan.random;
    host->planned_crash = what;
    /* A disk has the most to lose during a sync, and few turns end there by chance. */
    host->crashes_in_sync = host->disk && random_below(random, 2) == 0;
    host->turns_to_crash = host->crashes_in_sync
                               ? 1 + random_below(random, MOST_SYNCS_TO_CRASH)
                               : (uint32_t)draw_magnitude(random, MOST_TURNS_TO_CRASH, 8);
    const int64_t patience = host->crashes_in_sync ? fault->plan.patience : fault->plan.duration;
    const twill_time deadline = twill_after(MAX(patience, TWILL_MS));
    const int error = host_await_change(host, deadline);
    const bool has_struck = host->turns_to_crash == 0;
    host->turns_to_crash = 0;
    if (has_struck)
        return host_await_stopped(host);
    if (error != -ETIMEDOUT || host->state != HOST_RUNNING)
        return false;
    host_crash(host, what);
    return true;
}

static void restart_victims(struct fault *fault)
{
    struct simulation *const simulation = fault->host->simulation;
    for (size_t i = 1; i < simulation->hosts.count && !simulation->is_over; i++) {
        struct twill_host *const host = simulation->hosts.all[i];
        /* Not if the program has restarted it meanwhile, or crashed it. */
        if (host->crashed_by == fault && host_await_stopped(host) && !host->is_held_down &&
            host_restart(host) == -ENOMEM)
            simulation->error = -ENOMEM;
    }
}

static void crash_and_restart(struct fault *fault)
{
    const struct hosts *const hosts = &fault->host->simulation->hosts;
    if (!crash_when_busy(fault))
        return;
    if (fault->host->state == HOST_CRASHED)
        fault->host->crashed_by = fault;
    for (size_t i = 1; fault->plan.kind == FAULT_POWER_FAILURE && i < hosts->count; i++) {
        struct twill_host *const host = hosts->all[i];
        if (host->is_reliable || host->state != HOST_RUNNING)
            continue;
        host_crash(host, TWILL_CRASH_MACHINE);
        if (host->state == HOST_CRASHED)
            host->crashed_by = fault;
    }
    (void)twill_sleep(fault->plan.duration);
    restart_victims(fault);
}

static int strike(void *arg)
{
    struct fault *const fault = arg;
    struct simulation *const simulation = simulation_of(this_worker());
    if (twill_cancelled() || !fault_pick_targets(fault, &simulation->hosts))
        return 0;
    if (simulation->run->struck)
        *simulation->run->struck |= fault->bit;
    if (is_crash(fault->plan.kind)) {
        crash_and_restart(fault);
    } else if (fault->plan.kind == FAULT_RESET) {
        (void)twill_link_reset(fault->host, NULL);
    } else {
        fault_begin(fault, &simulation->injector.active);
        (void)twill_sleep(fault->plan.duration);
        fault_end(fault, &simulation->injector.active);
    }
    return 0;
}

static int inject(void *arg)
{
    struct simulation *const simulation = arg;
    const struct run *const run = simulation->run;
    struct planned_fault plan[MAX_FAULTS];
    struct fault faults[MAX_FAULTS];
    const size_t count = fault_plan_draw(plan, run->seed, run->options);
    twill_scope *scope = NULL;
    int error = twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.name = "injected fault"));
    for (size_t i = 0; i < count && !error; i++) {
        faults[i] = (struct fault){.plan = plan[i], .bit = UINT64_C(1) << i};
        /* It wakes even for one that is left out, so as to disturb the order of turns less. */
        if (!(error = twill_sleep_until(SIMULATION_EPOCH + plan[i].start)) &&
            (run->faults & faults[i].bit))
            error = twill_scope_spawn(scope, strike, &faults[i], TWILL_FOREVER);
    }
    if (error == -ENOMEM)
        simulation->error = error;
    (void)twill_scope_close(scope);
    twill_waitgroup_done(&simulation->injector.running);
    return 0;
}

int injector_start(struct simulation *simulation)
{
    struct injector *const injector = &simulation->injector;
    if (!simulation->run->options->faults)
        return 0;
    twill_waitgroup_add(&injector->running, 1);
    return twill_spawn_with(&injector->fiber, inject, simulation,
                            TWILL_FIBER_OPTIONS(.name = "fault injector", .stack_size = 256 << 10));
}

void injector_finish(struct injector *injector)
{
    twill_fiber *const fiber = injector->fiber;
    if (!fiber)
        return;
    twill_cancel(fiber);
    (void)twill_waitgroup_wait(&injector->running, TWILL_FOREVER);
}

void twill_simulation_end_faults(void)
{
    if (caller_is_simulated())
        injector_finish(&simulation_of(this_worker())->injector);
}
