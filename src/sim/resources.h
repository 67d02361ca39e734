/*
 * The locks that a simulation's fibers hold, and the objects that they have made: a deadlock report
 * names the holders, a crash frees its host's objects, and an abandoned run frees all. Zero is
 * empty.
 */
#ifndef TWILL_SIM_RESOURCES_H
#define TWILL_SIM_RESOURCES_H

#include "fiber/fiber.h"

struct simulation;
struct twill_host;
struct worker;

struct hold {
    void *lock;
    uint64_t holder; /* a fiber's id; it may have ended */
    enum wait_kind kind;
    uint16_t host;
    bool is_on_holders_stack;
    size_t times;
    uint64_t order; /* in which it was taken */
};

struct resources {
    void *holds; /* two search trees */
    void *objects;
    uint64_t holds_taken;
    struct list orphans; /* objects that have outlived their host, and are freed with the run */
};

/* The holder with the least id that is at least `from`, or NULL. */
const struct hold *resources_holder(const struct resources *resources, const void *lock,
                                    uint64_t from);
void resources_for_each_hold(const struct resources *resources, void (*visit)(const struct hold *));

/* Lets go of the locks that the host's fibers have taken, those that have ended too. */
void resources_unlock_all(struct twill_host *host);

/* Adds an object, or moves it to another host. Those of "main" outlast every crash. */
void resources_add(struct twill_host *host, void *address, void (*discard)(void *));
void resources_discard_all(struct twill_host *host);

/* Does nothing unless the host has the object. `close` may be NULL, and is for the second call. */
void resources_orphan(struct twill_host *host, void *address, void (*close)(void *));
void resources_close_orphans(struct resources *resources);

/* With `discards`, all objects are freed too, and not only the orphans. */
void resources_destroy(struct resources *resources, bool discards);

/* The observer's entries: see core/hooks.h. */
void resources_lock_acquired(struct worker *worker, void *lock, enum wait_kind kind);
void resources_lock_released(struct worker *worker, void *lock);
void resources_object_created(struct worker *worker, void *object, void (*discard)(void *));
void resources_object_freed(struct worker *worker, void *object);

#endif
