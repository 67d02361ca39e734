/* The calls by which a program, or exploration, changes links. */
#include <stdio.h>

#include "base/options.h"
#include "core/sched/observe.h"
#include "sim/net/tcp.h"
#include "sim/simulation.h"

#define LONGEST_DELAY (TWILL_SEC * 24 * 60 * 60)

/* NULL outside a simulation. */
static struct simulation *enter(void)
{
    return caller_is_simulated() ? simulation_of(scheduling_point()) : NULL;
}

/* A line about every host is the caller's. */
static void note(const struct twill_host *from, const struct twill_host *to, const char *what)
{
    journal_note(from ? from : twill_host_self(), "%s%s %s: %s", from ? "" : "every ",
                 from && !to ? "links to" : "link to", to ? to->name : "all others", what);
}

static bool is_valid(const twill_link_options *options)
{
    return MIN(options->latency, options->jitter) >= 0 &&
           MAX(options->latency, options->jitter) <= LONGEST_DELAY &&
           options->loss_percent <= 100 && options->repeat_percent <= 100 &&
           options->reorder_percent <= 100 && options->reserved == 0;
}

int twill_link_set(twill_host *from, twill_host *to, const twill_link_options *given)
{
    twill_link_options options;
    if (!options_read(&options, sizeof options, sizeof options, given) || !is_valid(&options))
        return -EINVAL;
    struct simulation *const simulation = enter();
    if (!simulation)
        return -ENOTSUP;
    char text[JOURNAL_LINE_ROOM] = "as by default";
    if (given && simulation->journal)
        (void)snprintf(text, sizeof text,
                       "%.3f ms + up to %.3f ms, %u%% lost, %u%% repeated, %u%% reordered",
                       (double)options.latency / TWILL_MS, (double)options.jitter / TWILL_MS,
                       options.loss_percent, options.repeat_percent, options.reorder_percent);
    note(from, to, text);
    return links_set_options(&simulation->network, from, to, &options);
}

static int set_cut(const struct twill_host *from, const struct twill_host *to, bool is_cut)
{
    struct simulation *const simulation = enter();
    if (!simulation)
        return -ENOTSUP;
    note(from, to, is_cut ? "cut" : "mended");
    const int error = links_set_cut(&simulation->network, from, to, is_cut);
    if (is_cut)
        tcp_notice_cuts(&simulation->network);
    return error;
}

int twill_link_cut(twill_host *from, twill_host *to)
{
    return set_cut(from, to, true);
}

int twill_link_mend(twill_host *from, twill_host *to)
{
    return set_cut(from, to, false);
}

int twill_link_reset(twill_host *from, twill_host *to)
{
    struct simulation *const simulation = enter();
    if (!simulation)
        return -ENOTSUP;
    note(from, to, "connections reset");
    tcp_reset_between(&simulation->network, from, to);
    return 0;
}

void network_inject(struct twill_host *from, struct twill_host *to, bool is_cut,
                    const twill_link_options *options)
{
    struct link *const link = link_between(from, to);
    if (!link) {
        from->simulation->error = -ENOMEM;
        return;
    }
    link->injected = (struct link_state){is_cut, options ? *options : (twill_link_options){0}};
    if (is_cut)
        tcp_notice_cuts(&from->simulation->network);
}
