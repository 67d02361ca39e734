#include "io/poll.h"

#include <stdlib.h>

#include "base/memory.h"
#include "io/reactor/epoll/watch.h"
#include "os/clock.h"
#include "os/system.h"

enum { HANDFUL = 4 };

#define FIRST_PAUSE (125 * TWILL_US)
enum { MOST_DOUBLINGS = 7 };

struct polling {
    struct pollfd *fds;
    nfds_t n;
    struct watch *watches; /* one for each of fds; a negative descriptor's has no readiness */
    enum wait_kind kind;
    const void *object;
};

static int poll_now(struct pollfd *fds, nfds_t n)
{
    return (int)SYSTEM(poll(fds, n, 0));
}

/* Returns a count, an error, or 0 after a wake. */
static int wait_once(const struct polling *polling, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    struct watch *const watches = polling->watches;
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, polling->kind, polling->object);
    for (nfds_t i = 0; i < polling->n; i++) {
        if (watches[i].readiness)
            readiness_enlist(watches[i].readiness, &watches[i].waiter,
                             poll_events_of(&polling->fds[i]), self);
    }
    const int ready = poll_now(polling->fds, polling->n);
    int error = 0;
    if (ready == 0 || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    for (nfds_t i = 0; i < polling->n; i++) {
        if (watches[i].readiness)
            readiness_delist(watches[i].readiness, &watches[i].waiter);
    }
    const int result = ready ? ready : poll_now(polling->fds, polling->n);
    if (result == 0)
        return error;
    wait_put_back(self, error);
    return result;
}

static int watch_and_wait(const struct polling *polling, twill_time deadline)
{
    int result = 0;
    nfds_t watched = 0;
    for (; watched < polling->n; watched++) {
        struct watch *const watch = &polling->watches[watched];
        const int fd = polling->fds[watched].fd;
        watch->readiness = NULL;
        if (fd >= 0 && (result = watch_borrowed(watch, fd)))
            break;
    }
    while (result == 0)
        result = wait_once(polling, deadline);
    for (nfds_t i = 0; i < watched; i++) {
        if (polling->watches[i].readiness)
            watch_end(&polling->watches[i]);
    }
    return result;
}

int poll_until(struct pollfd *fds, nfds_t n, enum wait_kind kind, const void *object,
               twill_time deadline)
{
    /* This also holds n to RLIMIT_NOFILE. */
    int result = poll_now(fds, n);
    if (result != 0 || deadline == TWILL_NOWAIT)
        return result ? result : -ETIMEDOUT;
    struct watch handful[HANDFUL];
    struct watch *const watches = n <= HANDFUL ? handful : memory_alloc(n * sizeof *watches);
    if (!watches)
        return -ENOMEM;
    result = watch_and_wait(&(struct polling){fds, n, watches, kind, object}, deadline);
    if (watches != handful)
        free(watches);
    return result;
}

int twill_poll(struct pollfd *fds, nfds_t n, twill_time deadline)
{
    if ((!fds && n > 0) || n > INT32_MAX)
        return -EINVAL;
    const int error = wait_enter_for_real(deadline);
    return error ? error : poll_until(fds, n, WAIT_POLL, fds, deadline);
}

int poll_pause(twill_io *io, twill_time until, twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    struct twill_fiber *const self = wait_self();
    struct readiness_waiter on_abort;
    int error = 0;
    wait_prepare(self, WAIT_UNTIL_SIGNALLED, WAIT_SLEEP, NULL);
    if (io)
        readiness_enlist(io->readiness, &on_abort, 0, self);
    if (!io || !io_is_aborted(io) || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, MIN(until, deadline));
    if (io)
        readiness_delist(io->readiness, &on_abort);
    if (error == -ETIMEDOUT && until < deadline)
        error = 0;
    return !error && io && io_is_aborted(io) ? -EBADF : error;
}

int poll_back_off(twill_io *io, unsigned *pauses, twill_time deadline)
{
    const int64_t length = FIRST_PAUSE << *pauses;
    *pauses = MIN(*pauses + 1, MOST_DOUBLINGS);
    return poll_pause(io, clock_now() + length, deadline);
}
