/*
 * Fibers that wait for a handle with no stack.
 *
 * The continuation is in the descriptor, where a new fiber has its function, so to the scheduler
 * the woken fiber is one that has yet to get a stack. The wait's nodes have no frame to live in:
 * the timer is in the lowest handle, and the readiness record has a slot. Like a select, the wait
 * has a reference to the handle and no hold, so it is in the way of no close and no pause.
 *
 * A fiber with a stack cannot be resumed until it has left it. This one can start on another stack
 * as soon as its verdict is open, so it first waits there for STACKLESS_PUBLISHING to end.
 */
#include "io/stackless.h"

#include <twill/cxx/support.h>

#include "core/sched/priority.h"
#include "fiber/continuation.h"
#include "io/await.h"
#include "io/custom.h"
#include "io/ready.h"
#include "os/backoff.h"
#include "os/clock.h"
#include "sync/scope.h"

/* Beside 0, IO_NOT_READY and errors. */
enum { SUSPENDED = IO_NOT_READY + 1 };

static void time_out(struct timer *timer)
{
    const twill_io *const lowest = container_of(timer, twill_io, stackless_timeout);
    struct readiness *const readiness = lowest->readiness;
    spin_lock(&readiness->lock);
    /* After a close this may be the next handle's waiter, who looks at its own deadline again. */
    struct twill_fiber *const waiter = readiness_win_stackless(readiness, -ETIMEDOUT);
    spin_unlock(&readiness->lock);
    if (waiter)
        wait_resume(waiter);
}

static int reserve(twill_io *io, twill_time deadline)
{
    twill_io *const lowest = io_lowest(io);
    uint8_t use = STACKLESS_FREE;
    /* Pairs with unreserve: the last waiter is done with the timer. */
    if (!cas(&lowest->stackless, &use, STACKLESS_TAKEN, ACQUIRE))
        return -EBUSY;
    race_acquire(&lowest->stackless);
    io_ref(io);
    lowest->stackless_timeout.deadline = deadline;
    lowest->stackless_timeout.expire = time_out;
    return 0;
}

static void unreserve(twill_io *io)
{
    twill_io *const lowest = io_lowest(io);
    race_release(&lowest->stackless);
    /* Pairs with reserve. */
    store_release(&lowest->stackless, STACKLESS_FREE);
    io_unref(io);
}

static void take_nodes_back(const struct twill_fiber *fiber, twill_io *io)
{
    twill_io *const lowest = io_lowest(io);
    struct backoff backoff = {0};
    /* Pairs with publish: its worker is done with the descriptor and the timer. */
    while (unlikely(load_acquire(&lowest->stackless) == STACKLESS_PUBLISHING))
        backoff_wait(&backoff);
    timer_disarm(&lowest->stackless_timeout);
    /* Only an event leaves this outcome, and it has emptied the slot. */
    if (likely(fiber->outcome == 0))
        return;
    spin_lock(&io->readiness->lock);
    if (io->readiness->stackless == fiber)
        io->readiness->stackless = NULL;
    spin_unlock(&io->readiness->lock);
}

/* Starts STACKLESS_PUBLISHING. False if something has changed since `edges`, and it withdrew. */
static bool publish(struct twill_fiber *self, twill_io *io, uint64_t edges)
{
    struct worker *const worker = this_worker();
    struct stack *const stack = self->stack;
    twill_io *const lowest = io_lowest(io);
    struct readiness *const readiness = io->readiness;
    /* A layer that we asked may have waited, and left it armed. */
    timer_disarm(&stack->timeout.timer);
    store_relaxed(&lowest->stackless, STACKLESS_PUBLISHING);
    fiber_store_continuation(self, stack->continuation);
    self->continuation = CONTINUATION_WAITING;
    self->stack = NULL;
    race_release(&self->fn);
    wait_prepare_on(worker, self, WAIT_UNTIL_SIGNALLED, WAIT_READABLE, io);
    spin_lock(&readiness->lock);
    readiness->stackless = self;
    spin_unlock(&readiness->lock);
    /* Pairs with the fence in verdict_signal: we see the signal, or its sender sees our wait. */
    fence_seq_cst();
    /* An abort and a layer's notification count no edge, so the handle is asked again. */
    const bool has_changed = readiness_edges(readiness, SIDE_READ) != edges ||
                             verdict_pending(&self->verdict, WAIT_UNTIL_SIGNALLED) ||
                             io_check_handle(io, TWILL_READABLE, true) != IO_NOT_READY;
    if (unlikely(has_changed) && wait_withdraw(self)) {
        self->stack = stack;
        self->pause_hook = NULL;
        self->outcome = READINESS_NOTIFIED;
        return false;
    }
    if (lowest->stackless_timeout.deadline != TWILL_FOREVER)
        timer_arm(&worker->timers, &lowest->stackless_timeout, worker_clock(worker));
    return true;
}

/* With a hold. Returns a status, or IO_NOT_READY once the caller's poller watches the handle. */
static int check(struct twill_fiber *self, twill_io *io, uint64_t edges)
{
    const twill_time deadline = io_lowest(io)->stackless_timeout.deadline;
    const bool is_late = deadline <= worker_clock(this_worker());
    const bool trusts_poller = !is_late && io_trusts_poller(deadline);
    if (trusts_poller && !io_is_aborted(io) && readiness_take_news(io->readiness, edges))
        return 0;
    const bool is_drained = trusts_poller && readiness_is_drained(io->readiness, edges);
    int status = io_check_handle(io, TWILL_READABLE, is_drained);
    if (status != IO_NOT_READY)
        return status;
    if (is_late)
        return -ETIMEDOUT;
    if (wait_is_signalled(self))
        return wait_consume_signal(self);
    struct watch watch;
    status = watch_owned(&watch, io->fd, io->readiness);
    return status ? status : IO_NOT_READY;
}

/* Returns a status, SUSPENDED, or IO_NOT_READY to try again. */
static int try_to_suspend(struct twill_fiber *self, twill_io *io)
{
    twill_io *const lowest = io_lowest(io);
    int status = wait_enter(lowest->stackless_timeout.deadline);
    if (status || !io_hold(io))
        return status ? status : -EBADF;
    const uint64_t edges = readiness_edges(io->readiness, SIDE_READ);
    if ((status = check(self, io, edges)) == IO_NOT_READY && publish(self, io, edges))
        status = SUSPENDED;
    io_release(io);
    /* Pairs with take_nodes_back. */
    store_release(&lowest->stackless, STACKLESS_TAKEN);
    return status;
}

/* What a transport has may be part of a record, or of a handshake. */
static int ask_layer(twill_io *io)
{
    if (likely(io->kind != IO_CUSTOM) || !custom_of(io)->ops.await_input)
        return 0;
    const int status = twill_await_input(io, TWILL_NOWAIT);
    /* The transport may stay readable for ever, with nothing for us. */
    const bool waits_on =
        status == -ETIMEDOUT && io_lowest(io)->stackless_timeout.deadline > clock_now();
    return waits_on ? IO_NOT_READY : status;
}

/* Returns a status, or SUSPENDED. */
static int await(struct twill_fiber *self, twill_io *io)
{
    /* Once an edge, or a layer that cannot take its transport's input now would have us spin. */
    uint64_t asked_at = UINT64_MAX;
    int status;
    do {
        const bool has_waited = self->continuation == CONTINUATION_WAITING;
        if (has_waited)
            take_nodes_back(self, io);
        self->continuation = CONTINUATION_SET;
        const bool has_event = has_waited && self->outcome == 0 && !io_is_aborted(io);
        status = has_event ? 0 : try_to_suspend(self, io);
        if (status == 0 && asked_at != readiness_edges(io->readiness, SIDE_READ)) {
            asked_at = readiness_edges(io->readiness, SIDE_READ);
            status = ask_layer(io);
        }
    } while (status == IO_NOT_READY);
    return status;
}

HOT bool stackless_continue(struct twill_fiber *self)
{
    do {
        fiber_end_function(self);
        const struct continuation next = self->stack->continuation;
        const int last = self->result;
        const bool is_for_joiner = last == TWILL_CXX_THREW || last == TWILL_CXX_NEGATIVE;
        const int status = last >= 0 ? await(self, next.io) : is_for_joiner ? -ECANCELED : last;
        if (status == SUSPENDED)
            return false;
        unreserve(next.io);
        self->continuation = CONTINUATION_NONE;
        self->ready_fn = next.fn;
        const int result = next.fn(next.arg, status);
        self->result = is_for_joiner ? last : result;
    } while (self->continuation);
    return true;
}

void stackless_drop(struct twill_fiber *fiber)
{
    twill_io *const io = fiber_continuation_handle(fiber);
    if (fiber->continuation == CONTINUATION_WAITING)
        take_nodes_back(fiber, io);
    unreserve(io);
}

int twill_continue_when_readable(twill_io *io, twill_ready_fn fn, void *arg, twill_time deadline)
{
    if (!io || !fn)
        return -EINVAL;
    struct twill_fiber *const self = wait_self();
    if (fiber_is_thread(self) || self->continuation == CONTINUATION_BARRED)
        return -EPERM;
    const int error = self->continuation ? -EBUSY : reserve(io, deadline);
    if (error)
        return error;
    self->stack->continuation = (struct continuation){io, fn, arg};
    self->continuation = CONTINUATION_SET;
    self->needs_cleanup = true;
    return 0;
}

/* A new fiber begins its own wait, as only its worker can arm the timer. */
static void launch(struct twill_fiber *fiber, struct continuation first)
{
    fiber_store_continuation(fiber, first);
    fiber->continuation = CONTINUATION_SET;
    fiber->needs_cleanup = true;
    fiber_launch(fiber);
}

int twill_spawn_when_readable(twill_fiber **out, twill_io *io, twill_ready_fn fn, void *arg,
                              twill_time deadline)
{
    if (!io || !fn)
        return -EINVAL;
    const struct worker *const worker = scheduling_point();
    int error = worker ? reserve(io, deadline) : -EPERM;
    if (error)
        return error;
    const struct fiber_plan plan = {.spawn_site = __builtin_return_address(0),
                                    .stack_order = worker->scheduler->stack_order,
                                    .detached = !out};
    struct twill_fiber *fiber;
    if ((error = fiber_create(worker->scheduler, &plan, false, &fiber))) {
        unreserve(io);
        return error;
    }
    fiber_set_priority(fiber, priority_from(TWILL_PRIORITY_INHERIT));
    if (out)
        *out = fiber;
    launch(fiber, (struct continuation){io, fn, arg});
    return 0;
}

int twill_scope_spawn_when_readable(twill_scope *scope, twill_io *io, twill_ready_fn fn, void *arg,
                                    twill_time deadline)
{
    int error = scope && io && fn ? reserve(io, deadline) : -EINVAL;
    if (error)
        return error;
    struct fiber_plan plan = {.spawn_site = __builtin_return_address(0)};
    struct twill_fiber *child;
    if ((error = scope_create_child(scope, &plan, deadline, &child)))
        unreserve(io);
    else
        launch(child, (struct continuation){io, fn, arg});
    return error;
}
