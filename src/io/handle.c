#include "io/handle.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "blocking/helpers.h"
#include "core/sched/observe.h"
#include "io/blocking_mode.h"
#include "io/custom.h"
#include "io/environment.h"
#include "io/file_call.h"
#include "io/reactor/epoll/watch.h"
#include "os/interrupter.h"
#include "os/system.h"

void io_init(twill_io *io, int fd, enum io_kind kind, struct readiness *readiness)
{
    *io = (twill_io){.holds = 1,
                     .kind = kind,
                     .fd = fd,
                     .readiness = readiness,
                     .staging = {-1, -1},
                     .accepted_fd = -1,
                     .references = 1};
}

int io_new(twill_io **out, int fd, enum io_kind kind)
{
    struct readiness *const readiness = readiness_of(fd);
    twill_io *const io = readiness ? memory_alloc(sizeof *io) : NULL;
    if (!io)
        return -ENOMEM;
    readiness_renew(readiness);
    io_init(io, fd, kind, readiness);
    *out = io;
    return 0;
}

int twill_io_fd(const twill_io *io)
{
    if (!io)
        return -EINVAL;
    if (io_is_aborted(io))
        return -EBADF;
    if (io->fd < 0)
        return -ENOTSUP;
    twill_io *const owner = io_lowest((twill_io *)io);
    store_relaxed(&owner->is_shared, true);
    /* The caller may be about to set O_DIRECT. */
    if (owner->kind == IO_FILE)
        store_relaxed(&owner->reads_before_flag_check, 0);
    return owner->fd;
}

bool io_pipe_has_ended(const twill_io *io)
{
    struct pollfd state = {.fd = io->fd, .events = POLLIN};
    return SYSTEM(poll(&state, 1, 0)) < 0 || state.revents == POLLHUP;
}

void io_ref(twill_io *io)
{
    fetch_add(&io->references, 1, RELAXED);
}

void io_unref(twill_io *io)
{
    race_release(&io->references);
    /* Pairs with itself: the last reference frees after every other's use. */
    if (fetch_sub(&io->references, 1, ACQ_REL) != 1)
        return;
    race_acquire(&io->references);
    twill_io *const below = io->kind == IO_CUSTOM ? custom_of(io)->below : NULL;
    hook_object_freed(io);
    free(io);
    if (below)
        io_unref(below);
}

static void abort_handle(twill_io *io, bool reaches_below)
{
    /* The first call to fail may go on to close it. */
    if (!io_hold(io))
        return;
    race_release(&io->is_aborted);
    /* Pairs with io_is_aborted. */
    if (!exchange(&io->is_aborted, true, RELEASE)) {
        if (io->kind == IO_CUSTOM)
            custom_abort(io, reaches_below);
        readiness_wake_all(io->readiness);
    }
    io_release(io);
}

void twill_io_abort(twill_io *io)
{
    if (io)
        abort_handle(io, true);
}

static void await_calls(twill_io *io)
{
    struct twill_fiber *const self = wait_self();
    io->closer = self;
    wait_prepare(self, WAIT_GUARDED, WAIT_CLOSE, io);
    /* Pairs with io_release. */
    if (fetch_sub(&io->holds, 1, ACQ_REL) == 1)
        (void)wait_withdraw(self);
    else
        (void)wait_block(self, WAIT_GUARDED, TWILL_FOREVER);
    race_acquire(io);
}

void io_drop_staging(twill_io *io)
{
    for (size_t end = 0; end < ARRAY_LENGTH(io->staging) && io->staging[end] >= 0; end++) {
        (void)SYSTEM_ONCE(close(io->staging[end]));
        io->staging[end] = -1;
    }
}

struct closing {
    struct job job;
    int fd;
    int result;
};

static void close_now(struct job *job)
{
    struct closing *const closing = container_of(job, struct closing, job);
    const int result = (int)SYSTEM_ONCE(close(closing->fd));
    /* Linux has released the descriptor even so. */
    closing->result = result == -EINTR ? 0 : (int)file_result(result);
}

/*
 * A positive SO_LINGER makes close wait for the peer, O_NONBLOCK or not. Others may share the
 * option, so the wait is interrupted instead, and the kernel goes on sending.
 */
static void close_socket(struct closing *closing)
{
    struct linger linger = {0};
    (void)SYSTEM(
        getsockopt(closing->fd, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger}));
    struct interrupter interrupter;
    const bool interrupts = linger.l_onoff && linger.l_linger != 0 &&
                            interrupter_start(&interrupter, BLOCKING_CALL_LIMIT) == 0;
    close_now(&closing->job);
    if (interrupts)
        interrupter_stop(&interrupter);
}

/* Closing a file may write it out, or free all its blocks if it has been deleted. */
static bool close_may_wait(const twill_io *io)
{
    struct stat status;
    if (io->closing != CLOSE_HERE_UNLESS_DELETED)
        return io->closing == CLOSE_ON_HELPER;
    return SYSTEM(fstat(io->fd, &status)) < 0 || status.st_nlink == 0;
}

static int close_descriptor(twill_io *io)
{
    io_drop_staging(io);
    if (load_relaxed(&io->accepted_fd) >= 0)
        (void)SYSTEM_ONCE(close(load_relaxed(&io->accepted_fd)));
    watch_forget(io->fd, io->readiness, io_is_shared(io));
    const bool needs_helper = io->kind == IO_FILE && !fiber_is_thread(wait_self()) &&
                              !io_environment()->hides_kernel && close_may_wait(io);
    struct closing closing = {.job = {.run = close_now, .wait_kind = WAIT_CLOSE, .wait_object = io},
                              .fd = io->fd};
    if (io_is_socket(io) && (io->closing != CLOSE_HERE || io_is_shared(io)))
        close_socket(&closing);
    else if (!needs_helper || helpers_run(&closing.job, WAIT_GUARDED, TWILL_FOREVER) != 0)
        close_now(&closing.job);
    return closing.result;
}

int twill_close(twill_io *io)
{
    if (!io)
        return 0;
    /* Unless a call has to be ended, the handle below stays usable, for a layer's last message. */
    abort_handle(io, load_relaxed(&io->holds) > 1);
    await_calls(io);
    const int error = io->kind == IO_CUSTOM ? custom_close(io) : close_descriptor(io);
    io_unref(io);
    return error;
}
