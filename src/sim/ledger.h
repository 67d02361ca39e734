/* What a simulation's fibers hold and have made; see core/sched/observe.h. Zero is empty. */
#ifndef TWILL_SIM_LEDGER_H
#define TWILL_SIM_LEDGER_H

#include "fiber/fiber.h"

struct worker;

struct hold {
    void *lock;
    uint64_t holder; /* a fiber's id; it may have ended */
    enum wait_kind kind;
    size_t times;
};

/* Two search trees. */
struct ledger {
    void *holds;
    void *objects;
};

/* The holder with the least id that is at least `from`, or NULL. */
const struct hold *ledger_holder(const struct ledger *ledger, const void *lock, uint64_t from);
void ledger_for_each_hold(const struct ledger *ledger, void (*visit)(const struct hold *));

/* With `discards`, the objects are freed too. */
void ledger_destroy(struct ledger *ledger, bool discards);

/* The observer's entries: see core/hooks.h. */
void ledger_lock_acquired(struct worker *worker, void *lock, enum wait_kind kind);
void ledger_lock_released(struct worker *worker, void *lock);
void ledger_object_created(struct worker *worker, void *object, void (*discard)(void *));
void ledger_object_freed(struct worker *worker, void *object);

#endif
