#include "debug/sighting.h"

#include <stdlib.h>

#include "base/memory.h"
#include "debug/capture.h"
#include "debug/peek.h"

/* A fiber that moves on each time that we look at it is shown without a backtrace. */
enum { LOOKS = 4 };

struct search {
    struct sightings *sightings;
    const struct twill_fiber *only;
};

READS_RACILY void sighting_read(struct sighting *sighting, const struct twill_fiber *fiber)
{
    sighting->id = load_relaxed(&fiber->id);
    sighting->fn = (uintptr_t)fiber->fn;
    sighting->spawn_site = (uintptr_t)load_relaxed(&fiber->spawn_site);
    sighting->is_cancelled = load_relaxed(&fiber->verdict.signals) & SIGNAL_CANCEL;
    sighting->serial = fiber->verdict.serial;
    sighting->sp = (uintptr_t)load_relaxed(&fiber->context.sp);
    sighting->stack_top = (uintptr_t)fiber->stack;
    sighting->stack_size = (size_t)1 << fiber->stack_order;
    const bool waits = sighting->sp && fiber_is_waiting(fiber);
    sighting->kind = waits ? (enum wait_kind)load_relaxed(&fiber->wait_kind) : WAIT_KINDS;
    sighting->object = waits ? load_relaxed(&fiber->wait_object) : NULL;
    sighting->since = waits ? load_relaxed(&fiber->wait_since) : 0;
    if (sighting->sp)
        sighting->state = waits ? FIBER_WAITING : FIBER_RUNNABLE;
    else
        sighting->state = sighting->stack_top ? FIBER_RUNNING : FIBER_NEW;
}

READS_RACILY const struct twill_fiber *sighting_on(const struct worker *worker)
{
    const struct twill_fiber *const fiber = *(struct twill_fiber *const volatile *)&worker->current;
    return fiber == &worker->home ? NULL : fiber;
}

/* Under the slab's lock, so it leaves the slow part for later. */
static void add(struct twill_fiber *fiber, void *arg)
{
    const struct search *const search = arg;
    struct sightings *const list = search->sightings;
    if (list->incomplete || (search->only && fiber != search->only))
        return;
    if (list->count == list->room) {
        const size_t room = 2 * list->room + 16;
        struct sighting *const items = memory_resize(list->items, room * sizeof *items);
        if ((list->incomplete = !items))
            return;
        list->items = items;
        list->room = room;
    }
    struct sighting *const sighting = &list->items[list->count++];
    *sighting = (struct sighting){.fiber = fiber};
    sighting_read(sighting, fiber);
    spin_lock(&fiber->lock);
    sighting->name = fiber->name ? memory_copy_text(fiber->name) : NULL;
    spin_unlock(&fiber->lock);
}

static const struct backtrace *backtrace_of(struct sighting *sighting, struct scheduler *scheduler,
                                            struct unwinder *unwinder)
{
    if (sighting->sp)
        return unwind_suspended(unwinder, sighting->sp, sighting->stack_top);
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++) {
        if (sighting_on(scheduler->workers[i]) == sighting->fiber) {
            sighting->worker = i;
            return capture_backtrace(unwinder, scheduler->workers[i], sighting);
        }
    }
    return NULL;
}

/* Adds the backtrace, and checks that the fiber stayed put meanwhile. False if it has ended. */
static bool complete(struct sighting *sighting, struct scheduler *scheduler,
                     struct unwinder *unwinder)
{
    struct twill_fiber copy;
    for (unsigned look = 0; look < LOOKS && sighting->state != FIBER_NEW; look++) {
        const struct backtrace *const backtrace = backtrace_of(sighting, scheduler, unwinder);
        const struct sighting before = *sighting;
        if (!peek(&copy, (uintptr_t)sighting->fiber, sizeof copy))
            break;
        if (join_has_ended(&copy.join) || load_relaxed(&copy.id) != before.id)
            return false;
        sighting_read(sighting, &copy);
        if (sighting->sp == before.sp && (!before.sp || sighting->serial == before.serial)) {
            sighting->backtrace = backtrace;
            break;
        }
    }
    if (sighting->kind == WAIT_JOIN && peek(&copy, (uintptr_t)sighting->object, sizeof copy))
        sighting->target = load_relaxed(&copy.id);
    return true;
}

void sightings_take(struct sightings *sightings, struct scheduler *scheduler,
                    const struct twill_fiber *only, struct unwinder *unwinder)
{
    scheduler_for_each_fiber(scheduler, add, &(struct search){sightings, only});
    size_t kept = 0;
    for (size_t i = 0; i < sightings->count; i++) {
        if (complete(&sightings->items[i], scheduler, unwinder))
            sightings->items[kept++] = sightings->items[i];
        else
            free(sightings->items[i].name);
    }
    sightings->count = kept;
}

void sightings_free(struct sightings *sightings)
{
    for (size_t i = 0; i < sightings->count; i++)
        free(sightings->items[i].name);
    free(sightings->items);
}
