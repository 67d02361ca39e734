#include "inspect/stall.h"

#include <stdlib.h>

#include "base/memory.h"
#include "inspect/report.h"
#include "inspect/ticker.h"
#include "os/clock.h"
#include "os/thread.h"

enum { CHECKS_PER_LIMIT = 4 };

/* The turn that a worker was in at the last check. */
struct turn {
    const struct twill_fiber *fiber;
    uint64_t number;
    twill_time first_seen;
    bool is_due; /* for a report */
    bool reported;
};

struct stall_watch {
    struct ticker ticker;
    struct scheduler *scheduler;
    int64_t limit;
    struct turn turns[TWILL_MAX_WORKERS];
};

static bool is_still_running(const struct turn *turn, const struct worker *worker)
{
    return snapshot_running_fiber(worker) == turn->fiber && worker_turns(worker) == turn->number;
}

static void report_stall(const struct worker *worker, const struct turn *turn, twill_time now)
{
    struct report report = {0};
    if (report_begin(&report, worker->scheduler, turn->fiber) && report.snapshots.count == 1) {
        struct snapshot *const snapshot = report.snapshots.items;
        /* If the stall is over, the backtrace would show some later place. */
        if (!is_still_running(turn, worker))
            snapshot->backtrace = NULL;
        report_add_fiber(&report, snapshot);
        text_printf(&report.text, " has held worker %u for ", worker->index);
        text_duration(&report.text, now - turn->first_seen);
        text_printf(&report.text, "\n");
        report_add_stack(&report, snapshot);
    } else {
        text_printf(&report.text, "a fiber held worker %u for ", worker->index);
        text_duration(&report.text, now - turn->first_seen);
        text_printf(&report.text, ", and has ended");
    }
    report_end(&report);
    text_log(&report.text);
}

static void check_workers(struct ticker *ticker)
{
    struct stall_watch *const watch = container_of(ticker, struct stall_watch, ticker);
    for (uint32_t i = 0; i < scheduler_worker_slots(watch->scheduler); i++) {
        const struct worker *const worker = watch->scheduler->workers[i];
        struct turn *const turn = &watch->turns[i];
        const twill_time now = clock_now();
        if (!is_still_running(turn, worker)) {
            *turn = (struct turn){snapshot_running_fiber(worker), worker_turns(worker), 0, false,
                                  false};
            turn->first_seen = clock_now();
        } else if (turn->fiber && !turn->reported && now - turn->first_seen >= watch->limit) {
            turn->is_due = turn->reported = true;
        }
    }
    /* Apart, as a report is slow, and the other stalls may end meanwhile. */
    const twill_time now = clock_now();
    for (uint32_t i = 0; i < scheduler_worker_slots(watch->scheduler); i++) {
        if (watch->turns[i].is_due)
            report_stall(watch->scheduler->workers[i], &watch->turns[i], now);
        watch->turns[i].is_due = false;
    }
}

int stall_watch_start(struct stall_watch **out, struct scheduler *scheduler, int64_t limit)
{
    struct stall_watch *const watch = memory_zeroed(1, sizeof *watch);
    if (!watch)
        return -ENOMEM;
    watch->scheduler = scheduler;
    watch->limit = limit;
    watch->ticker = (struct ticker){.role = "twill-stalls",
                                    .period = MAX(limit / CHECKS_PER_LIMIT, TWILL_MS),
                                    .tick = check_workers};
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

struct crowd_report {
    struct scheduler *scheduler;
    const char *headline;
    struct parker *has_read;
};

static void report_crowd(struct crowd_report order)
{
    struct report report = {.snapshots.running_only = true, .is_brief = true};
    text_printf(&report.text, "%s\n", order.headline);
    if (report_begin(&report, order.scheduler, NULL))
        report_add_groups(&report);
    report_end(&report);
    (void)parker_unpark(order.has_read);
    text_log(&report.text);
}

static void *reporter_main(void *arg)
{
    const struct crowd_report order = *(const struct crowd_report *)arg;
    free(arg);
    (void)pthread_setname_np(pthread_self(), "twill-report");
    report_crowd(order);
    return NULL;
}

void stall_report_all(struct scheduler *scheduler, const char *headline, struct parker *has_read)
{
    const struct crowd_report order = {scheduler, headline, has_read};
    struct crowd_report *const copy = memory_alloc(sizeof *copy);
    pthread_t thread;
    if (copy)
        *copy = order;
    if (copy && thread_start(&thread, reporter_main, copy) == 0) {
        pthread_detach(thread);
        return;
    }
    free(copy);
    report_crowd(order);
}
