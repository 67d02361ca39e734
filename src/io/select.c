/*
 * Select's cases on handles, borrowed descriptors and signals. A select holds a handle only while
 * it looks at it, so a close never waits for one that sleeps, and may belong to a paused runtime.
 */
#include "io/select.h"

#include "io/environment.h"
#include "io/poll.h"
#include "io/reactor/epoll/watch.h"
#include "io/ready.h"
#include "io/signal.h"
#include "sync/select.h"

struct descriptor_waiter {
    struct watch watch;
    bool is_queued;
    int error; /* why it could not be, if that is how the select ends */
};

static_assert(sizeof(struct descriptor_waiter) <= sizeof(union case_waiter), "it has to fit");

static struct descriptor_waiter *waiter_in(union case_waiter *room)
{
    return (struct descriptor_waiter *)(void *)room->descriptor;
}

/* Returns the case's result, or IO_NOT_READY. */
static int check(twill_case *selected)
{
    if (selected->op == TWILL_POLLFD)
        return io_check_descriptor(selected->pollfd);
    if (!io_hold(selected->io))
        return -EBADF;
    const int result = io_check_handle(selected->io, selected->op, false);
    io_release(selected->io);
    return result;
}

static bool attempt(twill_case *selected)
{
    const int result = check(selected);
    if (result != IO_NOT_READY)
        selected->result = result;
    return result != IO_NOT_READY;
}

/* Ends the select with this case's error, by waking it as any other waker would. */
static void fail(struct descriptor_waiter *waiter, struct twill_fiber *self, int error)
{
    if (!wait_claim(self))
        return;
    waiter->error = error;
    /* As wait_resume would, or a pause would wait for it. */
    store_relaxed(&self->wait_stage, STAGE_RESUMED);
    if (fiber_is_thread(self))
        wait_resume(self);
    else
        fiber_inject(self);
}

static int watch_case(struct watch *watch, const twill_case *selected)
{
    if (selected->op == TWILL_SIGNAL)
        return signal_watch(watch, selected->signals);
    if (selected->op == TWILL_POLLFD)
        return watch_borrowed(watch, selected->pollfd->fd);
    if (!io_hold(selected->io))
        return -EBADF;
    const int error = watch_owned(watch, selected->io->fd, selected->io->readiness);
    io_release(selected->io);
    return error;
}

static bool enqueue(twill_case *selected, union case_waiter *room, struct twill_fiber *self)
{
    struct descriptor_waiter *const waiter = waiter_in(room);
    struct watch *const watch = &waiter->watch;
    const bool borrows = selected->op == TWILL_POLLFD;
    const bool is_signal = selected->op == TWILL_SIGNAL;
    waiter->is_queued = false;
    waiter->error = 0;
    if (borrows ? selected->pollfd->fd < 0 : is_signal && io_environment()->hides_kernel)
        return true;
    const int error = watch_case(watch, selected);
    if (error) {
        fail(waiter, self, error);
        return false;
    }
    const enum io_side side = selected->op == TWILL_WRITABLE ? SIDE_WRITE : SIDE_READ;
    readiness_add_waiter(watch->readiness, &watch->waiter,
                         borrows ? poll_events_of(selected->pollfd) : events_of_side(side), self);
    waiter->is_queued = true;
    return is_signal ? !signal_is_pending(selected->signals) : check(selected) == IO_NOT_READY;
}

static enum case_state dequeue(twill_case *selected, union case_waiter *room)
{
    struct descriptor_waiter *const waiter = waiter_in(room);
    if (waiter->error) {
        selected->result = waiter->error;
        return CASE_DONE;
    }
    if (!waiter->is_queued)
        return CASE_WAITING;
    readiness_remove_waiter(waiter->watch.readiness, &waiter->watch.waiter);
    if (selected->op == TWILL_SIGNAL)
        signal_watch_end(&waiter->watch);
    else
        watch_end(&waiter->watch);
    return waiter->watch.waiter.is_woken ? CASE_READY : CASE_WAITING;
}

static void retain(twill_case *selected)
{
    io_ref(selected->io);
}

static void release(twill_case *selected)
{
    io_unref(selected->io);
}

/* A simulated server can keep its case for the signal that would stop it. */
static bool attempt_signal(twill_case *selected)
{
    const int result = io_environment()->hides_kernel ? -EAGAIN : signal_take(selected->signals);
    if (result != -EAGAIN)
        selected->result = result;
    return result != -EAGAIN;
}

static const struct case_kind handles = {retain, release, attempt, enqueue, dequeue};
static const struct case_kind borrowed = {NULL, NULL, attempt, enqueue, dequeue};
static const struct case_kind signals = {NULL, NULL, attempt_signal, enqueue, dequeue};
static const struct case_kind *const kinds[CASE_OPS] = {
    [TWILL_READABLE] = &handles,
    [TWILL_WRITABLE] = &handles,
    [TWILL_POLLFD] = &borrowed,
    [TWILL_FIBER_ENDS] = &fiber_end_cases,
    [TWILL_SCOPE_ENDS] = &scope_end_cases,
    [TWILL_SIGNAL] = &signals,
    [TWILL_BROADCAST] = &broadcast_cases,
};

int twill_select(twill_case *cases, size_t n, twill_time deadline)
{
    static const struct select_context context = {.kinds = kinds};
    return select_run(cases, n, deadline, &context);
}

int select_for_child(pid_t child, twill_case *cases, size_t n, twill_time deadline)
{
    return select_run(cases, n, deadline, &(struct select_context){kinds, child});
}
