/* Handlers that share a signal with whatever the program had set up. */
#ifndef TWILL_DEBUG_SIGNALS_H
#define TWILL_DEBUG_SIGNALS_H

#include <signal.h>

#include "base/compiler.h"

/* False if the signal cannot be caught. */
static inline bool signal_handle(int signal_number, void (*handler)(int, siginfo_t *, void *),
                                 struct sigaction *earlier)
{
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigemptyset(&action.sa_mask);
    return sigaction(signal_number, NULL, earlier) == 0 &&
           sigaction(signal_number, &action, NULL) == 0;
}

/* For a signal whose default is to end the process. */
static inline void signal_pass_on(const struct sigaction *earlier, int signal_number,
                                  siginfo_t *info, void *context)
{
    if (earlier->sa_handler == SIG_IGN && info->si_code <= 0)
        return;
    if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
        /* It stays blocked until the handler returns, so a core file shows the real place. */
        (void)signal(signal_number, SIG_DFL);
        (void)raise(signal_number);
    } else if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(signal_number, info, context);
    } else {
        earlier->sa_handler(signal_number);
    }
}

#endif
