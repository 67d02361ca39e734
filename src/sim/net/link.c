#include "sim/net/link.h"

#include <search.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "sim/delay.h"
#include "sim/simulation.h"

/* Kept as it was given, since a NULL host also means those that start later. */
struct rule {
    struct list_node node;
    const struct twill_host *from;
    const struct twill_host *to;
    bool is_about_cut; /* or about the options */
    struct link_state state;
};

static uint32_t key_of(const struct link *link)
{
    return (uint32_t)link->from->index << 16 | link->to->index;
}

static int by_hosts(const void *a, const void *b)
{
    return COMPARE(key_of(a), key_of(b));
}

struct link *link_between(struct twill_host *from, struct twill_host *to)
{
    struct network *const network = &from->simulation->network;
    struct link model = {.from = from, .to = to};
    void *const *const found = tfind(&model, &network->link_tree, by_hosts);
    if (found)
        return *found;
    model.random = random_next(&(uint64_t){~from->simulation->seed}) + key_of(&model);
    model.random = random_next(&model.random);
    struct link *const link = memory_alloc(sizeof *link);
    if (!link)
        return NULL;
    *link = model;
    const int saved = errno;
    const bool is_added = tsearch(link, &network->link_tree, by_hosts) != NULL;
    errno = saved;
    if (!is_added) {
        free(link);
        return NULL;
    }
    list_append(&network->links, &link->node);
    return link;
}

void links_free(struct network *network)
{
    LIST_FOR_EACH (node, &network->links)
        wire_clear(&container_of(node, struct link, node)->datagrams);
    tdestroy(network->link_tree, free);
    for (struct list_node *node; (node = list_shift(&network->rules));)
        free(container_of(node, struct rule, node));
    *network = (struct network){.link_tree = NULL};
}

bool link_matches(const struct link *link, const struct twill_host *from,
                  const struct twill_host *to)
{
    return (!from || from == link->from) && (!to || to == link->to) &&
           ((from && to) || link->from != link->to);
}

static const struct link_state *as_set(struct link *link)
{
    const struct network *const network = &link->from->simulation->network;
    if (link->rules_version == network->rules_version)
        return &link->set;
    link->rules_version = network->rules_version;
    LIST_FOR_EACH (node, &network->rules) {
        const struct rule *const rule = container_of(node, struct rule, node);
        if (!link_matches(link, rule->from, rule->to))
            continue;
        if (rule->is_about_cut)
            link->set.is_cut = rule->state.is_cut;
        else
            link->set.options = rule->state.options;
    }
    return &link->set;
}

/* Takes out the rule that the model replaces, or makes room for a new one. */
static struct rule *room_for(struct network *network, const struct rule *model)
{
    LIST_FOR_EACH (node, &network->rules) {
        struct rule *const rule = container_of(node, struct rule, node);
        if (rule->from == model->from && rule->to == model->to &&
            rule->is_about_cut == model->is_about_cut) {
            list_remove(&network->rules, node);
            return rule;
        }
    }
    return memory_alloc(sizeof *model);
}

static int add_rule(struct network *network, const struct rule *model)
{
    struct rule *const rule = room_for(network, model);
    if (!rule)
        return -ENOMEM;
    *rule = *model;
    list_append(&network->rules, &rule->node);
    network->rules_version++;
    return 0;
}

int links_set_cut(struct network *network, const struct twill_host *from,
                  const struct twill_host *to, bool is_cut)
{
    return add_rule(
        network,
        &(struct rule){.from = from, .to = to, .is_about_cut = true, .state.is_cut = is_cut});
}

int links_set_options(struct network *network, const struct twill_host *from,
                      const struct twill_host *to, const twill_link_options *options)
{
    return add_rule(network, &(struct rule){.from = from, .to = to, .state.options = *options});
}

bool link_is_cut(struct link *link)
{
    return as_set(link)->is_cut || link->injected.is_cut;
}

static unsigned percent_of(const twill_link_options *options, enum link_fault fault)
{
    if (fault == LINK_LOSS)
        return options->loss_percent;
    return fault == LINK_REPEAT ? options->repeat_percent : options->reorder_percent;
}

bool link_draw_fault(struct link *link, enum link_fault fault, const char *what)
{
    static const char *const fates[] = {
        [LINK_LOSS] = "lost", [LINK_REPEAT] = "repeated", [LINK_REORDER] = "held back"};
    const unsigned percent =
        MAX(percent_of(&as_set(link)->options, fault), percent_of(&link->injected.options, fault));
    /* Drawn even for 0, so that a fault that is taken away leaves the later delays as they were. */
    const bool strikes = random_below(&link->random, 100) < percent;
    if (strikes)
        journal_note(link->from, "%s to %s is %s", what, link->to->name, fates[fault]);
    return strikes;
}

int64_t link_draw_delay(struct link *link)
{
    const twill_link_options *const set = &as_set(link)->options;
    const twill_link_options *const injected = &link->injected.options;
    const uint64_t bits = random_next(&link->random);
    const uint64_t jitter = (uint64_t)MAX(set->jitter, injected->jitter);
    const int64_t delay = MAX(set->latency, injected->latency) + (int64_t)(bits % (jitter + 1));
    return set->latency == 0 && set->jitter == 0 ? MAX(delay, draw_short_delay(bits)) : delay;
}
