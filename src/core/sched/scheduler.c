#include "core/sched/scheduler.h"

#include "core/sched/worker.h"

int scheduler_init(struct scheduler *scheduler, const twill_options *options)
{
    pthread_mutex_init(&scheduler->control, NULL);
    pthread_cond_init(&scheduler->resumed, NULL);
    stack_depot_init(&scheduler->stacks);
    scheduler->max_fibers = MIN(options->max_fibers, LIVE_OUTSIDE_CALL / 4);
    /* Small enough that places held in reserve are a fraction of the limit. */
    const uint64_t fair_batch = scheduler->max_fibers / options->workers / 16;
    scheduler->credit_batch = (uint32_t)MIN(MAX(fair_batch, 1), MAX_CREDIT_BATCH);
    scheduler->stack_order = (uint8_t)log2_ceiling(options->stack_size);
    scheduler->binds_workers = options->bind_workers != 0;
    scheduler->on_worker_start = options->on_worker_start;
    scheduler->on_worker_stop = options->on_worker_stop;
    scheduler->hook_arg = options->hook_arg;
    /* Hooks may index an array sized for the regular workers, and fibers may need them to have run.
     */
    const bool has_hooks = options->on_worker_start || options->on_worker_stop;
    scheduler->spares.need_monitor = options->max_spare_workers != TWILL_NO_SPARES;
    if (scheduler->spares.need_monitor && (!has_hooks || options->spares_have_indexes))
        scheduler->spares.most = (uint32_t)options->max_spare_workers;
    scheduler->spares.borrow_indexes = scheduler->spares.most > 0 && !options->spares_have_indexes;
    thread_attrs_get(&scheduler->worker_attrs);
    scheduler->helper_attrs = scheduler->worker_attrs;
    scheduler->cpus = cpus_count(&scheduler->worker_attrs.cpus);
    scheduler->modes = fp_modes_get();
    /* Here, since the caller may be a constructor, whose dlopen a worker would have to wait for. */
    exceptions_find_runtimes();
    if (!stack_depot_could_supply(&scheduler->stacks, scheduler->stack_order))
        return -ENOMEM;
    scheduler->outside_slab = slab_new();
    return scheduler->outside_slab ? 0 : -ENOMEM;
}

void scheduler_destroy(struct scheduler *scheduler)
{
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++)
        worker_delete(scheduler->workers[i]);
    if (scheduler->outside_slab)
        slab_abandon(scheduler->outside_slab);
    stack_depot_destroy(&scheduler->stacks);
    pthread_cond_destroy(&scheduler->resumed);
    pthread_mutex_destroy(&scheduler->control);
}

void scheduler_for_each_fiber(struct scheduler *scheduler,
                              void (*visit)(struct twill_fiber *, void *), void *arg)
{
    slab_for_each(scheduler->outside_slab, visit, arg);
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++)
        slab_for_each(scheduler->workers[i]->slab, visit, arg);
}
