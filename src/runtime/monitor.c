#include "runtime/monitor.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/sched/idle.h"
#include "core/sched/spare.h"
#include "inspect/stall.h"
#include "os/clock.h"
#include "os/thread.h"
#include "runtime/census.h"

#define WORK_WAITS "work is waiting for stuck workers, and "
#define INDEX_ADVICE                                                                              \
    "for a worker index, which stuck fibers hold: size per-worker state for the spares too, and " \
    "set spares_have_indexes"

/* Why work waits with every worker stuck. */
enum shortage { NO_SHORTAGE, SHORT_OF_CAP, SHORT_OF_THREADS, SHORT_OF_CPUS };

/* The first three are under the control lock, and the rest are the thread's own. */
struct monitor {
    pthread_t thread;
    bool has_thread;
    bool has_returned; /* or is about to, with no more need of the lock */
    int64_t period;
    twill_time crowded_at;
    bool has_called_up;
    twill_time short_since; /* 0 while there is no shortage */
    twill_time quiet_until; /* a shortage before this is the one that has been reported */
    bool has_reported_index_wait;
    bool is_reporting;
    struct parker report_has_read;
    struct census census;
};

static uint32_t regular_count(const struct census *census)
{
    return load_relaxed(&census->scheduler->worker_count);
}

static bool has_posts(const struct census *census)
{
    return census->scheduler->hooks.count_posts(census->scheduler) > 0;
}

static enum shortage call_up(struct monitor *monitor, enum worker_duty duty)
{
    const int error = spare_call_up(monitor->census.scheduler, duty);
    monitor->has_called_up |= !error;
    return !error ? NO_SHORTAGE : error == -ENOSPC ? SHORT_OF_CAP : SHORT_OF_THREADS;
}

/* A computing spare leaves once its turn is over, and counts as running until then. */
static void dismiss_surplus(struct census *census)
{
    for (uint32_t i = census->slots; i-- > 0;) {
        struct worker *const worker = census->scheduler->workers[i];
        const enum standing standing = census->standings[i];
        if (!spare_is_on_duty(worker) || worker == census->extra || standing == STANDING_ABSENT)
            continue;
        const bool is_surplus = census_running(census) > regular_count(census) ||
                                (standing == STANDING_IDLE && census->counts[STANDING_IDLE] > 1);
        const bool dismisses = is_surplus && standing != STANDING_BLOCKED;
        spare_assign(worker, dismisses ? DUTY_DISMISSED : DUTY_SPARE);
        if (dismisses && standing != STANDING_COMPUTING)
            census->counts[standing]--;
    }
}

/* Every CPU is taken by a long computation. */
static enum shortage serve_events(struct monitor *monitor, twill_time now)
{
    const struct census *const census = &monitor->census;
    const uint32_t computing = census->counts[STANDING_COMPUTING];
    const uint32_t most = 2 * regular_count(census);
    /* The last within that bound is kept for timers and I/O, unless it is the first too. */
    const bool takes_others = computing + 1 < most || most == 2;
    const enum worker_duty duty = takes_others       ? DUTY_EVENTS_AND_POSTS
                                  : computing < most ? DUTY_EVENTS
                                                     : DUTY_SHORT_EVENTS;
    const bool can_screen = census_note_long_functions(census);
    const struct short_work found = census_find_short_work(census, takes_others);
    const bool others_wait =
        found.has_others || (has_posts(census) && inbox_is_empty(&census->scheduler->orphans));
    const bool has_work = found.has_events || (others_wait && takes_others);
    monitor->crowded_at = now;
    if (census->extra) {
        spare_assign(census->extra, duty);
        if (has_work)
            idle_wake_worker(census->extra);
    } else if (has_work || census_finds_events(census, now)) {
        return computing < most || can_screen ? call_up(monitor, duty) : SHORT_OF_CPUS;
    }
    const bool is_short = (others_wait && !takes_others) || (census_finds_standstill(census, now) &&
                                                             census_finds_queued_fibers(census));
    return is_short ? SHORT_OF_CPUS : NO_SHORTAGE;
}

static enum shortage replace_blocked(struct monitor *monitor, twill_time now)
{
    const struct census *const census = &monitor->census;
    const bool has_idle = census->counts[STANDING_IDLE] > 0;
    uint32_t running = census_running(census);
    if (census->extra && running < regular_count(census)) {
        spare_assign(census->extra, DUTY_SPARE);
        return NO_SHORTAGE;
    }
    /* It stays through the gaps between one computation of a batch and the next. */
    if (census->extra && (has_idle || now - monitor->crowded_at > 3 * LONGEST_WATCH_PERIOD))
        spare_assign(census->extra, DUTY_DISMISSED);
    if (has_idle || running >= regular_count(census) ||
        !(census_finds_queued_fibers(census) || has_posts(census) ||
          census_finds_events(census, now)))
        return NO_SHORTAGE;
    enum shortage shortage = NO_SHORTAGE;
    for (; running < regular_count(census) && !shortage; running++)
        shortage = call_up(monitor, DUTY_SPARE);
    return census_available(census) > 0 || monitor->has_called_up ? NO_SHORTAGE : shortage;
}

/* True once for each shortage that lasts. */
static bool is_time_to_report(struct monitor *monitor, enum shortage shortage, twill_time now)
{
    if (!shortage || !monitor->short_since)
        monitor->short_since = shortage ? now : 0;
    if (!shortage || now - monitor->short_since < SHORTAGE_REPORT_AFTER)
        return false;
    const bool is_new = now >= monitor->quiet_until;
    monitor->quiet_until = now + SHORTAGE_OVER_AFTER;
    return is_new;
}

static const char *headline_for(const struct scheduler *scheduler, enum shortage shortage)
{
    if (load_relaxed(&scheduler->spares.has_index_waiters))
        return WORK_WAITS "some of those are waiting " INDEX_ADVICE;
    if (shortage == SHORT_OF_THREADS)
        return WORK_WAITS "no thread can be started for a spare: raise the limits on threads and "
                          "memory";
    if (shortage == SHORT_OF_CPUS)
        return WORK_WAITS "more threads would not help: call twill_yield in long computations";
    return scheduler->spares.most > 0
               ? WORK_WAITS "the spares have reached their cap: raise the option max_spare_workers"
               : WORK_WAITS "a runtime with worker hooks gets no spares until it sets "
                            "spares_have_indexes";
}

static void await_reporter(struct monitor *monitor)
{
    if (monitor->is_reporting)
        (void)parker_park(&monitor->report_has_read, TWILL_FOREVER);
    monitor->is_reporting = false;
}

static void report(struct monitor *monitor, const char *headline)
{
    await_reporter(monitor);
    monitor->is_reporting = true;
    stall_report_all(monitor->census.scheduler, headline, &monitor->report_has_read);
}

static void report_if_due(struct monitor *monitor, enum shortage shortage, twill_time now)
{
    const struct scheduler *const scheduler = monitor->census.scheduler;
    if (is_time_to_report(monitor, shortage, now))
        report(monitor, headline_for(scheduler, shortage));
    if (load_relaxed(&scheduler->spares.has_long_index_wait) && !monitor->has_reported_index_wait) {
        monitor->has_reported_index_wait = true;
        report(monitor, "a fiber is waiting " INDEX_ADVICE);
    }
}

static enum shortage act_on_census(struct monitor *monitor, twill_time now)
{
    struct census *const census = &monitor->census;
    census_take(census, now);
    monitor->has_called_up = false;
    dismiss_surplus(census);
    const bool is_crowded = census->counts[STANDING_COMPUTING] >= regular_count(census) &&
                            census_available(census) == 0;
    return is_crowded ? serve_events(monitor, now) : replace_blocked(monitor, now);
}

/* It stays for a period after an alarm, so that a busy runtime need not wake it each time. */
static twill_time next_look(struct monitor *monitor, bool was_raised)
{
    const struct census *const census = &monitor->census;
    const bool is_calm = !monitor->has_called_up && (census->counts[STANDING_BLOCKED] == 0 ||
                                                     census->counts[STANDING_IDLE] > 0);
    monitor->period = is_calm ? MIN(2 * monitor->period, LONGEST_WATCH_PERIOD) : WATCH_PERIOD;
    /* New spares are likely to block as the others did, and a crowd of such calls needs many. */
    if (monitor->has_called_up)
        return clock_now() + STUCK_AFTER + STUCK_AFTER / 2;
    if (was_raised || census->counts[STANDING_IDLE] == 0 || census->extra ||
        !alarm_switch_off(&census->scheduler->all_busy))
        return clock_now() + monitor->period;
    monitor->period = WATCH_PERIOD / 2;
    return census->spares_on_duty > 0 ? clock_now() + DISMISSAL_PERIOD : TWILL_FOREVER;
}

/* With the control lock, which it drops meanwhile. */
static void look_and_sleep(struct monitor *monitor)
{
    struct scheduler *const scheduler = monitor->census.scheduler;
    const bool was_raised = alarm_hear(&scheduler->all_busy);
    const twill_time now = clock_now();
    const enum shortage shortage = act_on_census(monitor, now);
    pthread_mutex_unlock(&scheduler->control);
    report_if_due(monitor, shortage, now);
    (void)parker_park(&scheduler->all_busy.listener, next_look(monitor, was_raised));
    pthread_mutex_lock(&scheduler->control);
}

static void *monitor_main(void *arg)
{
    struct monitor *const monitor = arg;
    struct scheduler *const scheduler = monitor->census.scheduler;
    (void)pthread_setname_np(pthread_self(), "twill-monitor");
    (void)clock_drop_slack();
    /* A resize may have started it from a worker that is bound to one CPU. */
    if (scheduler->binds_workers)
        cpus_confine(&scheduler->worker_attrs.cpus);
    pthread_mutex_lock(&scheduler->control);
    while (scheduler->spares.are_allowed && !load_relaxed(&scheduler->stopping))
        look_and_sleep(monitor);
    for (uint32_t i = 0; i < scheduler_worker_slots(scheduler); i++) {
        if (spare_is_on_duty(scheduler->workers[i]))
            spare_assign(scheduler->workers[i], DUTY_DISMISSED);
    }
    monitor->has_returned = true;
    pthread_mutex_unlock(&scheduler->control);
    return NULL;
}

int monitor_start(struct scheduler *scheduler)
{
    if (!scheduler->monitor && !(scheduler->monitor = memory_zeroed(1, sizeof(struct monitor))))
        return -ENOMEM;
    struct monitor *const monitor = scheduler->monitor;
    if (monitor->has_thread && !monitor->has_returned)
        return 0;
    if (monitor->has_thread)
        thread_join(monitor->thread);
    monitor->census.scheduler = scheduler;
    monitor->has_returned = false;
    monitor->period = WATCH_PERIOD / 2;
    const int error = thread_start(&monitor->thread, monitor_main, monitor);
    monitor->has_thread = !error;
    return error;
}

void monitor_join(struct scheduler *scheduler)
{
    if (scheduler->monitor && scheduler->monitor->has_thread)
        thread_join(scheduler->monitor->thread);
    if (scheduler->monitor)
        await_reporter(scheduler->monitor);
    free(scheduler->monitor);
}
