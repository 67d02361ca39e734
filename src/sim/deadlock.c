/* The report on a simulation that cannot end: who waits for what, and any cycle among them. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "inspect/report.h"
#include "sim/simulation.h"

enum { HOLDERS_NAMED = 8 };

struct deadlock {
    struct report report;
    const struct resources *resources;
};

/* A fiber's state in the depth-first search for a cycle. */
struct search_mark {
    enum { UNSEEN, ON_PATH, DONE } state;
    uint64_t next_id; /* the least holder that is yet to be tried */
    size_t from;
    size_t to;
};

static int by_id(const void *a, const void *b)
{
    return COMPARE(((const struct snapshot *)a)->id, ((const struct snapshot *)b)->id);
}

static bool waits_for_lock(const struct snapshot *fiber)
{
    return fiber->kind == WAIT_MUTEX || fiber->kind == WAIT_READ_LOCK ||
           fiber->kind == WAIT_WRITE_LOCK || fiber->kind == WAIT_ONCE;
}

/* The least id, from `from` on, of a fiber that this one is known to wait for; 0 if none. */
static uint64_t blocker_of(const struct deadlock *deadlock, const struct snapshot *fiber,
                           uint64_t from)
{
    if (fiber->kind == WAIT_JOIN)
        return fiber->target >= from ? fiber->target : 0;
    const struct hold *const hold =
        waits_for_lock(fiber) ? resources_holder(deadlock->resources, fiber->object, from) : NULL;
    return hold ? hold->holder : 0;
}

static void add_holders(struct report *report, const struct snapshot *fiber)
{
    const struct deadlock *const deadlock = container_of(report, struct deadlock, report);
    uint64_t id = 0;
    for (unsigned n = 0; waits_for_lock(fiber) && (id = blocker_of(deadlock, fiber, id + 1)); n++) {
        if (n == HOLDERS_NAMED) {
            text_printf(&report->text, " and others");
            break;
        }
        text_printf(&report->text, "%s fiber %" PRIu64, n ? " and" : ", held by", id);
    }
}

static void add_cycle(struct deadlock *deadlock, const struct search_mark *visits, size_t first)
{
    struct report *const report = &deadlock->report;
    const struct snapshot *const fibers = report->snapshots.items;
    text_printf(&report->text, "\ncycle:\n");
    size_t at = first;
    do {
        text_printf(&report->text, "    ");
        report_add_fiber(report, &fibers[at]);
        text_printf(&report->text, " ");
        report_add_wait(report, &fibers[at]);
        if (waits_for_lock(&fibers[at])) {
            text_printf(&report->text, ", held by ");
            report_add_fiber(report, &fibers[visits[at].to]);
        }
        text_printf(&report->text, "\n");
    } while ((at = visits[at].to) != first);
}

/* Returns a fiber that is on a cycle, or SIZE_MAX. The snapshots are in order of id. */
static size_t search_from(const struct deadlock *deadlock, struct search_mark *visits, size_t root)
{
    const struct snapshots *const all = &deadlock->report.snapshots;
    visits[root] = (struct search_mark){.state = ON_PATH, .from = SIZE_MAX};
    for (size_t at = root; at != SIZE_MAX;) {
        const struct snapshot key = {.id =
                                         blocker_of(deadlock, &all->items[at], visits[at].next_id)};
        if (key.id == 0) {
            visits[at].state = DONE;
            at = visits[at].from;
            continue;
        }
        visits[at].next_id = key.id + 1;
        const struct snapshot *const next =
            bsearch(&key, all->items, all->count, sizeof key, by_id);
        if (!next)
            continue;
        const size_t to = visits[at].to = (size_t)(next - all->items);
        if (visits[to].state == ON_PATH)
            return to;
        if (visits[to].state == UNSEEN) {
            visits[to] = (struct search_mark){.state = ON_PATH, .from = at};
            at = to;
        }
    }
    return SIZE_MAX;
}

static void add_first_cycle(struct deadlock *deadlock)
{
    struct snapshots *const all = &deadlock->report.snapshots;
    struct search_mark *const visits =
        all->count ? memory_zeroed(all->count, sizeof *visits) : NULL;
    if (!visits)
        return;
    qsort(all->items, all->count, sizeof *all->items, by_id);
    size_t found = SIZE_MAX;
    for (size_t root = 0; root < all->count && found == SIZE_MAX; root++) {
        if (visits[root].state == UNSEEN)
            found = search_from(deadlock, visits, root);
    }
    if (found != SIZE_MAX)
        add_cycle(deadlock, visits, found);
    free(visits);
}

static void remove_snapshot(struct snapshots *all, const struct twill_fiber *fiber)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].fiber == fiber) {
            free(all->items[i].name);
            all->items[i] = all->items[--all->count];
            return;
        }
    }
}

void simulation_report(struct worker *worker)
{
    static const char *const headlines[] = {
        [ENDED_BY_DEADLOCK] = "deadlock: no fiber can run",
        [ENDED_BY_LEAK] = "leak: the first fiber has returned, and these never end",
        [ENDED_BY_STEP_LIMIT] = "livelock: the run has not ended within max_steps",
        [ENDED_BY_TIME_LIMIT] = "hang: timers keep firing, but the run has not ended by max_time",
        [ENDED_BY_DIVERGENCE] = "not deterministic: here a second run parts from the first",
    };
    const struct simulation *const simulation = simulation_of(worker);
    const enum ending ending = simulation->run->ending;
    const bool still_idles = simulation->steps_at_last_idle > simulation->queue.steps / 2;
    const char *const headline =
        ending == ENDED_BY_STEP_LIMIT && still_idles
            ? "hang: timers keep firing, but the run has not ended within max_steps"
            : headlines[ending];
    struct deadlock deadlock = {{.now = simulation->now, .annotate = add_holders},
                                &simulation->resources};
    struct report *const report = &deadlock.report;
    text_printf(&report->text, "%s (seed %" PRIu64 ", step %" PRIu64 ", at ", headline,
                simulation->seed, simulation->queue.steps);
    text_duration(&report->text, simulation->now - SIMULATION_EPOCH);
    text_printf(&report->text, ")\n");
    if (report_begin(report, worker->scheduler, NULL)) {
        remove_snapshot(&report->snapshots, simulation->waiting_main);
        add_first_cycle(&deadlock);
        report_add_groups(report);
    }
    report_end(report);
    text_log(&report->text);
}
