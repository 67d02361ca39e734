#include "sim/ledger.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "core/sched/observe.h"
#include "sim/simulation.h"

struct object {
    void *address;
    void (*discard)(void *);
};

struct bound_search {
    struct hold key;
    const struct hold **best;
};

static int by_lock_then_holder(const void *left, const void *right)
{
    const struct hold *const a = left;
    const struct hold *const b = right;
    return a->lock != b->lock ? COMPARE((uintptr_t)a->lock, (uintptr_t)b->lock)
                              : COMPARE(a->holder, b->holder);
}

static int by_address(const void *a, const void *b)
{
    return COMPARE((uintptr_t)((const struct object *)a)->address,
                   (uintptr_t)((const struct object *)b)->address);
}

/* The last entry on a search's path that is not below the key is the least such entry. */
static int toward_bound(const void *key, const void *entry)
{
    const struct bound_search *const search = key;
    const int order = by_lock_then_holder(&search->key, entry);
    if (order <= 0)
        *search->best = entry;
    return order;
}

const struct hold *ledger_holder(const struct ledger *ledger, const void *lock, uint64_t from)
{
    const struct hold *best = NULL;
    const struct bound_search search = {{.lock = (void *)(uintptr_t)lock, .holder = from}, &best};
    (void)tfind(&search, &ledger->holds, toward_bound);
    return best && best->lock == lock ? best : NULL;
}

/* Returns the entry that equals `model`, made from it if need be. */
static void *enter(struct simulation *simulation, void **tree, const void *model, size_t size,
                   int (*compare)(const void *, const void *))
{
    const int saved = errno;
    void *const entry = memory_alloc(size);
    void *const *const found = entry ? tsearch(memcpy(entry, model, size), tree, compare) : NULL;
    errno = saved;
    if (!found || *found != entry)
        free(entry);
    if (!found)
        simulation->error = -ENOMEM;
    return found ? *found : NULL;
}

static void strike_out(void **tree, void *entry, int (*compare)(const void *, const void *))
{
    (void)tdelete(entry, tree, compare);
    free(entry);
}

void ledger_lock_acquired(struct worker *worker, void *lock, enum wait_kind kind)
{
    struct simulation *const simulation = simulation_of(worker);
    const struct hold model = {lock, load_relaxed(&worker->current->id), kind, 0};
    struct hold *const hold =
        enter(simulation, &simulation->ledger.holds, &model, sizeof model, by_lock_then_holder);
    if (hold)
        hold->times++;
}

void ledger_lock_released(struct worker *worker, void *lock)
{
    struct ledger *const ledger = &simulation_of(worker)->ledger;
    const uint64_t self = load_relaxed(&worker->current->id);
    const struct hold *found = ledger_holder(ledger, lock, self);
    /* A fiber may unlock what another has locked. */
    if (!found || found->holder != self)
        found = ledger_holder(ledger, lock, 0);
    struct hold *const hold = (struct hold *)(uintptr_t)found;
    if (hold && --hold->times == 0)
        strike_out(&ledger->holds, hold, by_lock_then_holder);
}

void ledger_object_created(struct worker *worker, void *object, void (*discard)(void *))
{
    struct simulation *const simulation = simulation_of(worker);
    const struct object model = {object, discard};
    (void)enter(simulation, &simulation->ledger.objects, &model, sizeof model, by_address);
}

void ledger_object_freed(struct worker *worker, void *object)
{
    void **const objects = &simulation_of(worker)->ledger.objects;
    void *const *const found = tfind(&(struct object){object, NULL}, objects, by_address);
    if (found)
        strike_out(objects, *found, by_address);
}

static void visit_hold(const void *node, VISIT moment, void *arg)
{
    void (*const *const visit)(const struct hold *) = arg;
    if (moment == postorder || moment == leaf)
        (*visit)(*(const struct hold *const *)node);
}

void ledger_for_each_hold(const struct ledger *ledger, void (*visit)(const struct hold *))
{
    twalk_r(ledger->holds, visit_hold, (void *)&visit);
}

static void discard_object(void *entry)
{
    struct object *const object = entry;
    object->discard(object->address);
    free(object);
}

void ledger_destroy(struct ledger *ledger, bool discards)
{
    tdestroy(ledger->holds, free);
    tdestroy(ledger->objects, discards ? discard_object : free);
    *ledger = (struct ledger){NULL, NULL};
}
