#include "sync/cancel.h"

#include <twill/fiber.h>

#include "base/log.h"
#include "base/race.h"
#include "sync/scope.h"

/* Sets the cause, and adds the scope to the work list, with a reference for cancel_children. */
static void mark_scope(struct twill_scope *scope, int cause, struct twill_scope **work)
{
    int expected = SCOPE_NOT_CANCELLED;
    if (scope_is_cancelled(scope))
        return;
    /* The reference comes first: whoever sees the cause may close the scope. */
    fetch_add(&scope->refs, 1, RELAXED);
    /* Pairs with await_end_and_seal in scope.c. */
    if (!cas(&scope->cause, &expected, cause, RELEASE)) {
        scope_release(scope);
        return;
    }
    scope->next_to_cancel = *work;
    *work = scope;
}

static void mark_fiber(struct twill_fiber *fiber, void *work)
{
    spin_lock(&fiber->lock);
    /* Scopes first, so that a fiber which sees its own cancellation sees theirs too. */
    LIST_FOR_EACH (node, &fiber->open_scopes) {
        struct twill_scope *const scope = container_of(node, struct twill_scope, opened);
        if (!scope->shielded)
            mark_scope(scope, -ECANCELED, work);
    }
    for (const struct agent *agent = fiber->agent; agent; agent = agent->next)
        mark_fiber(agent->thread, work);
    wait_signal(fiber, SIGNAL_CANCEL);
    spin_unlock(&fiber->lock);
}

static void cancel_children(struct twill_scope *work)
{
    while (work) {
        struct twill_scope *const scope = work;
        struct spinlock *const lock = wait_queue_lock_for(scope);
        work = scope->next_to_cancel;
        spin_lock(lock);
        LIST_FOR_EACH (node, &scope->children)
            mark_fiber(container_of(node, struct twill_fiber, sibling), &work);
        const struct list refused = wait_queue_win_all(&scope->awaiting_room);
        const struct list selects = wait_queue_win_all(&scope->selects);
        spin_unlock(lock);
        wait_queue_resume(selects);
        LIST_FOR_EACH (node, &refused)
            waiter_of_node(node)->fiber->outcome = -ECANCELED;
        wait_queue_resume(refused);
        scope_release(scope);
    }
}

void cancel_fiber(struct twill_fiber *fiber)
{
    struct twill_scope *work = NULL;
    mark_fiber(fiber, &work);
    cancel_children(work);
}

void cancel_attach_agent(struct twill_fiber *fiber, struct agent *agent)
{
    spin_lock(&fiber->lock);
    agent->next = fiber->agent;
    fiber->agent = agent;
    const uint32_t pending = verdict_pending(&fiber->verdict, agent_signals(agent));
    store_relaxed(&agent->thread->verdict.signals, pending);
    spin_unlock(&fiber->lock);
    if (pending) {
        race_acquire(&fiber->verdict);
        race_release(&agent->thread->verdict);
    }
}

void cancel_detach_agent(struct twill_fiber *fiber, const struct agent *agent)
{
    spin_lock(&fiber->lock);
    store_relaxed(&agent->thread->verdict.signals, 0);
    struct agent **link = &fiber->agent;
    while (*link != agent)
        link = &(*link)->next;
    *link = agent->next;
    spin_unlock(&fiber->lock);
}

void cancel_scope(struct twill_scope *scope, int cause)
{
    struct twill_scope *work = NULL;
    mark_scope(scope, cause, &work);
    cancel_children(work);
}

void cancel_everything(struct scheduler *scheduler)
{
    store_relaxed(&scheduler->cancelling, true);
    /* Pairs with the fences in fiber_begin and cancel_if_ending. */
    fence_seq_cst();
    /* Scopes wait until the walk is over, since a spawner may want a slab with a scope locked. */
    struct twill_scope *work = NULL;
    scheduler_for_each_fiber(scheduler, mark_fiber, &work);
    cancel_children(work);
}

struct selection_walk {
    bool (*matches)(const struct twill_fiber *);
    struct twill_scope *work;
};

static void mark_if_matching(struct twill_fiber *fiber, void *arg)
{
    struct selection_walk *const walk = arg;
    if (walk->matches(fiber))
        mark_fiber(fiber, &walk->work);
}

void cancel_matching(struct scheduler *scheduler, bool (*matches)(const struct twill_fiber *))
{
    struct selection_walk walk = {matches, NULL};
    scheduler_for_each_fiber(scheduler, mark_if_matching, &walk);
    cancel_children(walk.work);
}

void cancel_if_ending(struct twill_fiber *fiber)
{
    /* Pairs with the fence in cancel_everything: either that finds the fiber, or we see its flag.
     */
    fence_seq_cst();
    if (load_relaxed(&fiber->scheduler->cancelling))
        cancel_fiber(fiber);
}

void twill_cancel(twill_fiber *fiber)
{
    scheduling_point();
    if (fiber)
        cancel_fiber(fiber);
}

void twill_interrupt(twill_fiber *fiber)
{
    scheduling_point();
    if (!fiber)
        return;
    spin_lock(&fiber->lock);
    const bool forwards = fiber->agent && agent_signals(fiber->agent) & SIGNAL_INTERRUPT;
    wait_signal(forwards ? fiber->agent->thread : fiber, SIGNAL_INTERRUPT);
    spin_unlock(&fiber->lock);
}

void twill_interrupt_self(void)
{
    twill_interrupt(wait_self());
}

bool twill_cancelled(void)
{
    scheduling_point();
    return wait_is_cancelled(wait_self());
}

void twill_shield(void)
{
    struct twill_fiber *const self = wait_self();
    self->needs_cleanup = true;
    if (++self->shields == 0)
        fatal("twill_shield: nested more than 65535 deep");
}

void twill_unshield(void)
{
    struct twill_fiber *const self = wait_self();
    if (self->shields == 0)
        fatal("twill_unshield: there is no shield to end");
    self->shields--;
    if (fiber_is_in_stretch(self)) {
        stretch_set(self, stretch_get(self));
        scopes_follow_stretch(self);
    }
    if (self->shields > 0 || list_is_empty(&self->open_scopes))
        return;
    spin_lock(&self->lock);
    LIST_FOR_EACH (node, &self->open_scopes)
        container_of(node, struct twill_scope, opened)->shielded = false;
    spin_unlock(&self->lock);
    if (verdict_pending(&self->verdict, SIGNAL_CANCEL))
        cancel_fiber(self);
}
