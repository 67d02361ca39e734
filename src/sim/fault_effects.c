#include "sim/fault_effects.h"

#include <stdio.h>

#include "base/random.h"
#include "sim/disk.h"
#include "sim/simulation.h"

#define LONGEST_CLOCK_JUMP (4096 * TWILL_SEC)

static bool is_on_links(enum fault_kind kind)
{
    return kind >= FAULT_ISOLATION && kind <= FAULT_RESET;
}

/* Any of the hosts but `other`, and "main"; or NULL. */
static struct twill_host *pick(const struct hosts *hosts, uint64_t *random, bool takes_reliable,
                               const struct twill_host *other)
{
    struct twill_host *picked = NULL;
    uint32_t count = 0;
    for (size_t i = 1; i < hosts->count; i++) {
        struct twill_host *const host = hosts->all[i];
        if (host != other && (takes_reliable || !host->is_reliable) &&
            random_below(random, ++count) == 0)
            picked = host;
    }
    return picked;
}

bool fault_pick_targets(struct fault *fault, const struct hosts *hosts)
{
    uint64_t *const random = &fault->plan.random;
    const enum fault_kind kind = fault->plan.kind;
    fault->directions = random_below(random, 3) ? TO_HOST | FROM_HOST : 1 + random_below(random, 2);
    fault->spares_reliable = random_below(random, 3) != 0;
    const unsigned percent = (unsigned)draw_magnitude(random, 150, 5);
    fault->percent = MIN(percent, 100);
    fault->amount = kind == FAULT_CLOCK_JUMP ? draw_magnitude(random, LONGEST_CLOCK_JUMP, 22)
                                             : draw_magnitude(random, fault->plan.duration, 6);
    if (kind == FAULT_CLOCK_JUMP && random_below(random, 2) == 0)
        fault->amount = -fault->amount;
    fault->host = pick(hosts, random, is_on_links(kind) && !fault->spares_reliable, NULL);
    /* A program with no other host is all on "main". */
    if (hosts->count == 1 && kind >= FAULT_SLOW_LINKS)
        fault->host = hosts->all[0];
    fault->peer = pick(hosts, random, !fault->spares_reliable, fault->host);
    if (!fault->peer)
        fault->peer = hosts->all[0];
    return fault->host != NULL;
}

/* Whether the host is on the side of the fault's own, on the other, or on neither. */
static int side_of(const struct fault *fault, const struct twill_host *host)
{
    if (host == fault->host || host == fault->peer)
        return host == fault->host ? 1 : -1;
    if (fault->plan.kind == FAULT_BROKEN_LINK || (host->is_reliable && fault->spares_reliable))
        return 0;
    uint64_t random = fault->plan.random + host->index;
    return fault->plan.kind == FAULT_SPLIT && random_below(&random, 2) == 0 ? 1 : -1;
}

static bool cuts(const struct fault *fault, const struct twill_host *from,
                 const struct twill_host *to)
{
    const int side = side_of(fault, from);
    return fault->plan.kind >= FAULT_ISOLATION && fault->plan.kind <= FAULT_BROKEN_LINK &&
           side * side_of(fault, to) < 0 && (fault->directions & (side > 0 ? FROM_HOST : TO_HOST));
}

static bool degrades(const struct fault *fault, const struct twill_host *from,
                     const struct twill_host *to)
{
    const bool is_degrading =
        fault->plan.kind == FAULT_SLOW_LINKS || fault->plan.kind == FAULT_LOSSY_LINKS;
    return is_degrading && (from == fault->host || to == fault->host) &&
           (from != to || from->simulation->hosts.count == 1);
}

static void set_link(struct twill_host *from, struct twill_host *to, const struct list *active)
{
    twill_link_options options = {.size = sizeof options};
    bool is_cut = false;
    LIST_FOR_EACH (node, active) {
        const struct fault *const fault = container_of(node, struct fault, node);
        is_cut |= cuts(fault, from, to);
        if (!degrades(fault, from, to))
            continue;
        if (fault->plan.kind == FAULT_SLOW_LINKS)
            options.jitter = MAX(options.jitter, fault->amount);
        else
            options.loss_percent = options.repeat_percent = options.reorder_percent =
                MAX(options.loss_percent, fault->percent / 2);
    }
    network_inject(from, to, is_cut, &options);
}

static void set_disk(struct twill_host *host, const struct list *active)
{
    unsigned percents[FAULT_KINDS] = {0};
    int64_t latency = 0;
    LIST_FOR_EACH (node, active) {
        const struct fault *const fault = container_of(node, struct fault, node);
        if (fault->host != host)
            continue;
        percents[fault->plan.kind] = MAX(percents[fault->plan.kind], fault->percent);
        if (fault->plan.kind == FAULT_SLOW_DISK)
            latency = MAX(latency, fault->amount);
    }
    disk_inject(host, TWILL_DISK_OPTIONS(.latency = latency,
                                         .read_error_percent = percents[FAULT_READ_ERRORS],
                                         .write_error_percent = percents[FAULT_WRITE_ERRORS],
                                         .sync_error_percent = percents[FAULT_SYNC_ERRORS],
                                         .no_space_percent = percents[FAULT_FULL_DISK]));
}

/* `sign` is 1 as it begins, and -1 as it ends. */
static void apply(const struct fault *fault, const struct list *active, int sign)
{
    const struct hosts *const hosts = &fault->host->simulation->hosts;
    if (fault->plan.kind == FAULT_CLOCK_JUMP) {
        fault->host->clock_skew += sign * fault->amount;
    } else if (!is_on_links(fault->plan.kind)) {
        set_disk(fault->host, active);
    } else {
        for (size_t n = 0; n < hosts->count * hosts->count; n++) {
            struct twill_host *const from = hosts->all[n / hosts->count];
            struct twill_host *const to = hosts->all[n % hosts->count];
            if (cuts(fault, from, to) || degrades(fault, from, to))
                set_link(from, to, active);
        }
    }
}

static void list_side(const struct fault *fault, int side, char *text, size_t room)
{
    const struct hosts *const hosts = &fault->host->simulation->hosts;
    size_t size = 0;
    text[0] = '\0';
    for (size_t i = 0; i < hosts->count && size < room; i++) {
        if (hosts->all[i] != fault->host && side_of(fault, hosts->all[i]) == side)
            size += (size_t)snprintf(text + size, room - size, " %s", hosts->all[i]->name);
    }
}

static void describe(const struct fault *fault, char *text, size_t room)
{
    static const char *const cut_words[] = {[TO_HOST] = "hears nothing from",
                                            [FROM_HOST] = "cannot send to",
                                            [TO_HOST | FROM_HOST] = "is cut off from"};
    static const char *const failing[FAULT_KINDS] = {
        [FAULT_LOSSY_LINKS] = "packets are lost, and as many repeated and reordered",
        [FAULT_FULL_DISK] = "writes that need space find none",
        [FAULT_READ_ERRORS] = "reads fail",
        [FAULT_WRITE_ERRORS] = "writes fail",
        [FAULT_SYNC_ERRORS] = "syncs fail"};
    const enum fault_kind kind = fault->plan.kind;
    const double ms = (double)fault->amount / TWILL_MS;
    char near[JOURNAL_LINE_ROOM / 4];
    char far[JOURNAL_LINE_ROOM / 2];
    if (failing[kind]) {
        (void)snprintf(text, room, "%u%% of %s",
                       fault->percent / (kind == FAULT_LOSSY_LINKS ? 2 : 1), failing[kind]);
    } else if (kind == FAULT_CLOCK_JUMP) {
        (void)snprintf(text, room, "the wall clock is off by %+.3f ms", ms);
    } else if (kind == FAULT_SLOW_LINKS || kind == FAULT_SLOW_DISK) {
        (void)snprintf(text, room, "%s slow, by up to %.3f ms",
                       kind == FAULT_SLOW_DISK ? "the disk is" : "its links are", ms);
    } else {
        list_side(fault, 1, near, sizeof near);
        list_side(fault, -1, far, sizeof far);
        (void)snprintf(text, room, "%s%s%s%s", cut_words[fault->directions], far,
                       near[0] ? ", along with" : "", near);
    }
}

static void note(const struct fault *fault, const char *prefix)
{
    char text[JOURNAL_LINE_ROOM];
    if (!fault->host->simulation->journal || fault->host->simulation->is_over)
        return;
    describe(fault, text, sizeof text);
    journal_note(fault->host, "%s%s", prefix, text);
}

void fault_begin(struct fault *fault, struct list *active)
{
    note(fault, "");
    list_append(active, &fault->node);
    apply(fault, active, 1);
}

void fault_end(struct fault *fault, struct list *active)
{
    note(fault, "no longer: ");
    list_remove(active, &fault->node);
    apply(fault, active, -1);
}
