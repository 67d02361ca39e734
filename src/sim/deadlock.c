/* The report on a simulation that cannot end: who waits for what, and any cycle among them. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "inspect/listing.h"
#include "sim/simulation.h"

enum { HOLDERS_NAMED = 8 };

struct report {
    struct listing listing;
    const struct ledger *ledger;
};

/* A fiber's state in the depth-first search for a cycle. */
struct visit {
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
static uint64_t blocker_of(const struct report *report, const struct snapshot *fiber, uint64_t from)
{
    if (fiber->kind == WAIT_JOIN)
        return fiber->target >= from ? fiber->target : 0;
    const struct hold *const hold =
        waits_for_lock(fiber) ? ledger_holder(report->ledger, fiber->object, from) : NULL;
    return hold ? hold->holder : 0;
}

static void add_holders(struct listing *listing, const struct snapshot *fiber)
{
    const struct report *const report = container_of(listing, struct report, listing);
    uint64_t id = 0;
    for (unsigned n = 0; waits_for_lock(fiber) && (id = blocker_of(report, fiber, id + 1)); n++) {
        if (n == HOLDERS_NAMED) {
            text_printf(&listing->text, " and others");
            break;
        }
        text_printf(&listing->text, "%s fiber %" PRIu64, n ? " and" : ", held by", id);
    }
}

static void add_cycle(struct report *report, const struct visit *visits, size_t first)
{
    struct listing *const listing = &report->listing;
    const struct snapshot *const fibers = listing->snapshots.items;
    text_printf(&listing->text, "\ncycle:\n");
    size_t at = first;
    do {
        text_printf(&listing->text, "    ");
        listing_add_fiber(listing, &fibers[at]);
        text_printf(&listing->text, " ");
        listing_add_wait(listing, &fibers[at]);
        if (waits_for_lock(&fibers[at])) {
            text_printf(&listing->text, ", held by ");
            listing_add_fiber(listing, &fibers[visits[at].to]);
        }
        text_printf(&listing->text, "\n");
    } while ((at = visits[at].to) != first);
}

/* Returns a fiber that is on a cycle, or SIZE_MAX. The snapshots are in order of id. */
static size_t search_from(const struct report *report, struct visit *visits, size_t root)
{
    const struct snapshots *const all = &report->listing.snapshots;
    visits[root] = (struct visit){.state = ON_PATH, .from = SIZE_MAX};
    for (size_t at = root; at != SIZE_MAX;) {
        const struct snapshot key = {.id = blocker_of(report, &all->items[at], visits[at].next_id)};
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
            visits[to] = (struct visit){.state = ON_PATH, .from = at};
            at = to;
        }
    }
    return SIZE_MAX;
}

static void add_first_cycle(struct report *report)
{
    struct snapshots *const all = &report->listing.snapshots;
    struct visit *const visits = all->count ? memory_zeroed(all->count, sizeof *visits) : NULL;
    if (!visits)
        return;
    qsort(all->items, all->count, sizeof *all->items, by_id);
    size_t found = SIZE_MAX;
    for (size_t root = 0; root < all->count && found == SIZE_MAX; root++) {
        if (visits[root].state == UNSEEN)
            found = search_from(report, visits, root);
    }
    if (found != SIZE_MAX)
        add_cycle(report, visits, found);
    free(visits);
}

static void leave_out(struct snapshots *all, const struct twill_fiber *fiber)
{
    for (size_t i = 0; i < all->count; i++) {
        if (all->items[i].fiber == fiber) {
            free(all->items[i].name);
            all->items[i] = all->items[--all->count];
            return;
        }
    }
}

void simulation_report(struct worker *worker, enum ending ending)
{
    static const char *const headlines[] = {
        [ENDED_BY_DEADLOCK] = "deadlock: no fiber can run",
        [ENDED_BY_LEAK] = "leak: the first fiber has returned, and these never end",
        [ENDED_BY_STEP_LIMIT] = "livelock: the run has not ended within max_steps",
    };
    const struct simulation *const simulation = simulation_of(worker);
    struct report report = {{.now = simulation->now, .annotate = add_holders}, &simulation->ledger};
    struct listing *const listing = &report.listing;
    text_printf(&listing->text, "%s (seed %" PRIu64 ", step %" PRIu64 ", at ", headlines[ending],
                simulation->seed, simulation->picker.steps);
    text_duration(&listing->text, simulation->now - SIMULATION_EPOCH);
    text_printf(&listing->text, ")\n");
    if (listing_begin(listing, worker->scheduler, NULL)) {
        leave_out(&listing->snapshots, simulation->lingerer);
        add_first_cycle(&report);
        listing_add_groups(listing);
    }
    listing_end(listing);
    text_log(&listing->text);
}
