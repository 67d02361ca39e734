/*
 * The locks that a simulation's fibers hold, and the objects that they have made: a deadlock report
 * names the holders, and an abandoned run frees the objects. Zero is empty.
 */
#ifndef TWILL_SIM_RESOURCES_H
#define TWILL_SIM_RESOURCES_H

#include "fiber/fiber.h"

struct worker;

struct hold {
    void *lock;
    uint64_t holder; /* a fiber's id; it may have ended */
    enum wait_kind kind;
    size_t times;
};

/* Two search trees. */
struct resources {
    void *holds;
    void *objects;
};

/* The holder with the least id that is at least `from`, or NULL. */
const struct hold *resources_holder(const struct resources *resources, const void *lock,
                                    uint64_t from);
void resources_for_each_hold(const struct resources *resources, void (*visit)(const struct hold *));

/* With `discards`, the objects are freed too. */
void resources_destroy(struct resources *resources, bool discards);

/* The observer's entries: see core/hooks.h. */
void resources_lock_acquired(struct worker *worker, void *lock, enum wait_kind kind);
void resources_lock_released(struct worker *worker, void *lock);
void resources_object_created(struct worker *worker, void *object, void (*discard)(void *));
void resources_object_freed(struct worker *worker, void *object);

#endif
