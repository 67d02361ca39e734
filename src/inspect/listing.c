#include "inspect/listing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "inspect/peek.h"
#include "sync/select.h"

enum { FIBERS_NAMED_IN_A_GROUP = 20, CASES_NAMED = 8 };

struct group {
    const struct snapshot *members;
    size_t count;
    uint64_t least_id;
};

static const char *const waits[WAIT_KINDS] = {
    [WAIT_SLEEP] = "sleeps",
    [WAIT_JOIN] = "waits to join fiber",
    [WAIT_SEND] = "waits to send on channel",
    [WAIT_RECV] = "waits to receive from channel",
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
    [WAIT_POLL] = "waits to poll",
    [WAIT_FILE] = "waits for file",
    [WAIT_SIGNAL] = "waits for a signal in set",
    [WAIT_CHILD] = "waits for child process",
    [WAIT_CONNECT] = "waits to connect",
    [WAIT_CLOSE] = "waits to close handle",
};

bool listing_begin(struct listing *listing, struct scheduler *scheduler,
                   const struct twill_fiber *only)
{
    if ((listing->unwinder = unwinder_new())) {
        listing->unwinder->caller = listing->caller;
        snapshots_take(&listing->snapshots, scheduler, only, listing->unwinder);
    }
    listing->text.failed |= !listing->unwinder || listing->snapshots.incomplete;
    return !listing->text.failed;
}

void listing_end(struct listing *listing)
{
    snapshots_free(&listing->snapshots);
    if (listing->unwinder)
        unwinder_delete(listing->unwinder);
}

void listing_add_fiber(struct listing *listing, const struct snapshot *snapshot)
{
    text_printf(&listing->text, "fiber %" PRIu64 "%s", snapshot->id, snapshot->name ? " " : "");
    if (snapshot->name)
        text_quote(&listing->text, snapshot->name, QUOTE_AS_JSON);
}

static void add_cases(struct listing *listing, const void *object)
{
    static const char *const verbs[] = {"receive from", "send on", "read from", "write to", "poll"};
    struct selection selection;
    if (!peek(&selection, (uintptr_t)object, sizeof selection))
        return;
    for (uint32_t n = 0; n < MIN(selection.live, CASES_NAMED); n++) {
        uint16_t index;
        twill_case one;
        if (!peek(&index, (uintptr_t)selection.order + n * sizeof index, sizeof index) ||
            !peek(&one, (uintptr_t)selection.cases + index * sizeof one, sizeof one) ||
            (size_t)one.op >= ARRAY_LENGTH(verbs))
            return;
        text_printf(&listing->text, " %s %s %p", n ? "or" : "to", verbs[one.op], (void *)one.chan);
    }
    if (selection.live > CASES_NAMED)
        text_printf(&listing->text, " or %u more", selection.live - CASES_NAMED);
}

void listing_add_wait(struct listing *listing, const struct snapshot *snapshot)
{
    struct text *const text = &listing->text;
    const char *const wait = snapshot->kind < WAIT_KINDS ? waits[snapshot->kind] : NULL;
    text_printf(text, "%s", wait ? wait : "waits");
    if (snapshot->kind == WAIT_JOIN) {
        text_printf(text, " %" PRIu64, snapshot->target);
    } else if (snapshot->kind == WAIT_CHILD) {
        text_printf(text, " %" PRIuPTR, (uintptr_t)snapshot->object);
    } else if (snapshot->kind == WAIT_SELECT) {
        add_cases(listing, snapshot->object);
    } else if (snapshot->object && snapshot->kind != WAIT_CONNECT) {
        text_printf(text, " ");
        symbols_describe(&listing->unwinder->symbols, text, snapshot->object);
    }
}

static void add_place(struct listing *listing, const char *prefix, const struct place *place)
{
    text_printf(&listing->text, "    %s", prefix);
    place_describe(&listing->text, place);
    text_printf(&listing->text, "\n");
}

/* Of twill's own frames it shows the public calls, and where a running fiber has got to. */
static void add_frames(struct listing *listing, const struct backtrace *trace, bool shows_insides)
{
    for (size_t i = 0; i < trace->count; i++) {
        struct place places[MAX_INLINED];
        const size_t count = symbols_places(&listing->unwinder->symbols, trace->pcs[i], places);
        for (const struct place *place = places; place < places + count; place++) {
            const bool is_public = place->function && strncmp(place->function, "twill_", 6) == 0;
            shows_insides &= place->is_internal;
            if (!place->is_internal || shows_insides)
                add_place(listing, "", place);
            else if (is_public)
                text_printf(&listing->text, "    %s\n", place->function);
        }
    }
    if (!trace->is_whole)
        text_printf(&listing->text, "    ...\n");
}

void listing_add_stack(struct listing *listing, const struct snapshot *snapshot)
{
    struct symbols *const symbols = &listing->unwinder->symbols;
    struct place places[MAX_INLINED];
    if (snapshot->backtrace)
        add_frames(listing, snapshot->backtrace, snapshot->state == FIBER_RUNNING);
    /* The backtrace may lack the fiber's own function, if that ended in a tail call. */
    const struct place entry = places[symbols_places(symbols, snapshot->fn, places) - 1];
    if (!entry.is_internal && (!snapshot->backtrace || !entry.function))
        add_place(listing, "runs ", &entry);
    (void)symbols_places(symbols, snapshot->spawn_site - 1, places);
    if (entry.is_internal || !entry.function)
        text_printf(&listing->text, "    spawned by ");
    else
        text_printf(&listing->text, "    %s was spawned by ", entry.function);
    place_describe(&listing->text, &places[0]);
    text_printf(&listing->text, "\n");
}

static void add_line(struct listing *listing, const struct snapshot *snapshot)
{
    struct text *const text = &listing->text;
    listing_add_fiber(listing, snapshot);
    text_printf(text, snapshot->is_cancelled ? " (cancelled) " : " ");
    if (snapshot->state == FIBER_WAITING) {
        listing_add_wait(listing, snapshot);
        if (listing->annotate)
            listing->annotate(listing, snapshot);
        text_printf(text, ", for ");
        text_duration(text, listing->now - snapshot->since);
    } else if (snapshot->state == FIBER_RUNNING) {
        text_printf(text, "is running on worker %u", snapshot->worker);
    } else {
        text_printf(text, snapshot->state == FIBER_NEW ? "has yet to start" : "is ready to run");
    }
    text_printf(text, "\n");
}

static uint64_t likeness_of(const struct snapshot *snapshot)
{
    return snapshot->backtrace ? snapshot->backtrace->likeness : 0;
}

static int compare_stacks(const struct snapshot *a, const struct snapshot *b)
{
    const uintptr_t left[] = {a->state, a->kind, a->fn, a->spawn_site, likeness_of(a)};
    const uintptr_t right[] = {b->state, b->kind, b->fn, b->spawn_site, likeness_of(b)};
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

static int by_state_then_id(const void *left, const void *right)
{
    const struct group *const a = left;
    const struct group *const b = right;
    const int order = COMPARE(a->members->state, b->members->state);
    return order != 0 ? order : COMPARE(a->least_id, b->least_id);
}

static void add_group(struct listing *listing, const struct group *group)
{
    text_printf(&listing->text, "\n");
    if (group->count > 1)
        text_printf(&listing->text, "%zu fibers with the same stack:\n", group->count);
    for (size_t i = 0; i < MIN(group->count, FIBERS_NAMED_IN_A_GROUP); i++)
        add_line(listing, &group->members[i]);
    if (group->count > FIBERS_NAMED_IN_A_GROUP)
        text_printf(&listing->text, "and %zu more\n", group->count - FIBERS_NAMED_IN_A_GROUP);
    listing_add_stack(listing, group->members);
}

void listing_add_groups(struct listing *listing)
{
    struct snapshot *const all = listing->snapshots.items;
    const size_t total = listing->snapshots.count;
    if (total == 0)
        return;
    struct group *const groups = memory_zeroed(total, sizeof *groups);
    if (!groups) {
        listing->text.failed = true;
        return;
    }
    qsort(all, total, sizeof *all, by_stack_then_age);
    size_t count = 0;
    for (size_t i = 0; i < total; i++) {
        if (i == 0 || compare_stacks(&all[i - 1], &all[i]) != 0)
            groups[count++] = (struct group){&all[i], 0, UINT64_MAX};
        groups[count - 1].count++;
        groups[count - 1].least_id = MIN(groups[count - 1].least_id, all[i].id);
    }
    qsort(groups, count, sizeof *groups, by_state_then_id);
    for (size_t i = 0; i < count; i++)
        add_group(listing, &groups[i]);
    free(groups);
    if (!listing->unwinder->works)
        text_printf(&listing->text, "\nBacktraces need libdw.so.1, from elfutils, and /proc.\n");
}
