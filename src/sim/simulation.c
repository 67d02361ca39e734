#include "sim/simulation.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "blocking/helpers.h"
#include "core/sched/lifecycle.h"
#include "core/sched/race_order.h"
#include "core/wait/wait.h"
#include "os/clock.h"
#include "runtime/runtime.h"
#include "sim/crash.h"

/* After this many steps with no idling, each takes STEP_TIME, so a polling loop sees time pass. */
#define FREE_STEPS 10000U
#define STEP_TIME TWILL_US

static void spawned(struct observer *observer, struct worker *worker, struct twill_fiber *fiber)
{
    struct simulation *const simulation = container_of(observer, struct simulation, observer);
    (void)worker;
    host_note_spawn(simulation, fiber);
    random_queue_set_priority(&simulation->queue, fiber);
}

static void record_turn(struct simulation *simulation, const struct twill_fiber *fiber)
{
    uint64_t digest = load_relaxed(&fiber->id);
    digest = random_next(&digest) + (uint64_t)simulation->now + simulation->current->random;
    const int error = turn_record_add(simulation->run->record, digest);
    if (error == -ENOMEM)
        simulation->error = error;
    else if (error)
        simulation->run->ending = ENDED_BY_DIVERGENCE;
}

static void turn_begins(struct observer *observer, struct worker *worker, struct twill_fiber *fiber)
{
    struct simulation *const simulation = container_of(observer, struct simulation, observer);
    (void)worker;
    simulation->last_run = fiber;
    simulation->current = host_of(&simulation->hosts, fiber);
    if (fiber == simulation->new_post)
        simulation->new_post = NULL;
    if (simulation->run->record && simulation->run->ending == ENDED_BY_RETURN)
        record_turn(simulation, fiber);
}

static bool has_room(struct simulation *simulation)
{
    const bool reserved = random_queue_reserve(&simulation->queue);
    if (!reserved)
        simulation->error = -ENOMEM;
    return reserved;
}

static void gather_fibers(struct simulation *simulation, struct worker *worker)
{
    run_queue_take_inbox(&worker->queue);
    while (has_room(simulation)) {
        struct twill_fiber *fiber = run_queue_pop_unpinned(&worker->queue);
        if (!fiber)
            fiber = run_queue_pop_pinned(&worker->queue);
        if (!fiber && !simulation->new_post)
            fiber = simulation->new_post = run_queue_pop_post(&worker->queue);
        if (!fiber)
            break;
        random_queue_add(&simulation->queue,
                         (struct candidate){fiber, fiber->stack && fiber != simulation->last_run});
    }
    simulation->last_run = NULL;
}

static void gather_timers(struct simulation *simulation, struct worker *worker)
{
    struct list due = timer_wheel_take(&worker->timers, simulation->now);
    for (struct list_node *node; (node = list_shift(&due));) {
        struct timer *const timer = container_of(node, struct timer, node);
        timer->deadline = (twill_time)(random_next(&simulation->queue.random) >> 32);
        timer_arm(&simulation->due, timer, 0);
    }
    if (simulation->timers_are_queued || timer_wheel_earliest(&simulation->due) == TWILL_FOREVER ||
        !has_room(simulation))
        return;
    simulation->timers_are_queued = true;
    random_queue_set_priority(&simulation->queue, &simulation->timers);
    random_queue_add(&simulation->queue, (struct candidate){&simulation->timers, false});
}

static void set_time(struct simulation *simulation, struct worker *worker, twill_time now)
{
    simulation->now = now;
    store_relaxed(&worker->clock, now);
}

static void give_up(struct simulation *simulation, struct worker *worker, enum ending ending)
{
    static const int errors[] = {[ENDED_BY_DEADLOCK] = -EDEADLK,
                                 [ENDED_BY_LEAK] = -EDEADLK,
                                 [ENDED_BY_STEP_LIMIT] = -ELOOP,
                                 [ENDED_BY_TIME_LIMIT] = -ETIME,
                                 [ENDED_BY_DIVERGENCE] = -ENOTRECOVERABLE};
    simulation->run->ending = ending;
    /* ThreadSanitizer is to see this as coming after all that the fibers did. */
    race_after_turns(worker->scheduler);
    if (stack_wait_has_any(worker->scheduler) || worker->queue.post_lacks_memory)
        simulation->error = -ENOMEM;
    if (!simulation->error) {
        simulation_report(worker);
        simulation->error = errors[ending];
    }
    network_abandon(simulation);
    simulation_abandon(worker);
}

/* With nothing to run: lets time pass. False if the run is over. */
static bool idle(struct simulation *simulation, struct worker *worker)
{
    credit_return_all(worker);
    if (load_relaxed(&worker->scheduler->stopping)) {
        network_unplug(simulation);
        return false;
    }
    struct twill_fiber *const waiting_main = simulation->waiting_main;
    if (waiting_main && live_count_fibers(&worker->scheduler->live_count) == 1 &&
        wait_claim(waiting_main)) {
        wait_resume(waiting_main);
        return true;
    }
    const twill_time next = timer_wheel_earliest(&worker->timers);
    if (next == TWILL_FOREVER) {
        give_up(simulation, worker, waiting_main ? ENDED_BY_LEAK : ENDED_BY_DEADLOCK);
        return false;
    }
    set_time(simulation, worker, MAX(next, simulation->now));
    simulation->steps_at_last_idle = simulation->queue.steps;
    return true;
}

/* Past a limit, woken fibers still finish their calls, so that objects stay consistent. */
static struct twill_fiber *wind_down(struct simulation *simulation, struct worker *worker)
{
    while (simulation->queue.count > 0) {
        const struct candidate candidate = random_queue_pop(&simulation->queue);
        if (candidate.mid_call)
            return candidate.fiber;
    }
    give_up(simulation, worker, simulation->run->ending);
    return NULL;
}

static bool has_to_end(struct simulation *simulation)
{
    struct run *const run = simulation->run;
    if (run->ending == ENDED_BY_RETURN && simulation->queue.steps >= run->options->max_steps)
        run->ending = ENDED_BY_STEP_LIMIT;
    if (run->ending == ENDED_BY_RETURN &&
        simulation->now - SIMULATION_EPOCH > run->options->max_time)
        run->ending = ENDED_BY_TIME_LIMIT;
    return run->ending != ENDED_BY_RETURN;
}

static struct twill_fiber *choose(struct observer *observer, struct worker *worker)
{
    struct simulation *const simulation = container_of(observer, struct simulation, observer);
    struct random_queue *const queue = &simulation->queue;
    /* Its descriptor may be free, but nothing can have reused it yet. */
    if (simulation->last_run)
        host_note_turn(simulation->current, join_has_ended(&simulation->last_run->join));
    for (;;) {
        gather_fibers(simulation, worker);
        if (!list_is_empty(&simulation->hosts.stopping)) {
            struct twill_fiber *const first = crash_continue(simulation, worker);
            if (first)
                return first;
            continue;
        }
        gather_timers(simulation, worker);
        if (queue->count == 0) {
            if (!idle(simulation, worker))
                return NULL;
            continue;
        }
        if (has_to_end(simulation))
            return wind_down(simulation, worker);
        if (queue->steps - simulation->steps_at_last_idle > FREE_STEPS &&
            simulation->now < TWILL_FOREVER - 2 * STEP_TIME)
            set_time(simulation, worker, simulation->now + STEP_TIME);
        struct twill_fiber *const fiber = random_queue_take(queue);
        if (fiber != &simulation->timers)
            return fiber;
        simulation->timers_are_queued = false;
        timer_wheel_fire(&simulation->due, timer_wheel_earliest(&simulation->due) % TWILL_FOREVER);
        network_run_due(&simulation->network);
    }
}

static int run_first_fiber(void *arg)
{
    struct simulation *const simulation = arg;
    this_worker()->random = ~simulation->seed;
    io_environment_install(&simulated_environment);
    helpers_replace(this_worker()->scheduler, jobs_run);
    const int error = injector_start(simulation);
    return error ? error : simulation->run->fn(simulation->run->arg);
}

static void await_other_fibers(struct worker *worker, struct twill_fiber *self)
{
    struct simulation *const simulation = simulation_of(worker);
    simulation->is_over = true;
    injector_finish(&simulation->injector);
    hosts_crash_all(simulation);
    if (simulation->injector.fiber)
        twill_detach(simulation->injector.fiber);
    simulation->injector.fiber = NULL;
    if (self->result != 0 || !simulation->run->options->forbid_leaks)
        return;
    simulation->waiting_main = self;
    wait_prepare(self, WAIT_GUARDED, WAIT_SLEEP, NULL);
    (void)wait_block(self, WAIT_GUARDED, TWILL_FOREVER);
    simulation->waiting_main = NULL;
}

unsigned twill_simulations_running;

int simulation_run(struct run *run)
{
    const twill_explore_options *const options = run->options;
    const uint64_t seed = run->seed;
    run->ending = ENDED_BY_RETURN;
    struct simulation *const simulation = memory_lines(sizeof *simulation);
    if (!simulation)
        return -ENOMEM;
    simulation->observer = (struct observer){.spawned = spawned,
                                             .turn_begins = turn_begins,
                                             .choose = choose,
                                             .main_returned = await_other_fibers,
                                             .lock_acquired = resources_lock_acquired,
                                             .lock_released = resources_lock_released,
                                             .object_created = resources_object_created,
                                             .object_adopted = twill_simulation_track_with,
                                             .object_freed = resources_object_freed};
    simulation->run = run;
    simulation->journal = run->journal;
    simulation->seed = seed;
    simulation->now = SIMULATION_EPOCH;
    random_queue_init(&simulation->queue, seed);
    if (run->variant)
        random_queue_init(&simulation->queue, seed ^ random_next(&(uint64_t){run->variant}));
    timer_wheel_init(&simulation->due);
    if (hosts_open(simulation) != 0) {
        hosts_close(&simulation->hosts);
        free(simulation);
        return -ENOMEM;
    }
    simulation->current = simulation->hosts.all[0];

    (void)__atomic_fetch_add(&twill_simulations_running, 1, __ATOMIC_RELAXED);
    clock_set_virtual(&simulation->now);
    const int result = runtime_run(run_first_fiber, simulation,
                                   TWILL_OPTIONS(.workers = 1, .backend = TWILL_BACKEND_EPOLL,
                                                 .stack_size = options->stack_size),
                                   &simulation->observer, run->site);
    clock_set_virtual(NULL);

    const int error = simulation->error;
    resources_destroy(&simulation->resources, false);
    (void)__atomic_fetch_sub(&twill_simulations_running, 1, __ATOMIC_RELAXED);
    hosts_close(&simulation->hosts);
    random_queue_destroy(&simulation->queue);
    free(simulation);
    return error ? error : result;
}

int twill_simulate(twill_fn fn, void *arg, uint64_t seed)
{
    if (!fn || this_worker())
        return fn ? -EBUSY : -EINVAL;
    return simulation_run(&(struct run){
        fn, arg, __builtin_return_address(0),
        TWILL_EXPLORE_OPTIONS(.max_steps = UINT64_MAX, .max_time = TWILL_FOREVER), .seed = seed});
}
