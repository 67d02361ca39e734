#include "io/poll.h"

#include <stdlib.h>

#include "base/memory.h"
#include "io/environment.h"
#include "io/reactor/epoll/watch.h"
#include "os/system.h"

enum { WATCHES_ON_STACK = 4 };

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
            readiness_add_waiter(watches[i].readiness, &watches[i].waiter,
                                 poll_events_of(&polling->fds[i]), self);
    }
    const int ready = poll_now(polling->fds, polling->n);
    int error = 0;
    if (ready == 0 || !wait_withdraw(self))
        error = wait_block(self, WAIT_UNTIL_SIGNALLED, deadline);
    for (nfds_t i = 0; i < polling->n; i++) {
        if (watches[i].readiness)
            readiness_remove_waiter(watches[i].readiness, &watches[i].waiter);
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
    struct watch on_stack[WATCHES_ON_STACK];
    struct watch *const watches =
        n <= WATCHES_ON_STACK ? on_stack : memory_alloc(n * sizeof *watches);
    if (!watches)
        return -ENOMEM;
    result = watch_and_wait(&(struct polling){fds, n, watches, kind, object}, deadline);
    if (watches != on_stack)
        free(watches);
    return result;
}

int twill_poll(struct pollfd *fds, nfds_t n, twill_time deadline)
{
    if ((!fds && n > 0) || n > INT32_MAX)
        return -EINVAL;
    const int error = io_enter_kernel(deadline);
    return error ? error : poll_until(fds, n, WAIT_POLL, fds, deadline);
}
