/* Sets of signals. SIGKILL and SIGSTOP, which are in a full set and in no mask, do not count. */
#ifndef TWILL_OS_SIGNALS_H
#define TWILL_OS_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

static inline bool signals_have(const sigset_t *set, int number)
{
    return number != SIGKILL && number != SIGSTOP && sigismember(set, number) == 1;
}

static inline bool signals_include(const sigset_t *whole, const sigset_t *part)
{
    for (int number = 1; number < NSIG; number++) {
        if (signals_have(part, number) && !signals_have(whole, number))
            return false;
    }
    return true;
}

static inline void signals_add(sigset_t *set, const sigset_t *more)
{
    for (int number = 1; number < NSIG; number++) {
        if (signals_have(more, number))
            sigaddset(set, number);
    }
}

#endif
