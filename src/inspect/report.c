#include "inspect/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "inspect/handles.h"
#include "inspect/safe_read.h"
#include "os/clock.h"
#include "sync/select.h"

enum { FIBERS_NAMED_IN_A_GROUP = 20, CASES_NAMED = 8 };

/* A brief report begins no group past this size, and cuts names. */
enum { BRIEF_SIZE = 16 * 1024, BRIEF_NAME_SIZE = 64 };
/* A thread that computes answers only once it gets a CPU, and hundreds may be in line for one. */
#define BRIEF_CAPTURE_TIME (2 * TWILL_SEC)

struct group {
    const struct snapshot *members;
    size_t count;
    uint64_t least_id;
    unsigned rank;
};

static const char *const waits[WAIT_KINDS] = {
    [WAIT_SLEEP] = "sleeps",
    [WAIT_JOIN] = "waits to join fiber",
    [WAIT_SEND] = "waits to send on channel",
    [WAIT_RECV] = "waits to receive from channel",
    [WAIT_BROADCAST] = "waits for a broadcast to subscriber",
    [WAIT_SELECT] = "waits in a select",
    [WAIT_MUTEX] = "waits to lock mutex",
    [WAIT_READ_LOCK] = "waits to read-lock",
    [WAIT_WRITE_LOCK] = "waits to write-lock",
    [WAIT_COND] = "waits for condition",
    [WAIT_SEM] = "waits for semaphore",
    [WAIT_WAITGROUP] = "waits for wait group",
    [WAIT_ONCE] = "waits for once",
    [WAIT_SCOPE] = "waits for the children of scope",
    [WAIT_SCOPE_ROOM] = "waits for room in scope",
    [WAIT_PAUSE] = "waits to pause runtime",
    [WAIT_BLOCKING] = "waits for blocking job",
    [WAIT_READABLE] = "waits to read from handle",
    [WAIT_WRITABLE] = "waits to write to handle",
    [WAIT_ACCEPT] = "waits to accept on handle",
    [WAIT_POLL] = "waits to poll",
    [WAIT_FILE] = "waits for file",
    [WAIT_CHILD] = "waits for child process",
    [WAIT_CONNECT] = "waits to connect",
    [WAIT_CLOSE] = "waits to close handle",
    [WAIT_DESCRIPTOR] = "waits for descriptor",
    [WAIT_HOST] = "waits for host",
};

bool report_begin(struct report *report, struct scheduler *scheduler,
                  const struct twill_fiber *only)
{
    /* First, since the unwinder may take a tenth of a second to load. */
    snapshots_list(&report->snapshots, scheduler, only);
    if ((report->unwinder = unwinder_new())) {
        report->unwinder->caller = report->caller;
        if (report->is_brief)
            report->unwinder->waits_until = clock_now() + BRIEF_CAPTURE_TIME;
        snapshots_add_backtraces(&report->snapshots, scheduler, report->unwinder);
    }
    report->text.failed |= !report->unwinder || report->snapshots.incomplete;
    return !report->text.failed;
}

void report_end(struct report *report)
{
    snapshots_free(&report->snapshots);
    if (report->unwinder)
        unwinder_delete(report->unwinder);
}

void report_add_fiber(struct report *report, const struct snapshot *snapshot)
{
    text_printf(&report->text, "fiber %" PRIu64 "%s", snapshot->id, snapshot->name ? " " : "");
    if (snapshot->name)
        text_quote_start(&report->text, snapshot->name,
                         report->is_brief ? BRIEF_NAME_SIZE : SIZE_MAX);
}

static void add_cases(struct report *report, const struct snapshot *snapshot)
{
    static const char *const verbs[CASE_OPS] = {
        [TWILL_RECV] = "receive from",
        [TWILL_SEND] = "send on",
        [TWILL_READABLE] = "read from",
        [TWILL_WRITABLE] = "write to",
        [TWILL_POLLFD] = "poll",
        [TWILL_FIBER_ENDS] = "see the end of fiber",
        [TWILL_SCOPE_ENDS] = "see the end of scope",
        [TWILL_SIGNAL] = "take a signal in set",
        [TWILL_BROADCAST] = "get a broadcast to subscriber",
    };
    struct selection selection;
    if (!safe_read(&selection, (uintptr_t)snapshot->object, sizeof selection))
        return;
    pid_t child;
    if (safe_read(&child, (uintptr_t)&selection.context->child, sizeof child) && child > 0)
        text_printf(&report->text, " for child process %d", (int)child);
    for (uint32_t n = 0; n < MIN(selection.live, CASES_NAMED); n++) {
        uint16_t index;
        twill_case one;
        if (!safe_read(&index, (uintptr_t)selection.order + n * sizeof index, sizeof index) ||
            !safe_read(&one, (uintptr_t)selection.cases + index * sizeof one, sizeof one) ||
            (size_t)one.op >= ARRAY_LENGTH(verbs))
            return;
        text_printf(&report->text, " %s %s", n ? "or" : "to", verbs[one.op]);
        uint64_t id;
        if (one.op == TWILL_FIBER_ENDS && safe_read(&id, (uintptr_t)&one.fiber->id, sizeof id))
            text_printf(&report->text, " %" PRIu64, id);
        else
            text_printf(&report->text, " %p", (void *)one.chan);
        if (one.op == TWILL_READABLE || one.op == TWILL_WRITABLE)
            handle_describe(&report->text, one.io, snapshot);
    }
    if (selection.live > CASES_NAMED)
        text_printf(&report->text, " or %u more", selection.live - CASES_NAMED);
}

static bool is_on_a_handle(enum wait_kind kind)
{
    return kind == WAIT_READABLE || kind == WAIT_WRITABLE || kind == WAIT_ACCEPT ||
           kind == WAIT_FILE || kind == WAIT_CLOSE;
}

void report_add_wait(struct report *report, const struct snapshot *snapshot)
{
    struct text *const text = &report->text;
    const char *const wait = snapshot->kind < WAIT_KINDS ? waits[snapshot->kind] : NULL;
    /* A busy connection's fiber has been woken since the snapshot, but is mostly back by now. */
    struct snapshot latest = *snapshot;
    latest.serial = snapshot_latest_serial(snapshot);
    text_printf(text, "%s", wait ? wait : "waits");
    if (snapshot->kind == WAIT_JOIN) {
        text_printf(text, " %" PRIu64, snapshot->target);
    } else if (snapshot->kind == WAIT_CHILD || snapshot->kind == WAIT_DESCRIPTOR) {
        text_printf(text, " %" PRIuPTR, (uintptr_t)snapshot->object);
    } else if (snapshot->kind == WAIT_HOST) {
        /* The object is its name, and only the simulation's own thread can be asking. */
        text_printf(text, " %s", (const char *)snapshot->object);
    } else if (snapshot->kind == WAIT_SELECT) {
        add_cases(report, &latest);
    } else if (snapshot->kind == WAIT_CONNECT) {
        handle_describe_connect(text, &latest);
    } else if (snapshot->object) {
        text_printf(text, " ");
        symbols_describe(&report->unwinder->symbols, text, snapshot->object);
        if (is_on_a_handle(snapshot->kind))
            handle_describe(text, snapshot->object, &latest);
    }
}

static void add_place(struct report *report, const char *prefix, const struct place *place)
{
    text_printf(&report->text, "    %s", prefix);
    place_describe(&report->text, place);
    text_printf(&report->text, "\n");
}

/* Hides twill's own frames, except public calls and, with `shows_internals`, the innermost run. */
static void add_frames(struct report *report, const struct backtrace *trace, bool shows_internals)
{
    const char *interposed = NULL; /* the outermost of a run, which is what the program called */
    for (size_t i = 0; i < trace->count; i++) {
        struct place places[MAX_INLINED];
        const size_t count = symbols_places(&report->unwinder->symbols, trace->pcs[i], places);
        for (const struct place *place = places; place < places + count; place++) {
            const bool is_public = place->function && strncmp(place->function, "twill_", 6) == 0;
            shows_internals &= place->is_internal;
            if (interposed && !place->is_interposed)
                text_printf(&report->text, "    %s\n", interposed);
            interposed = place->is_interposed && !shows_internals ? place->function : NULL;
            if (!place->is_internal || shows_internals)
                add_place(report, "", place);
            else if (is_public)
                text_printf(&report->text, "    %s\n", place->function);
        }
    }
    if (!trace->is_complete)
        text_printf(&report->text, "    ...\n");
}

void report_add_stack(struct report *report, const struct snapshot *snapshot)
{
    struct symbols *const symbols = &report->unwinder->symbols;
    struct place places[MAX_INLINED];
    if (snapshot->backtrace)
        add_frames(report, snapshot->backtrace, snapshot->state == FIBER_RUNNING);
    /* The backtrace may lack the fiber's own function, if that ended in a tail call. */
    const struct place entry = places[symbols_places(symbols, snapshot->fn, places) - 1];
    if (!entry.is_internal && (!snapshot->backtrace || !entry.function))
        add_place(report, "runs ", &entry);
    const size_t count = symbols_places(symbols, snapshot->spawn_site - 1, places);
    size_t site = 0;
    while (site < count && places[site].is_internal)
        site++;
    if (entry.is_internal || !entry.function)
        text_printf(&report->text, "    spawned by ");
    else
        text_printf(&report->text, "    %s was spawned by ", entry.function);
    place_describe(&report->text, &places[site < count ? site : 0]);
    text_printf(&report->text, "\n");
}

static void add_stretch(struct report *report, const struct snapshot *snapshot)
{
    struct stretch stretch;
    if (!snapshot->stretch || !safe_read(&stretch, snapshot->stretch, sizeof stretch) ||
        stretch.deadline == TWILL_FOREVER)
        return;
    if (stretch.deadline <= report->now) {
        text_printf(&report->text, "(past its deadline) ");
        return;
    }
    text_printf(&report->text, "(deadline in ");
    text_duration(&report->text, stretch.deadline - report->now);
    text_printf(&report->text, ") ");
}

static void add_line(struct report *report, const struct snapshot *snapshot)
{
    struct text *const text = &report->text;
    report_add_fiber(report, snapshot);
    text_printf(text, snapshot->is_cancelled ? " (cancelled) " : " ");
    add_stretch(report, snapshot);
    if (snapshot->state == FIBER_WAITING) {
        report_add_wait(report, snapshot);
        if (!snapshot->stack_top)
            text_printf(text, " with no stack");
        if (snapshot->agent.is_own_thread)
            text_printf(text, " on its own thread %d", (int)snapshot->agent.handle.id);
        if (report->annotate)
            report->annotate(report, snapshot);
        text_printf(text, ", for ");
        text_duration(text, report->now - snapshot->since);
    } else if (snapshot->agent.is_own_thread) {
        text_printf(text, "is running on its own thread %d", (int)snapshot->agent.handle.id);
    } else if (snapshot->state == FIBER_RUNNING) {
        text_printf(text, "is running on worker %u", snapshot->worker);
    } else {
        text_printf(text, snapshot->state == FIBER_NEW ? "has yet to start" : "is ready to run");
    }
    text_printf(text, "\n");
}

void report_add_counts(struct report *report, struct scheduler *scheduler)
{
    size_t counts[FIBER_STATES] = {0};
    for (size_t i = 0; i < report->snapshots.count; i++)
        counts[report->snapshots.items[i].state]++;
    text_printf(
        &report->text, "fibers %zu (running %zu, waiting %zu, ready %zu), queued posts %zu\n",
        report->snapshots.count, counts[FIBER_RUNNING], counts[FIBER_WAITING],
        counts[FIBER_RUNNABLE] + counts[FIBER_NEW], scheduler->hooks.count_posts(scheduler));
}

static uint64_t user_hash_of(const struct snapshot *snapshot)
{
    return snapshot->backtrace ? snapshot->backtrace->user_hash : 0;
}

static int compare_stacks(const struct snapshot *a, const struct snapshot *b)
{
    const uintptr_t left[] = {a->state, a->kind, a->fn, a->spawn_site, user_hash_of(a)};
    const uintptr_t right[] = {b->state, b->kind, b->fn, b->spawn_site, user_hash_of(b)};
    return memcmp(left, right, sizeof left);
}

static int by_stack_then_age(const void *left, const void *right)
{
    const struct snapshot *const a = left;
    const struct snapshot *const b = right;
    const int order = compare_stacks(a, b);
    if (order != 0)
        return order;
    return a->since != b->since ? COMPARE(a->since, b->since) : COMPARE(a->id, b->id);
}

/* Where groups may be left out, those that hold a thread go first, as others often wait for them.
 */
static unsigned rank_of(const struct report *report, const struct snapshot *snapshot)
{
    const bool holds_a_helper = snapshot->kind == WAIT_BLOCKING || snapshot->kind == WAIT_FILE;
    return 2 * (unsigned)snapshot->state + !(report->is_brief && holds_a_helper);
}

static int by_rank_then_id(const void *left, const void *right)
{
    const struct group *const a = left;
    const struct group *const b = right;
    const int order = COMPARE(a->rank, b->rank);
    return order != 0 ? order : COMPARE(a->least_id, b->least_id);
}

static void add_group(struct report *report, const struct group *group)
{
    text_printf(&report->text, "\n");
    if (group->count > 1)
        text_printf(&report->text, "%zu fibers with the same stack:\n", group->count);
    for (size_t i = 0; i < MIN(group->count, FIBERS_NAMED_IN_A_GROUP); i++)
        add_line(report, &group->members[i]);
    if (group->count > FIBERS_NAMED_IN_A_GROUP)
        text_printf(&report->text, "and %zu more\n", group->count - FIBERS_NAMED_IN_A_GROUP);
    report_add_stack(report, group->members);
}

void report_add_groups(struct report *report)
{
    struct snapshot *const all = report->snapshots.items;
    const size_t total = report->snapshots.count;
    if (total == 0)
        return;
    struct group *const groups = memory_zeroed(total, sizeof *groups);
    if (!groups) {
        report->text.failed = true;
        return;
    }
    qsort(all, total, sizeof *all, by_stack_then_age);
    size_t count = 0;
    for (size_t i = 0; i < total; i++) {
        if (i == 0 || compare_stacks(&all[i - 1], &all[i]) != 0)
            groups[count++] = (struct group){&all[i], 0, UINT64_MAX, rank_of(report, &all[i])};
        groups[count - 1].count++;
        groups[count - 1].least_id = MIN(groups[count - 1].least_id, all[i].id);
    }
    qsort(groups, count, sizeof *groups, by_rank_then_id);
    size_t left = total;
    for (size_t i = 0; i < count && !(report->is_brief && report->text.length >= BRIEF_SIZE); i++) {
        add_group(report, &groups[i]);
        left -= groups[i].count;
    }
    if (left > 0)
        text_printf(&report->text, "\nand %zu more with other stacks\n", left);
    free(groups);
    if (!report->unwinder->works)
        text_printf(&report->text, "\nBacktraces need libdw.so.1, from elfutils, /proc, free "
                                   "descriptors, and 256 MiB of address space.\n");
}
