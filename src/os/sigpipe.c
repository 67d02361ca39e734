#include "os/sigpipe.h"

#include "base/check.h"
#include "os/signals.h"
#include "os/system.h"

struct sigpipe_guard sigpipe_hold(void)
{
    const sigset_t sigpipe = signals_only(SIGPIPE);
    no_switch_begin();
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
    const sigset_t sigpipe = signals_only(SIGPIPE);
    if (may_be_raised && !guard.was_pending)
        (void)SYSTEM(sigtimedwait(&sigpipe, NULL, &(struct timespec){0}));
    if (!guard.was_blocked)
        pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL);
    no_switch_end();
}
