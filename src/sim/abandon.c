/*
 * Clearing up after fibers that will never run again. Every waiter on an object is one of them, so
 * its queue can simply be emptied.
 */
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include <twill/locks.h>

#include "core/sched/lifecycle.h"
#include "sim/simulation.h"
#include "sync/permits.h"
#include "sync/scope.h"
#include "sync/select.h"

static void forget_channel_waiters(struct twill_chan *chan)
{
    if (chan_is_rendezvous(chan)) {
        memset(chan->rendezvous.queues, 0, sizeof chan->rendezvous.queues);
    } else {
        for (size_t side = 0; side < ARRAY_LENGTH(chan->sleepers); side++) {
            const struct park_stack empty = {.choose = chan->sleepers[side].choose};
            chan->sleepers[side] = empty;
        }
        chan->receiver_order = (struct receiver_order){0};
    }
    store_relaxed(&chan->holds, 1);
}

static void forget_cases(const struct selection *selection)
{
    for (uint32_t n = 0; n < selection->live; n++) {
        const twill_case *const one = &selection->cases[selection->order[n]];
        if (one->op == TWILL_RECV || one->op == TWILL_SEND)
            forget_channel_waiters(one->chan);
    }
}

/* Kinds that are not here have objects that go with the run. */
static void reset(void *object, enum wait_kind kind)
{
    static const uint8_t zeroed_sizes[WAIT_KINDS] = {
        [WAIT_MUTEX] = sizeof(twill_mutex),         [WAIT_READ_LOCK] = sizeof(twill_rwlock),
        [WAIT_WRITE_LOCK] = sizeof(twill_rwlock),   [WAIT_COND] = sizeof(twill_cond),
        [WAIT_WAITGROUP] = sizeof(twill_waitgroup), [WAIT_ONCE] = sizeof(twill_once),
    };
    if (zeroed_sizes[kind] > 0) {
        memset(object, 0, zeroed_sizes[kind]);
    } else if (kind == WAIT_SEND || kind == WAIT_RECV) {
        forget_channel_waiters(object);
    } else if (kind == WAIT_SELECT) {
        forget_cases(object);
    } else if (kind == WAIT_SEM) {
        struct permits *const permits = object;
        permits->queue = (struct list){NULL};
        store_relaxed(&permits->state, load_relaxed(&permits->state) & ~PERMITS_SHUT);
    }
}

static void end_wait(struct twill_fiber *fiber, void *unused)
{
    (void)unused;
    if (verdict_claim(&fiber->verdict))
        reset((void *)(uintptr_t)load_relaxed(&fiber->wait_object),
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

/* Elsewhere a lock may have been freed while it was held, which a once that is running may not. */
static void release_if_static(const struct hold *hold)
{
    if (hold->kind == WAIT_ONCE || dl_iterate_phdr(contains, hold->lock))
        reset(hold->lock, hold->kind);
}

/* Destructors of fiber-local values do not run: they could wait. */
static void free_belongings(struct twill_fiber *fiber, void *unused)
{
    (void)unused;
    if (fiber->stack)
        tools_abandon(fiber->stack);
    spin_lock(&fiber->lock);
    for (struct list_node *node; (node = list_shift(&fiber->open_scopes));)
        free(container_of(node, struct twill_scope, opened));
    free(fiber->name);
    fiber->name = NULL;
    spin_unlock(&fiber->lock);
    free(fiber->locals);
}

void simulation_abandon(struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    struct resources *const resources = &simulation_of(worker)->resources;
    /* First what points into other memory: a lock may lie within an object that is to be freed. */
    scheduler_for_each_fiber(scheduler, end_wait, NULL);
    resources_for_each_hold(resources, release_if_static);
    scheduler_for_each_fiber(scheduler, free_belongings, NULL);
    resources_destroy(resources, true);
    slab_write_off(worker->slab);
    slab_write_off(scheduler->outside_slab);

    credit_return_all(worker);
    (void)live_count_close(&scheduler->live_count);
    scheduler_release(scheduler, load_relaxed(&scheduler->live_count.word) & ~LIVE_COUNT_CLOSED);
}
