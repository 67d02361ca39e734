#include "io/signal.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <twill/process.h>

#include "blocking/helpers.h"
#include "io/environment.h"
#include "os/signals.h"
#include "os/system.h"

/* False of an empty set. Of the program's own threads, only the caller can be checked. */
static bool program_blocks(const sigset_t *set)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    return !signals_are_none(set) && signals_include(&blocked, set) && helpers_block_signals(set);
}

int signal_take(const sigset_t *set)
{
    return program_blocks(set) ? (int)SYSTEM(sigtimedwait(set, NULL, &(struct timespec){0}))
                               : -EINVAL;
}

bool signal_is_pending(const sigset_t *set)
{
    sigset_t pending;
    sigemptyset(&pending);
    (void)sigpending(&pending);
    (void)sigandset(&pending, &pending, set);
    return !signals_are_none(&pending);
}

/* With fd -1 it makes a new one. */
static int descriptor_for(int fd, const sigset_t *set)
{
    return (int)SYSTEM(signalfd(fd, set, SFD_NONBLOCK | SFD_CLOEXEC));
}

static int runtimes_descriptor_for(struct io_poller *poller, const sigset_t *set)
{
    spin_lock(&poller->signal_lock);
    int fd = poller->signal_fd;
    sigset_t all;
    (void)sigorset(&all, &poller->signals, set);
    if (!signals_include(&poller->signals, set) && (fd = descriptor_for(fd, &all)) >= 0) {
        poller->signal_fd = fd;
        poller->signals = all;
    }
    spin_unlock(&poller->signal_lock);
    return fd;
}

int signal_watch(struct watch *watch, const sigset_t *set)
{
    const struct scheduler *const scheduler = wait_self()->scheduler;
    const int fd =
        scheduler ? runtimes_descriptor_for(io_poller_of(scheduler), set) : descriptor_for(-1, set);
    const int error = fd < 0 ? fd : watch_borrowed(watch, fd);
    /* Joining the set again would give an event for any pending signal, even another caller's. */
    watch->stays = scheduler != NULL;
    if (error && fd >= 0 && !scheduler)
        (void)SYSTEM_ONCE(close(fd));
    return error;
}

void signal_watch_end(struct watch *watch)
{
    watch_end(watch);
    if (!watch->stays)
        (void)SYSTEM_ONCE(close(watch->borrowed_fd));
}

int twill_signal_wait(const sigset_t *set, twill_time deadline)
{
    if (!set || !program_blocks(set))
        return -EINVAL;
    twill_case only = {.signals = set, .op = TWILL_SIGNAL};
    const int error = io_environment()->hides_kernel ? -ENOTSUP : twill_select(&only, 1, deadline);
    return error ? error : only.result;
}
