/*
 * A scope. Its lock is the shared one for its address (see core/wait/queue.h), and is taken after a
 * timer wheel's and before a fiber's.
 */
#ifndef TWILL_SYNC_SCOPE_H
#define TWILL_SYNC_SCOPE_H

#include <twill/cxx/support.h>
#include <twill/scope.h>

#include "core/sched/lifecycle.h"
#include "core/sched/timer.h"
#include "core/wait/queue.h"

/* A cause is 0 or negative. */
#define SCOPE_NOT_CANCELLED 1

struct twill_scope {
    struct list children;
    size_t places; /* children, and spawners that have been given room */
    size_t limit;
    struct list awaiting_room;
    struct list awaiting_end;
    struct list selects;      /* that wait for its end or its cancellation */
    twill_cxx_child *unrun;   /* for the close to discard */
    ATOMIC(void *) left_word; /* by the first child to call twill_cxx_leave */
    ATOMIC(int) cause;
    ATOMIC(uint32_t) refs; /* the opener's, a cancellation's, each select's and each spawner's */
    struct twill_fiber *opener;
    struct scheduler *scheduler;
    struct list_node opened; /* in the opener's list */
    uint8_t priority;        /* as in its options */
    bool shielded;           /* under the opener's lock */
    const char *name;        /* for its children; it lies in the same block */
    struct twill_scope *next_to_cancel;
    /* The opener's, and changed only while the timer is disarmed. */
    uint32_t stretch_depth;
    twill_time own_deadline;
    twill_time stretch_deadline;
    struct timer timeout;
};

static inline bool scope_is_cancelled(const struct twill_scope *scope)
{
    return load_relaxed(&scope->cause) != SCOPE_NOT_CANCELLED;
}

void scope_release(struct twill_scope *scope);
/* For a simulation: frees a scope that nobody will use again, and runs none of the program's code.
 */
void scope_discard(void *abandoned);

/* All of twill_scope_spawn but fiber_launch. The plan's stack is the runtime's, unless it has one.
 */
int scope_create_child(struct twill_scope *scope, struct fiber_plan *plan, twill_time deadline,
                       struct twill_fiber **out);

/* Once a stretch or a shield has ended: the scopes opened in it get the deadline that holds now. */
void scopes_follow_stretch(struct twill_fiber *self);

/* For the argument of a child that owns it, and ends without having run. */
void scope_keep_unrun(struct twill_scope *scope, twill_cxx_child *arg);

/* twill_cxx_leave, for a child. */
bool scope_keep_word(struct twill_scope *scope, void *word);

/* For a child, as it ends. */
void scope_leave(struct twill_fiber *child);

#endif
