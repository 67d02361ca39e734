#include "inspect/stall.h"

#include <stdlib.h>

#include "base/memory.h"
#include "inspect/listing.h"
#include "inspect/ticker.h"
#include "os/clock.h"

enum { LOOKS_PER_LIMIT = 4 };

/* The turn that a worker was in at the last look. */
struct turn {
    const struct twill_fiber *fiber;
    uint64_t number;
    twill_time first_seen;
    bool reported;
};

struct stall_watch {
    struct ticker ticker;
    struct scheduler *scheduler;
    int64_t limit;
    struct turn turns[TWILL_MAX_WORKERS];
};

static bool goes_on(const struct turn *turn, const struct worker *worker)
{
    return snapshot_on(worker) == turn->fiber && worker_turns(worker) == turn->number;
}

static void report(const struct worker *worker, const struct turn *turn, twill_time now)
{
    struct listing listing = {0};
    if (listing_begin(&listing, worker->scheduler, turn->fiber) && listing.snapshots.count == 1) {
        struct snapshot *const snapshot = listing.snapshots.items;
        /* Where it is now says nothing about a stall that is over. */
        if (!goes_on(turn, worker))
            snapshot->backtrace = NULL;
        listing_add_fiber(&listing, snapshot);
        text_printf(&listing.text, " has held worker %u for ", worker->index);
        text_duration(&listing.text, now - turn->first_seen);
        text_printf(&listing.text, "\n");
        listing_add_stack(&listing, snapshot);
    } else {
        text_printf(&listing.text, "a fiber held worker %u for ", worker->index);
        text_duration(&listing.text, now - turn->first_seen);
        text_printf(&listing.text, ", and has ended");
    }
    listing_end(&listing);
    text_log(&listing.text);
}

static void look(struct ticker *ticker)
{
    struct stall_watch *const watch = container_of(ticker, struct stall_watch, ticker);
    for (uint32_t i = 0; i < scheduler_worker_slots(watch->scheduler); i++) {
        const struct worker *const worker = watch->scheduler->workers[i];
        struct turn *const turn = &watch->turns[i];
        const twill_time now = clock_now();
        if (!goes_on(turn, worker)) {
            *turn = (struct turn){snapshot_on(worker), worker_turns(worker), 0, false};
            turn->first_seen = clock_now();
        } else if (turn->fiber && !turn->reported && now - turn->first_seen >= watch->limit) {
            turn->reported = true;
            report(worker, turn, now);
        }
    }
}

int stall_watch_start(struct stall_watch **out, struct scheduler *scheduler, int64_t limit)
{
    struct stall_watch *const watch = memory_zeroed(1, sizeof *watch);
    if (!watch)
        return -ENOMEM;
    watch->scheduler = scheduler;
    watch->limit = limit;
    watch->ticker = (struct ticker){
        .role = "twill-stalls", .period = MAX(limit / LOOKS_PER_LIMIT, TWILL_MS), .tick = look};
    const int error = ticker_start(&watch->ticker);
    if (error)
        free(watch);
    else
        *out = watch;
    return error;
}

void stall_watch_stop(struct stall_watch *watch)
{
    ticker_stop(&watch->ticker);
    free(watch);
}
