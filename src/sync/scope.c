#include "sync/scope.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/options.h"
#include "core/sched/lifecycle.h"
#include "core/sched/observe.h"
#include "core/sched/priority.h"
#include "core/wait/pause_hook.h"
#include "os/clock.h"
#include "sync/abandon.h"
#include "sync/cancel.h"

struct room_waiter {
    struct waiter queued;
    struct pause_hook hook;
    struct twill_scope *scope;
};

static void time_out(struct timer *timer)
{
    struct twill_scope *const scope = container_of(timer, struct twill_scope, timeout);
    cancel_scope(scope, scope->own_deadline <= scope->stretch_deadline ? -ETIMEDOUT : -ECANCELED);
}

/* For the opener. */
static void arm_timeout(struct twill_scope *scope)
{
    const twill_time deadline = MIN(scope->own_deadline, scope->stretch_deadline);
    if (deadline == TWILL_FOREVER)
        return;
    struct worker *const worker = this_worker();
    const twill_time now = clock_now();
    if (deadline <= now) {
        time_out(&scope->timeout);
        return;
    }
    scope->timeout.deadline = deadline;
    scope->timeout.expire = time_out;
    if (worker) {
        timer_arm(&worker->timers, &scope->timeout, now);
        idle_ensure_watched(worker);
        return;
    }
    /* An own thread has no wheel. Worker 0 never retires, but may be stuck and need a watcher. */
    timer_arm(&scope->scheduler->workers[0]->timers, &scope->timeout, now);
    idle_wake_worker(scope->scheduler->workers[0]);
    idle_notify(scope->scheduler);
}

static void set_stretch_deadline(struct twill_scope *scope, twill_time deadline)
{
    if (deadline == scope->stretch_deadline)
        return;
    timer_disarm(&scope->timeout);
    scope->stretch_deadline = deadline;
    arm_timeout(scope);
}

void scopes_follow_stretch(struct twill_fiber *self)
{
    const uint32_t depth = stretch_get(self).depth;
    const twill_time deadline = stretch_deadline(self);
    LIST_FOR_EACH (node, &self->open_scopes) {
        struct twill_scope *const scope = container_of(node, struct twill_scope, opened);
        if (scope->stretch_depth > depth ||
            (scope->stretch_depth == depth && deadline < scope->stretch_deadline)) {
            scope->stretch_depth = depth;
            set_stretch_deadline(scope, deadline);
        }
    }
}

int twill_scope_open(twill_scope **out, const twill_scope_options *options)
{
    twill_scope_options chosen;
    if (!out ||
        !options_read(&chosen, sizeof chosen, offsetof(twill_scope_options, priority), options) ||
        !priority_is_valid(chosen.priority))
        return -EINVAL;
    struct worker *const worker = scheduling_point();
    const struct twill_fiber *const fiber = calling_fiber();
    if (!fiber)
        return -EPERM;
    struct twill_fiber *const self = wait_self_on(worker);
    const size_t name_size = chosen.name ? strlen(chosen.name) + 1 : 0;
    struct twill_scope *const scope = memory_alloc(sizeof *scope + name_size);
    if (!scope)
        return -ENOMEM;
    *scope = (struct twill_scope){
        .limit = chosen.limit ? chosen.limit : SIZE_MAX,
        .cause = SCOPE_NOT_CANCELLED,
        .refs = 1,
        .opener = self,
        .scheduler = fiber->scheduler,
        .priority = (uint8_t)chosen.priority,
        .shielded = self->shields > 0,
        .stretch_depth = stretch_get(self).depth,
        .own_deadline = chosen.deadline ? chosen.deadline : TWILL_FOREVER,
        .stretch_deadline = stretch_deadline(self),
    };
    if (chosen.name)
        scope->name = memcpy(scope + 1, chosen.name, name_size);
    race_release(scope);
    spin_lock(&self->lock);
    list_append(&self->open_scopes, &scope->opened);
    self->needs_cleanup = true;
    spin_unlock(&self->lock);
    if (wait_is_cancelled(self))
        cancel_scope(scope, -ECANCELED);
    arm_timeout(scope);
    *out = scope;
    return 0;
}

void scope_release(struct twill_scope *scope)
{
    race_release(scope);
    /* Pairs with itself: the last to release frees after every other's use. */
    if (fetch_sub(&scope->refs, 1, ACQ_REL) == 1) {
        race_acquire(scope);
        free(scope);
    }
}

void scope_discard(void *abandoned)
{
    struct twill_scope *const scope = abandoned;
    for (twill_cxx_child *unrun = scope->unrun, *next; unrun; unrun = next) {
        next = unrun->next;
        free(unrun);
    }
    free(scope);
}

void sync_abandon_scopes(struct twill_fiber *fiber)
{
    spin_lock(&fiber->lock);
    for (struct list_node *node; (node = list_shift(&fiber->open_scopes));)
        scope_discard(container_of(node, struct twill_scope, opened));
    spin_unlock(&fiber->lock);
}

/* The place goes to the longest waiter, if there is one. */
static void give_up_place_and_unlock(struct twill_scope *scope, struct spinlock *lock)
{
    struct list won = {NULL};
    struct list selects = {NULL};
    struct waiter *const next = wait_queue_win_first(&scope->awaiting_room);
    if (next) {
        list_append(&won, &next->node);
    } else if (--scope->places == 0) {
        won = wait_queue_win_all(&scope->awaiting_end);
        selects = wait_queue_win_all(&scope->selects);
    }
    spin_unlock(lock);
    wait_queue_resume(won);
    wait_queue_resume(selects);
}

static void on_pause(struct pause_hook *hook, int outcome)
{
    struct room_waiter *const waiter = container_of(hook, struct room_waiter, hook);
    struct spinlock *const lock = wait_queue_lock_for(waiter->scope);
    spin_lock(lock);
    wait_queue_remove(&waiter->scope->awaiting_room, &waiter->queued);
    if (outcome)
        spin_unlock(lock);
    else
        give_up_place_and_unlock(waiter->scope, lock);
}

/* Unlocks while it waits. Returns 0 with a place, WAIT_SET_ASIDE, or an error. */
static int await_room(struct twill_scope *scope, struct spinlock *lock, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    struct room_waiter waiter = {.scope = scope};
    pause_hook_push(this_worker(), self, &waiter.hook, on_pause);
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_SCOPE_ROOM, scope);
    wait_queue_append(&scope->awaiting_room, &waiter.queued, self);
    const int error = wait_queue_block(&scope->awaiting_room, lock, &waiter.queued,
                                       WAIT_UNTIL_SIGNALLED, deadline);
    spin_lock(lock);
    return pause_hook_pop(self, &waiter.hook) && !error ? WAIT_SET_ASIDE : error;
}

/* Returns 0 with a place, -ECANCELED, or -EAGAIN if there is no room. */
static int try_for_place(struct twill_scope *scope)
{
    ASSERT_LOCKED(wait_queue_lock_for(scope));
    if (scope_is_cancelled(scope))
        return -ECANCELED;
    if (unlikely(scope->places >= scope->limit))
        return -EAGAIN;
    scope->places++;
    return 0;
}

/* Unlocks while it waits. The scope may be gone if it fails. */
static int await_place(struct twill_scope *scope, struct spinlock *lock, twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    /* A waiter that a pause has set aside does not keep the scope from closing. */
    fetch_add(&scope->refs, 1, RELAXED);
    int error;
    do
        error = await_room(scope, lock, deadline);
    while (error == WAIT_SET_ASIDE && (error = try_for_place(scope)) == -EAGAIN);
    scope_release(scope);
    return error;
}

/* On success the caller has a place, and the lock. */
static int take_place(struct twill_scope *scope, struct spinlock *lock, twill_time deadline)
{
    spin_lock(lock);
    int error = try_for_place(scope);
    if (unlikely(error == -EAGAIN))
        error = await_place(scope, lock, deadline);
    if (error) {
        spin_unlock(lock);
        wait_stop_if_crashed(error);
    }
    return error;
}

static char *copy_name(const struct twill_scope *scope)
{
    race_acquire(scope);
    char *const name = memory_copy_text(scope->name);
    race_release(scope);
    return name;
}

int scope_create_child(struct twill_scope *scope, struct fiber_plan *plan, twill_time deadline,
                       struct twill_fiber **out)
{
    int error = wait_enter(deadline);
    struct spinlock *const lock = wait_queue_lock_for(scope);
    if (error || (error = take_place(scope, lock, deadline)))
        return error;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a scope outlasts its places */
    struct scheduler *const scheduler = scope->scheduler;
    if (plan->stack_order == 0)
        plan->stack_order = scheduler->stack_order;
    plan->detached = true;
    char *name = NULL;
    if (unlikely(scope->name) && !(name = copy_name(scope)))
        error = -ENOMEM;
    else
        error = scope_is_cancelled(scope) ? -ECANCELED : fiber_create(scheduler, plan, true, out);
    if (error) {
        give_up_place_and_unlock(scope, lock);
        free(name);
        return error;
    }
    struct twill_fiber *const child = *out;
    child->scope = scope;
    child->owns_arg = plan->owns_arg;
    child->needs_cleanup = true;
    fiber_set_priority(child, priority_from(scope->priority));
    list_append(&scope->children, &child->sibling);
    spin_unlock(lock);
    if (unlikely(name))
        fiber_set_name(child, name);
    return 0;
}

void scope_keep_unrun(struct twill_scope *scope, twill_cxx_child *arg)
{
    struct spinlock *const lock = wait_queue_lock_for(scope);
    /* Otherwise a crash of the child's simulated host would free it. */
    hook_object_freed(arg);
    spin_lock(lock);
    arg->next = scope->unrun;
    scope->unrun = arg;
    spin_unlock(lock);
}

void scope_leave(struct twill_fiber *child)
{
    struct twill_scope *const scope = child->scope;
    struct spinlock *const lock = wait_queue_lock_for(scope);
    race_release(scope);
    if (child->result < 0)
        cancel_scope(scope, child->result);
    child->scope = NULL;
    spin_lock(lock);
    list_remove(&scope->children, &child->sibling);
    give_up_place_and_unlock(scope, lock);
}

void twill_scope_cancel(twill_scope *scope)
{
    scheduling_point();
    if (scope)
        cancel_scope(scope, 0);
}

int twill_scope_wait(twill_scope *scope, twill_time deadline)
{
    if (!scope)
        return -EINVAL;
    const struct twill_fiber *const caller = calling_fiber();
    if (caller && caller->scope == scope)
        return -EDEADLK;
    wait_enter_guarded(deadline);
    struct spinlock *const lock = wait_queue_lock_for(scope);
    int error = 0;
    spin_lock(lock);
    if (scope->places == 0)
        spin_unlock(lock);
    else
        error =
            wait_queue_wait(&scope->awaiting_end, lock, WAIT_GUARDED, WAIT_SCOPE, scope, deadline);
    if (!error)
        race_acquire(scope);
    return error;
}

/* Returns the cause. An outsider may spawn again just as the last child ends, hence the loop. */
static int await_end_and_seal(struct twill_scope *scope)
{
    struct spinlock *const lock = wait_queue_lock_for(scope);
    spin_lock(lock);
    while (scope->places > 0) {
        (void)wait_queue_wait(&scope->awaiting_end, lock, WAIT_GUARDED, WAIT_SCOPE, scope,
                              TWILL_FOREVER);
        spin_lock(lock);
    }
    int cause = SCOPE_NOT_CANCELLED;
    /* Pairs with mark_scope in cancel.c: its reference is counted before we drop ours. */
    const bool was_cancelled = !cas(&scope->cause, &cause, 0, ACQUIRE);
    spin_unlock(lock);
    return was_cancelled ? cause : 0;
}

static int close_as_opener(struct twill_scope *scope, void **left_word)
{
    struct twill_fiber *const self = scope->opener;
    wait_enter_guarded(TWILL_FOREVER);
    if (fiber_is_in_stretch(self))
        set_stretch_deadline(scope, MIN(scope->stretch_deadline, stretch_deadline(self)));
    const int cause = await_end_and_seal(scope);
    race_acquire(scope);
    timer_disarm(&scope->timeout);
    /* These run the program's destructors, which may wait, and may still use the scope. */
    for (twill_cxx_child *unrun; (unrun = scope->unrun);) {
        scope->unrun = unrun->next;
        hook_object_created(unrun, free);
        unrun->discard(unrun);
    }
    spin_lock(&self->lock);
    list_remove(&self->open_scopes, &scope->opened);
    spin_unlock(&self->lock);
    *left_word = load_relaxed(&scope->left_word);
    scope_release(scope);
    return cause;
}

int twill_scope_close(twill_scope *scope)
{
    if (!scope)
        return -EINVAL;
    return scope->opener == wait_self() ? close_as_opener(scope, &(void *){NULL}) : -EPERM;
}

int twill_cxx_scope_close(twill_scope *scope, void **word)
{
    if (scope->opener != wait_self())
        fatal("a scope was joined or destroyed by a fiber that did not open it");
    return close_as_opener(scope, word);
}

bool scope_keep_word(struct twill_scope *scope, void *word)
{
    void *none = NULL;
    race_release(&scope->left_word);
    /* Pairs with twill_cxx_scope_word, whose caller reads what the word points to. */
    return cas(&scope->left_word, &none, word, RELEASE);
}

void *twill_cxx_scope_word(twill_scope *scope)
{
    /* Pairs with scope_keep_word. */
    void *const word = scope ? load_acquire(&scope->left_word) : NULL;
    if (word)
        race_acquire(&scope->left_word);
    return word;
}
