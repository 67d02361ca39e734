/* Cleaning up after a simulation whose fibers will never run again. */
#include <link.h>
#include <stdlib.h>

#include "core/sched/lifecycle.h"
#include "sim/simulation.h"
#include "sync/abandon.h"

static void end_wait(struct twill_fiber *fiber, void *unused)
{
    (void)unused;
    if (verdict_claim(&fiber->verdict))
        sync_abandon_object((void *)(uintptr_t)load_relaxed(&fiber->wait_object),
                            (enum wait_kind)load_relaxed(&fiber->wait_kind));
}

static int contains(struct dl_phdr_info *module, size_t size, void *address)
{
    (void)size;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *const segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            (uintptr_t)address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return 1;
    }
    return 0;
}

/* A lock that is not static may have been freed while held. A once must outlast its function. */
static void release_if_static(const struct hold *hold)
{
    if (hold->kind == WAIT_ONCE || dl_iterate_phdr(contains, hold->lock))
        sync_abandon_object(hold->lock, hold->kind);
}

/* Destructors of fiber-local values do not run: they could wait. */
static void free_fiber_memory(struct twill_fiber *fiber, void *unused)
{
    (void)unused;
    if (fiber->stack)
        tools_abandon(fiber->stack);
    sync_abandon_scopes(fiber);
    spin_lock(&fiber->lock);
    free(fiber->name);
    fiber->name = NULL;
    spin_unlock(&fiber->lock);
    free(fiber->locals);
}

void simulation_abandon(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    struct resources *const resources = &simulation_of(worker)->resources;
    /* Waits and locks go first, since they may lie within the objects that are freed next. */
    scheduler_for_each_fiber(scheduler, end_wait, NULL);
    resources_for_each_hold(resources, release_if_static);
    scheduler_for_each_fiber(scheduler, free_fiber_memory, NULL);
    resources_destroy(resources, true);
    slab_write_off(worker->slab);
    slab_write_off(scheduler->outside_slab);

    credit_return_all(worker);
    (void)live_count_close(&scheduler->live_count);
    scheduler_release(scheduler, load_relaxed(&scheduler->live_count.word) & ~LIVE_COUNT_CLOSED);
}
