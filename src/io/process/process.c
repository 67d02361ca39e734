/* Signals and children. A descriptor says when to look, and a call that cannot wait takes them. */
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <twill/process.h>

#include "blocking/helpers.h"
#include "io/await.h"
#include "io/environment.h"
#include "io/poll.h"
#include "os/signals.h"
#include "os/system.h"

static int await_readable(int fd, enum wait_kind kind, const void *object, twill_time deadline)
{
    const int ready =
        poll_until(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, kind, object, deadline);
    return MIN(ready, 0);
}

/* False of an empty set. Of the program's own threads, only the caller can be checked. */
static bool program_blocks(const sigset_t *set)
{
    sigset_t none;
    sigemptyset(&none);
    sigset_t blocked = none;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return !signals_include(&none, set) && signals_include(&blocked, set) &&
           helpers_block_signals(set);
}

static int take_signal(const sigset_t *set)
{
    return (int)SYSTEM(sigtimedwait(set, NULL, &(struct timespec){0}));
}

int twill_signal_wait(const sigset_t *set, twill_time deadline)
{
    if (!set || !program_blocks(set))
        return -EINVAL;
    int result = io_enter_kernel(deadline);
    if (result || (result = take_signal(set)) != -EAGAIN)
        return result;
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    const int fd = (int)SYSTEM(signalfd(-1, set, SFD_NONBLOCK | SFD_CLOEXEC));
    if (fd < 0)
        return fd;
    while ((result = await_readable(fd, WAIT_SIGNAL, set, deadline)) == 0 &&
           (result = take_signal(set)) == -EAGAIN) {
    }
    (void)SYSTEM_ONCE(close(fd));
    return result;
}

/* Returns 0 at once where there is no pidfd to be had. */
static int await_end(pid_t pid, twill_time deadline)
{
    const void *const object = (const void *)(uintptr_t)pid;
    const int fd = (int)SYSTEM(syscall(SYS_pidfd_open, pid, 0));
    if (fd < 0)
        return 0;
    const int error = await_readable(fd, WAIT_CHILD, object, deadline);
    (void)SYSTEM_ONCE(close(fd));
    return error;
}

int twill_child_wait(pid_t pid, int *status, twill_time deadline)
{
    int error = pid > 0 ? io_enter_kernel(deadline) : -EINVAL;
    for (unsigned sleeps = 0, looks = 0; !error; looks++) {
        const ssize_t reaped = SYSTEM(waitpid(pid, status, WNOHANG));
        if (reaped != 0)
            return (int)MIN(reaped, 0);
        /* Later looks are for want of a pidfd, or until the child's debugger has let it go. */
        error = looks == 0 ? await_end(pid, deadline) : io_back_off(NULL, &sleeps, deadline);
    }
    return error;
}
