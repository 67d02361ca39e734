/*
 * A crash must leave sound whatever the host shared with others, such as a channel that it waited
 * on. It goes:
 *
 *  1. Fibers that have been woken run on to their next twill call, so that none holds a grant.
 *  2. The host's waits end with WAIT_CRASHED. Each takes its node back, as after a timeout, and
 * then stops in wait_stop_if_crashed.
 *  3. What other hosts wait on is taken from the host, and its locks are unlocked.
 *  4. Its fibers end from the scheduler's stack, and its objects are discarded.
 */
#include "sim/crash.h"

#include <stdlib.h>

#include "core/sched/lifecycle.h"
#include "core/sched/race_order.h"
#include "core/wait/queue.h"
#include "fiber/continuation.h"
#include "io/stackless.h"
#include "sim/disk.h"
#include "sim/simulation.h"
#include "sync/cancel.h"
#include "sync/scope.h"
#include "sync/select.h"

struct roll_call {
    struct twill_host *host;
    struct inbox_node *fibers; /* none is in a list that uses its link */
};

void crash_begin(struct twill_host *host, enum host_state next_state)
{
    if (host->is_machine_down)
        journal_note(host, "the machine crashes");
    else if (next_state == HOST_EXITED)
        journal_note(host, "exits with %d", host->result);
    else if (!host->simulation->is_over)
        journal_note(host, "the process crashes");
    host->state = HOST_STOPPING;
    host->next_state = next_state;
    host->are_waits_ended = false;
    list_append(&host->simulation->hosts.stopping, &host->stopping);
}

static bool is_on(const struct twill_fiber *fiber, const struct twill_host *host)
{
    return host_of(&host->simulation->hosts, fiber) == host;
}

static void enrol(struct twill_fiber *fiber, void *arg)
{
    struct roll_call *const roll = arg;
    if (is_on(fiber, roll->host) && !join_has_ended(&fiber->join)) {
        fiber->link.next = roll->fibers;
        roll->fibers = &fiber->link;
    }
}

static struct twill_fiber *fibers_of(struct twill_host *host, struct scheduler *scheduler)
{
    struct roll_call roll = {host, NULL};
    scheduler_for_each_fiber(scheduler, enrol, &roll);
    return fiber_of_link(roll.fibers);
}

/* The body may use the fiber's link, or free it. */
#define FOR_EACH_FIBER(fiber, first)                     \
    for (struct twill_fiber * (fiber) = (first), *next_; \
         (fiber) && (next_ = fiber_of_link((fiber)->link.next), true); (fiber) = next_)

static void end_waits(struct twill_host *host, struct scheduler *scheduler)
{
    FOR_EACH_FIBER (fiber, fibers_of(host, scheduler)) {
        if (!wait_claim(fiber))
            continue;
        fiber->outcome = WAIT_CRASHED;
        /* These have no node, but perhaps in a handle that ends with them. */
        const enum wait_kind kind = (enum wait_kind)load_relaxed(&fiber->wait_kind);
        if (fiber->stack && kind != WAIT_SLEEP && kind != WAIT_CLOSE && kind != WAIT_PAUSE)
            wait_resume(fiber);
    }
    host->are_waits_ended = true;
}

static void close_channel(void *chan)
{
    (void)chan_close(chan);
}

static void spare(struct twill_host *host, void *object, bool is_channel)
{
    resources_orphan(host, object, is_channel ? close_channel : NULL);
}

static void spare_what_it_awaits(struct twill_fiber *fiber, void *host)
{
    if (is_on(fiber, host) || !fiber_is_waiting(fiber))
        return;
    void *const object = (void *)(uintptr_t)load_relaxed(&fiber->wait_object);
    const enum wait_kind kind = (enum wait_kind)load_relaxed(&fiber->wait_kind);
    if (kind != WAIT_SELECT) {
        spare(host, object, kind == WAIT_SEND || kind == WAIT_RECV);
        return;
    }
    const struct selection *const selection = object;
    for (const twill_case *each = selection->cases; each < selection->cases + selection->count;
         each++)
        spare(host, each->chan, each->op == TWILL_SEND || each->op == TWILL_RECV);
}

static void end_fiber(struct worker *worker, struct twill_fiber *fiber)
{
    struct stack *const stack = fiber->stack;
    if (stack) {
        if (fiber->continuation == CONTINUATION_SET)
            fiber_store_continuation(fiber, stack->continuation);
        timer_disarm(&stack->timeout.timer);
        tools_abandon(stack);
        if (stack_cache_push(&worker->stacks, stack, fiber->stack_order))
            stack_cache_spill(&worker->stacks, &worker->scheduler->stacks, fiber->stack_order);
    }
    if (fiber->continuation == CONTINUATION_SET || fiber->continuation == CONTINUATION_WAITING)
        stackless_drop(fiber);
    fiber->agent = NULL; /* its twill_blocking job ends too */
    fiber_abandon(worker, fiber, -EHOSTDOWN);
}

/* A scope that has children on other hosts is spared, and they are cancelled. */
static void abandon_scopes(struct twill_host *host, struct twill_fiber *opener)
{
    for (struct list_node *node; (node = list_shift(&opener->open_scopes));) {
        struct twill_scope *const scope = container_of(node, struct twill_scope, opened);
        timer_disarm(&scope->timeout);
        scope->opener = NULL;
        cancel_scope(scope, -EHOSTDOWN);
        if (scope->places > 0)
            spare(host, scope, false);
    }
}

static void end_process(struct twill_host *host, struct worker *worker)
{
    struct simulation *const simulation = host->simulation;
    struct resources *const resources = &simulation->resources;
    random_queue_remove_host(&simulation->queue, host->index);
    struct twill_fiber *const first = fibers_of(host, worker->scheduler);
    FOR_EACH_FIBER (fiber, first) {
        LIST_FOR_EACH (node, &fiber->open_scopes)
            resources_add(host, container_of(node, struct twill_scope, opened), scope_discard);
    }
    scheduler_for_each_fiber(worker->scheduler, spare_what_it_awaits, host);
    resources_close_orphans(resources);
    resources_unlock_all(host);
    FOR_EACH_FIBER (fiber, first) {
        fiber->result = 0;
        if (fiber->scope)
            scope_leave(fiber);
    }
    FOR_EACH_FIBER (fiber, first)
        abandon_scopes(host, fiber);
    FOR_EACH_FIBER (fiber, first)
        end_fiber(worker, fiber);
    host->fiber_count = 0;
    host->jobs = (struct jobs){0};
    network_end_process(host);
    disk_end_process(host);
    resources_discard_all(host);
}

struct twill_fiber *crash_continue(struct simulation *simulation, struct worker *worker)
{
    struct list *const stopping = &simulation->hosts.stopping;
    struct twill_host *const host = container_of(stopping->first, struct twill_host, stopping);
    /* The host's own go first: another's might complete a wait that has been ended. */
    struct twill_fiber *const woken = random_queue_take_woken(&simulation->queue, host->index);
    if (woken)
        return woken;
    /* ThreadSanitizer is to see this as one more turn. */
    race_take_worker(worker);
    /* Their links are needed. Those of other hosts will ask for a stack again. */
    FOR_EACH_FIBER (fiber, stack_wait_take_all(worker->scheduler))
        random_queue_add(&simulation->queue, (struct candidate){fiber, false});
    if (!host->are_waits_ended) {
        end_waits(host, worker->scheduler);
    } else {
        end_process(host, worker);
        list_remove(stopping, &host->stopping);
        host->exits += host->next_state == HOST_EXITED;
        host->state = host->next_state;
        wait_queue_resume(wait_queue_win_all(&host->waiters));
    }
    race_give_worker(worker);
    return NULL;
}
