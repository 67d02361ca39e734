#include "inspect/snapshot.h"

#include <stdlib.h>

#include "base/memory.h"
#include "inspect/capture.h"
#include "inspect/safe_read.h"

/* A fiber that runs during each of this many attempts is shown without a backtrace. */
enum { MAX_ATTEMPTS = 4 };

struct search {
    struct snapshots *snapshots;
    const struct twill_fiber *only;
};

READS_RACILY void snapshot_read(struct snapshot *snapshot, const struct twill_fiber *fiber)
{
    snapshot->id = load_relaxed(&fiber->id);
    snapshot->fn = (uintptr_t)fiber->fn;
    snapshot->spawn_site = (uintptr_t)load_relaxed(&fiber->spawn_site);
    snapshot->is_cancelled = load_relaxed(&fiber->verdict.signals) & SIGNAL_CANCEL;
    snapshot->serial = fiber->verdict.serial;
    snapshot->sp = (uintptr_t)load_relaxed(&fiber->context.sp);
    snapshot->stack_top = (uintptr_t)fiber->stack;
    const bool has_stretch = snapshot->stack_top && fiber_is_in_stretch(fiber);
    snapshot->stretch = has_stretch ? snapshot->stack_top + offsetof(struct stack, stretch) : 0;
    snapshot->stack_size = (size_t)1 << fiber->stack_order;
    const bool is_suspended =
        snapshot->sp || (!snapshot->stack_top && fiber->continuation == CONTINUATION_WAITING);
    const bool waits = is_suspended && fiber_is_waiting(fiber);
    snapshot->kind = waits ? (enum wait_kind)load_relaxed(&fiber->wait_kind) : WAIT_KINDS;
    snapshot->object = waits ? load_relaxed(&fiber->wait_object) : NULL;
    snapshot->since = waits ? load_relaxed(&fiber->wait_since) : 0;
    if (is_suspended)
        snapshot->state = waits ? FIBER_WAITING : FIBER_RUNNABLE;
    else
        snapshot->state = snapshot->stack_top ? FIBER_RUNNING : FIBER_NEW;
}

/* For a fiber on its own thread, whose waits are that thread's. */
READS_RACILY static void read_thread(struct snapshot *snapshot, const struct twill_fiber *thread)
{
    const bool waits = fiber_is_waiting(thread);
    snapshot->state = waits ? FIBER_WAITING : FIBER_RUNNING;
    snapshot->serial = thread->verdict.serial;
    snapshot->kind = waits ? (enum wait_kind)load_relaxed(&thread->wait_kind) : WAIT_KINDS;
    snapshot->object = waits ? load_relaxed(&thread->wait_object) : NULL;
    snapshot->since = waits ? load_relaxed(&thread->wait_since) : 0;
    snapshot->stretch =
        fiber_is_in_stretch(thread)
            ? (uintptr_t)snapshot->agent.thread + offsetof(struct thread_descriptor, stretch)
            : 0;
    snapshot->stack_top = snapshot->agent.stack_top;
    snapshot->stack_size = snapshot->agent.stack_size;
}

static bool waits_alike(const struct snapshot *snapshot, struct snapshot *later)
{
    struct twill_fiber copy;
    if (!safe_read(&copy, (uintptr_t)snapshot->fiber, sizeof copy) || join_has_ended(&copy.join))
        return false;
    snapshot_read(later, &copy);
    later->agent = snapshot->agent;
    if (snapshot->agent.is_own_thread && copy.agent &&
        safe_read(&copy, (uintptr_t)snapshot->agent.thread, sizeof copy))
        read_thread(later, &copy);
    return later->id == snapshot->id && later->kind == snapshot->kind &&
           later->object == snapshot->object;
}

uint32_t snapshot_latest_serial(const struct snapshot *snapshot)
{
    struct snapshot later;
    return waits_alike(snapshot, &later) ? later.serial : snapshot->serial;
}

bool snapshot_is_in_wait(const struct snapshot *snapshot)
{
    struct snapshot later;
    return waits_alike(snapshot, &later) && later.serial == snapshot->serial;
}

READS_RACILY const struct twill_fiber *snapshot_running_fiber(const struct worker *worker)
{
    const struct twill_fiber *const fiber = *(struct twill_fiber *const volatile *)&worker->current;
    return fiber == &worker->scheduler_fiber ? NULL : fiber;
}

static bool is_wanted(const struct snapshots *list, const struct snapshot *snapshot)
{
    return !list->running_only ||
           (snapshot->state == FIBER_RUNNING && !snapshot->agent.is_own_thread);
}

/* Runs under the slab's lock, so the backtrace, which is slow, is left to add_backtrace. */
static void add(struct twill_fiber *fiber, void *arg)
{
    const struct search *const search = arg;
    struct snapshots *const list = search->snapshots;
    if (list->incomplete || (search->only && fiber != search->only))
        return;
    if (list->count == list->room) {
        const size_t room = 2 * list->room + 16;
        struct snapshot *const items = memory_resize(list->items, room * sizeof *items);
        if ((list->incomplete = !items))
            return;
        list->items = items;
        list->room = room;
    }
    struct snapshot *const snapshot = &list->items[list->count];
    *snapshot = (struct snapshot){.fiber = fiber};
    snapshot_read(snapshot, fiber);
    if (!is_wanted(list, snapshot))
        return;
    list->count++;
    spin_lock(&fiber->lock);
    race_ignore_begin();
    snapshot->name = fiber->name ? memory_copy_text(fiber->name) : NULL;
    race_ignore_end();
    if (fiber->agent && fiber->agent->is_own_thread) {
        snapshot->agent = *fiber->agent;
        read_thread(snapshot, fiber->agent->thread);
    }
    spin_unlock(&fiber->lock);
}

/* Notes the worker that is running the fiber, and returns it. NULL if there is none. */
static struct worker *find_worker(struct snapshot *snapshot, const struct scheduler *scheduler)
{
    for (uint32_t i = 0; snapshot->stack_top && i < scheduler_worker_slots(scheduler); i++) {
        if (snapshot_running_fiber(scheduler->workers[i]) == snapshot->fiber) {
            snapshot->worker = i;
            return scheduler->workers[i];
        }
    }
    return NULL;
}

static const struct backtrace *backtrace_of(struct snapshot *snapshot, struct scheduler *scheduler,
                                            struct unwinder *unwinder)
{
    if (snapshot->sp)
        return unwind_suspended(unwinder, snapshot->sp, snapshot->stack_top);
    struct worker *const worker = find_worker(snapshot, scheduler);
    return worker ? capture_backtrace(unwinder, worker, snapshot) : NULL;
}

/* Adds the backtrace, and checks that the fiber did not run meanwhile. False if it has ended. */
static bool add_backtrace(struct snapshot *snapshot, struct scheduler *scheduler,
                          struct unwinder *unwinder)
{
    struct twill_fiber copy;
    const unsigned attempts = snapshot->agent.is_own_thread ? 0 : MAX_ATTEMPTS;
    if (snapshot->agent.is_own_thread)
        snapshot->backtrace = capture_own_thread(unwinder, snapshot);
    for (unsigned attempt = 0; attempt < attempts && snapshot->state != FIBER_NEW; attempt++) {
        const struct backtrace *const backtrace = backtrace_of(snapshot, scheduler, unwinder);
        const struct snapshot before = *snapshot;
        if (!safe_read(&copy, (uintptr_t)snapshot->fiber, sizeof copy))
            break;
        if (join_has_ended(&copy.join) || load_relaxed(&copy.id) != before.id)
            return false;
        snapshot_read(snapshot, &copy);
        if (snapshot->sp == before.sp && (!before.sp || snapshot->serial == before.serial)) {
            snapshot->backtrace = backtrace;
            break;
        }
    }
    if (snapshot->kind == WAIT_JOIN && safe_read(&copy, (uintptr_t)snapshot->object, sizeof copy))
        snapshot->target = load_relaxed(&copy.id);
    return true;
}

void snapshots_list(struct snapshots *snapshots, struct scheduler *scheduler,
                    const struct twill_fiber *only)
{
    scheduler_for_each_fiber(scheduler, add, &(struct search){snapshots, only});
    for (size_t i = 0; i < snapshots->count; i++) {
        if (snapshots->items[i].state == FIBER_RUNNING)
            (void)find_worker(&snapshots->items[i], scheduler);
    }
}

void snapshots_add_backtraces(struct snapshots *snapshots, struct scheduler *scheduler,
                              struct unwinder *unwinder)
{
    size_t kept = 0;
    for (size_t i = 0; i < snapshots->count; i++) {
        const struct snapshot listed = snapshots->items[i];
        struct snapshot latest = listed;
        if (add_backtrace(&latest, scheduler, unwinder) && is_wanted(snapshots, &latest))
            snapshots->items[kept++] = latest;
        else if (snapshots->running_only)
            snapshots->items[kept++] = listed;
        else
            free(listed.name);
    }
    snapshots->count = kept;
}

void snapshots_free(struct snapshots *snapshots)
{
    for (size_t i = 0; i < snapshots->count; i++)
        free(snapshots->items[i].name);
    free(snapshots->items);
}
