/* The engine of twill_select. It knows channels; its caller brings the other kinds of case. */
#ifndef TWILL_SYNC_SELECT_H
#define TWILL_SYNC_SELECT_H

#include <sys/types.h>

#include <twill/select.h>

#include "sync/chan/chan.h"

enum { CASE_OPS = TWILL_BROADCAST + 1 };

/* One case's state while its select waits, or makes sure that it may give up. */
union case_waiter {
    struct chan_waiter chan;
    struct waiter queued;
    uintptr_t descriptor[12];
    uint64_t mark;
};

/* What a caller brings besides the cases. */
struct select_context {
    const struct case_kind *const *kinds; /* by op, for each that is not on a channel */
    pid_t child;                          /* for reports: the process whose pipes they are, or 0 */
};

/* One call of twill_select, and the object of its wait. */
struct selection {
    const struct select_context *context;
    twill_case *cases;
    uint16_t *order; /* while it waits: the indexes of the `live` cases, which name something */
    union case_waiter *waiters; /* one for each of `order` */
    uint32_t count;
    uint32_t live;
    bool has_others; /* cases that are not on channels */
};

enum case_state { CASE_WAITING, CASE_READY /* try it again */, CASE_DONE /* `result` is set */ };

/* None of these may switch. */
struct case_kind {
    /* If set, these bracket the select, so that what the case names outlasts a close meanwhile. */
    void (*retain)(twill_case *selected);
    void (*release)(twill_case *selected);
    /* Performs the case if it can, setting its result. */
    bool (*attempt)(twill_case *selected);
    /*
     * After wait_prepare: lets a waker claim and resume `self`. False if the case may be ready
     * already, or has an error for `attempt` to report. Either way `dequeue` follows.
     */
    bool (*enqueue)(twill_case *selected, union case_waiter *waiter, struct twill_fiber *self);
    /*
     * Once the wait is over. CASE_WAITING unless this case's waker won it; and then too, if the
     * wake is of no use to anybody else.
     */
    enum case_state (*dequeue)(twill_case *selected, union case_waiter *waiter);
};

int select_run(twill_case *cases, size_t n, twill_time deadline,
               const struct select_context *context);

/* The kinds that this layer has. */
extern const struct case_kind fiber_end_cases;
extern const struct case_kind scope_end_cases;
extern const struct case_kind broadcast_cases;

/* See sync/abandon.h. */
void select_abandon(const struct selection *selection);

#endif
