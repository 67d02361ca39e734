#include "io/signal.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <twill/process.h>

#include "blocking/helpers.h"
#include "io/environment.h"
#include "io/poll.h"
#include "os/signals.h"
#include "os/system.h"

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

static int take_pending(const sigset_t *set)
{
    return (int)SYSTEM(sigtimedwait(set, NULL, &(struct timespec){0}));
}

int signal_take(const sigset_t *set)
{
    return program_blocks(set) ? take_pending(set) : -EINVAL;
}

int signal_open(const sigset_t *set)
{
    return (int)SYSTEM(signalfd(-1, set, SFD_NONBLOCK | SFD_CLOEXEC));
}

int twill_signal_wait(const sigset_t *set, twill_time deadline)
{
    if (!set || !program_blocks(set))
        return -EINVAL;
    int result = io_enter_kernel(deadline);
    if (result || (result = take_pending(set)) != -EAGAIN)
        return result;
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    const int fd = signal_open(set);
    if (fd < 0)
        return fd;
    while ((result = poll_for_input(fd, WAIT_SIGNAL, set, deadline)) == 0 &&
           (result = take_pending(set)) == -EAGAIN) {
    }
    (void)SYSTEM_ONCE(close(fd));
    return result;
}
