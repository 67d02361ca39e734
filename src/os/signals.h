/* Signals, and sets of them. */
#ifndef TWILL_OS_SIGNALS_H
#define TWILL_OS_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* Those that a thread brings on itself, as opposed to asynchronous ones. */
static inline bool signal_is_fault(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
           number == SIGTRAP || number == SIGSYS || number == SIGABRT;
}

static inline sigset_t signals_only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

/* For the calling thread. */
static inline void signal_set_blocked(int number, bool is_blocked)
{
    const sigset_t set = signals_only(number);
    pthread_sigmask(is_blocked ? SIG_BLOCK : SIG_UNBLOCK, &set, NULL);
}

/* SIGKILL and SIGSTOP, which are in a full set and in no mask, do not count. */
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

static inline bool signals_are_none(const sigset_t *set)
{
    sigset_t none;
    sigemptyset(&none);
    return signals_include(&none, set);
}

static inline void signals_add(sigset_t *set, const sigset_t *more)
{
    for (int number = 1; number < NSIG; number++) {
        if (signals_have(more, number))
            sigaddset(set, number);
    }
}

#endif
