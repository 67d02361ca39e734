#include "inspect/shutdown.h"

#include "base/log.h"
#include "inspect/report.h"
#include "os/clock.h"

static void report_culprits(const struct shutdown_watch *watch)
{
    struct scheduler *const scheduler = watch->scheduler;
    struct report report = {.is_brief = true};
    text_printf(&report.text, "a shutdown has waited ");
    text_duration(&report.text, clock_now() - watch->began);
    if (report_begin(&report, scheduler, NULL)) {
        report.now = clock_now();
        text_printf(&report.text, " for ");
        report_add_counts(&report, scheduler);
        report_add_groups(&report);
        /* It has only just ended, or what remains is the workers' own end. */
        if (report.snapshots.count == 0 && scheduler->hooks.count_posts(scheduler) == 0)
            text_free(&report.text);
    }
    report_end(&report);
    text_log(&report.text);
}

static void on_overdue(struct ticker *ticker)
{
    struct shutdown_watch *const watch = container_of(ticker, struct shutdown_watch, ticker);
    if (!watch->has_reported)
        report_culprits(watch);
    watch->has_reported = true;
    ticker->period = SHUTDOWN_PATIENCE;
}

void shutdown_watch_start(struct shutdown_watch *watch, struct scheduler *scheduler,
                          twill_time began)
{
    const int64_t left = MAX(began + watch->patience - clock_now(), 0);
    watch->scheduler = scheduler;
    watch->began = began;
    watch->ticker = (struct ticker){.role = "twill-shutdown", .period = left, .tick = on_overdue};
    watch->has_thread = ticker_start(&watch->ticker) == 0;
    if (!watch->has_thread && left == 0)
        log_text("a shutdown is overdue, and no thread could be started to say why");
}

void shutdown_watch_stop(struct shutdown_watch *watch)
{
    if (watch->has_thread)
        ticker_stop(&watch->ticker);
}
