/* What a simulation's fibers hold and have made; see sched/notes.h. Zero is empty. */
#ifndef TWILL_DEBUG_LEDGER_H
#define TWILL_DEBUG_LEDGER_H

#include "fiber/fiber.h"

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

#endif
