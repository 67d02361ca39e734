#include "sim/resources.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "core/sched/observe.h"
#include "sim/simulation.h"
#include "sync/abandon.h"
#include "sync/chan/chan.h"

struct object {
    void *address;
    void (*discard)(void *);
    void (*close)(void *); /* of a new orphan */
    struct list *owner;    /* a host's objects, the orphans, or another's dependents */
    struct list_node node;
    struct list dependents;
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
static int compare_and_keep_best(const void *key, const void *entry)
{
    const struct bound_search *const search = key;
    const int order = by_lock_then_holder(&search->key, entry);
    if (order <= 0)
        *search->best = entry;
    return order;
}

const struct hold *resources_holder(const struct resources *resources, const void *lock,
                                    uint64_t from)
{
    const struct hold *best = NULL;
    const struct bound_search search = {{.lock = (void *)(uintptr_t)lock, .holder = from}, &best};
    (void)tfind(&search, &resources->holds, compare_and_keep_best);
    return best && best->lock == lock ? best : NULL;
}

/* Returns the entry that equals `model`, made from it if need be. */
static void *find_or_insert(struct simulation *simulation, void **tree, const void *model,
                            size_t size, int (*compare)(const void *, const void *))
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

static void remove_entry(void **tree, void *entry, int (*compare)(const void *, const void *))
{
    (void)tdelete(entry, tree, compare);
    free(entry);
}

void resources_lock_acquired(struct worker *worker, void *lock, enum wait_kind kind)
{
    struct simulation *const simulation = simulation_of(worker);
    const struct hold model = {.lock = lock,
                               .holder = load_relaxed(&worker->current->id),
                               .kind = kind,
                               .host = simulation->current->index,
                               .is_on_holders_stack = stack_contains(worker->current->stack, lock),
                               .order = ++simulation->resources.holds_taken};
    struct hold *const hold = find_or_insert(simulation, &simulation->resources.holds, &model,
                                             sizeof model, by_lock_then_holder);
    if (hold)
        hold->times++;
}

void resources_lock_released(struct worker *worker, void *lock)
{
    struct resources *const resources = &simulation_of(worker)->resources;
    const uint64_t self = load_relaxed(&worker->current->id);
    const struct hold *found = resources_holder(resources, lock, self);
    /* A fiber may unlock what another has locked, but a blocking job's permit is its caller's. */
    if (!found || found->holder != self) {
        found = resources_holder(resources, lock, 0);
        if (found && found->kind == WAIT_SEM)
            return;
    }
    struct hold *const hold = (struct hold *)(uintptr_t)found;
    if (hold && --hold->times == 0)
        remove_entry(&resources->holds, hold, by_lock_then_holder);
}

struct host_search {
    uint16_t host;
    struct hold *found;
};

static void match_host(const void *node, VISIT moment, void *arg)
{
    struct host_search *const search = arg;
    struct hold *const hold = *(struct hold *const *)node;
    (void)moment;
    /* By order of taking, since addresses may differ between two runs of a seed. */
    if (hold->host == search->host && (!search->found || hold->order > search->found->order))
        search->found = hold;
}

void resources_unlock_all(struct twill_host *host)
{
    struct resources *const resources = &host->simulation->resources;
    for (;;) {
        struct host_search search = {host->index, NULL};
        twalk_r(resources->holds, match_host, &search);
        if (!search.found)
            return;
        /* That stack ends with the host, or is already another fiber's. */
        for (; !search.found->is_on_holders_stack && search.found->times > 0; search.found->times--)
            sync_unlock_abandoned(search.found->lock, search.found->kind);
        remove_entry(&resources->holds, search.found, by_lock_then_holder);
    }
}

static struct object *find_object(const struct resources *resources, void *address)
{
    void *const *const found =
        tfind(&(struct object){.address = address}, &resources->objects, by_address);
    return found ? *found : NULL;
}

static void set_owner(struct object *object, struct list *owner)
{
    if (object->owner)
        list_remove(object->owner, &object->node);
    if ((object->owner = owner))
        list_append(owner, &object->node);
}

static void remove_object(struct resources *resources, struct object *object, struct list *heir)
{
    while (!list_is_empty(&object->dependents))
        set_owner(container_of(object->dependents.first, struct object, node), heir);
    set_owner(object, NULL);
    remove_entry(&resources->objects, object, by_address);
}

void resources_add(struct twill_host *host, void *address, void (*discard)(void *))
{
    struct simulation *const simulation = host->simulation;
    const struct object model = {.address = address};
    struct object *const object = find_or_insert(simulation, &simulation->resources.objects, &model,
                                                 sizeof model, by_address);
    if (object) {
        object->discard = discard;
        set_owner(object, &host->objects);
    }
}

/* A discard function may forget any object, its own too. */
static void discard_list(struct resources *resources, struct list *list)
{
    while (!list_is_empty(list)) {
        struct object *const object = container_of(list->first->prev, struct object, node);
        const struct object copy = *object;
        remove_object(resources, object, list);
        copy.discard(copy.address);
    }
}

void resources_discard_all(struct twill_host *host)
{
    discard_list(&host->simulation->resources, &host->objects);
}

void resources_orphan(struct twill_host *host, void *address, void (*close)(void *))
{
    struct resources *const resources = &host->simulation->resources;
    struct object *const object = find_object(resources, address);
    if (object && object->owner == &host->objects) {
        object->close = close;
        set_owner(object, &resources->orphans);
    }
}

void resources_close_orphans(struct resources *resources)
{
    LIST_FOR_EACH (node, &resources->orphans) {
        struct object *const object = container_of(node, struct object, node);
        if (object->close)
            object->close(object->address);
        object->close = NULL;
    }
}

void resources_object_created(struct worker *worker, void *object, void (*discard)(void *))
{
    resources_add(simulation_of(worker)->current, object, discard);
}

static bool forget_object(struct worker *worker, void *address)
{
    struct resources *const resources = &simulation_of(worker)->resources;
    struct object *const object = find_object(resources, address);
    if (object)
        remove_object(resources, object, &simulation_of(worker)->current->objects);
    return object != NULL;
}

void resources_object_freed(struct worker *worker, void *object)
{
    (void)forget_object(worker, object);
}

void twill_simulation_track(void *object, void (*discard)(void *object))
{
    if (caller_is_simulated() && object && discard)
        resources_object_created(this_worker(), object, discard);
}

bool twill_simulation_untrack(void *object)
{
    return caller_is_simulated() && forget_object(this_worker(), object);
}

/* Returns whether both are tracked. */
static bool make_dependent(void *address, const void *owner_address)
{
    const struct resources *const resources = &simulation_of(this_worker())->resources;
    struct object *const object = find_object(resources, address);
    struct object *const owner = find_object(resources, (void *)(uintptr_t)owner_address);
    if (object && owner && object != owner)
        set_owner(object, &owner->dependents);
    return object && owner;
}

void twill_simulation_track_with(void *object, void *owner)
{
    if (caller_is_simulated())
        (void)make_dependent(object, owner);
}

/* This cannot be left to the sender, which may run again only after the receiver has freed them. */
static void follow_items(const struct twill_chan *chan, const void *to, size_t count)
{
    if (!caller_is_simulated())
        return;
    const bool is_buffered =
        (uintptr_t)to - (uintptr_t)chan->ring.cells < chan->ring.capacity * chan->ring.cell_size;
    for (size_t i = 0; i < count; i++) {
        void *item;
        memcpy(&item, (const char *)to + i * sizeof item, sizeof item);
        if (!is_buffered || !make_dependent(item, chan))
            (void)forget_object(this_worker(), item);
    }
}

void twill_simulation_track_items(twill_chan *chan)
{
    if (caller_is_simulated() && chan && chan->item_size == sizeof(void *) && !chan->copied) {
        chan->copied = follow_items;
        chan->inline_size = 0;
    }
}

static void visit_hold(const void *node, VISIT moment, void *arg)
{
    void (*const *const visit)(const struct hold *) = arg;
    if (moment == postorder || moment == leaf)
        (*visit)(*(const struct hold *const *)node);
}

void resources_for_each_hold(const struct resources *resources, void (*visit)(const struct hold *))
{
    twalk_r(resources->holds, visit_hold, (void *)&visit);
}

static void discard_object(void *entry)
{
    struct object *const object = entry;
    object->discard(object->address);
    free(object);
}

void resources_destroy(struct resources *resources, bool discards)
{
    discard_list(resources, &resources->orphans);
    /* Emptied first, since a discard function may untrack its object. */
    const struct resources old = *resources;
    *resources = (struct resources){.holds = NULL};
    tdestroy(old.holds, free);
    tdestroy(old.objects, discards ? discard_object : free);
}
