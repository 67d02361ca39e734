#include "os/sigpipe.h"

#include <signal.h>

#include "os/system.h"

static sigset_t only_sigpipe(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

struct sigpipe_guard sigpipe_hold(void)
{
    const sigset_t sigpipe = only_sigpipe();
    sigset_t found;
    sigemptyset(&found);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &found);
    if (!sigismember(&found, SIGPIPE))
        return (struct sigpipe_guard){false, false};
    sigpending(&found);
    return (struct sigpipe_guard){true, sigismember(&found, SIGPIPE) == 1};
}

void sigpipe_release(struct sigpipe_guard guard, bool may_be_raised)
{
    const sigset_t sigpipe = only_sigpipe();
    if (may_be_raised && !guard.was_pending)
        (void)SYSTEM(sigtimedwait(&sigpipe, NULL, &(struct timespec){0}));
    if (!guard.was_blocked)
        pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL);
}
