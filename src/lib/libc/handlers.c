/*
 * Telling that a signal handler is running. It may have interrupted a fiber anywhere, so none of
 * its calls may switch.
 *
 * Every handler gets one more signal in its mask, the *marker*, and the kernel then keeps the
 * record: through nesting, siglongjmp and all. The marker is the signal of pthread_cancel, which
 * the C library keeps out of every mask that a program sets.
 */
#include <signal.h>

#include "caller.h"

#define MARKER (UINT64_C(1) << (32 - 1))

/* The C library's other signal of its own. Only a mask that was filled byte by byte has it. */
#define SETXID (UINT64_C(1) << (33 - 1))

__attribute__((weak, visibility("default"))) void __tsan_acquire(void *address);

bool is_in_signal_handler(void)
{
    uint64_t blocked = 0;
    (void)RAW(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
    return blocked & MARKER;
}

CALLED_EARLY static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

CALLED_EARLY INTERPOSED int sigaction(int number, const struct sigaction *action,
                                      struct sigaction *before)
{
    struct sigaction marked;
    if (action && has_handler(action)) {
        marked = *action;
        marked.sa_mask.__val[0] |= MARKER;
        action = &marked;
    }
    const int result = REAL(sigaction)(number, action, before);
    if (result == 0 && before)
        before->sa_mask.__val[0] &= ~MARKER;
    return result;
}

/* For a handler that was installed by other means. */
static void mark(int number)
{
    const int saved = errno;
    struct sigaction action;
    if (REAL(sigaction)(number, NULL, &action) == 0 && has_handler(&action)) {
        action.sa_mask.__val[0] |= MARKER;
        (void)REAL(sigaction)(number, &action, NULL);
    }
    errno = saved;
}

INTERPOSED sighandler_t signal(int number, sighandler_t handler)
{
    const sighandler_t before = REAL(signal)(number, handler);
    mark(number);
    return before;
}

INTERPOSED sighandler_t sysv_signal(int number, sighandler_t handler)
{
    const sighandler_t before = REAL(sysv_signal)(number, handler);
    mark(number);
    return before;
}

/* What `signal` stands for in strict ISO C. */
INTERPOSED sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return sysv_signal(number, handler);
}

/*
 * A handler may put back a mask that it has saved. ThreadSanitizer puts handlers off, and then runs
 * them under a mask that it has filled.
 */
static bool sets_marker(int how, const sigset_t *set)
{
    return how == SIG_SETMASK && set && set->__val[0] & MARKER &&
           (!(set->__val[0] & SETXID) || __tsan_acquire != NULL);
}

/* The C library has taken the marker out of the mask. */
static int after_setting_mask(bool is_marked, int result)
{
    if (is_marked && result == 0)
        (void)RAW(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){MARKER}, NULL, sizeof(uint64_t));
    return result;
}

INTERPOSED int sigprocmask(int how, const sigset_t *set, sigset_t *before)
{
    const bool is_marked = sets_marker(how, set);
    return after_setting_mask(is_marked, REAL(sigprocmask)(how, set, before));
}

INTERPOSED int pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
    const bool is_marked = sets_marker(how, set);
    return after_setting_mask(is_marked, REAL(pthread_sigmask)(how, set, before));
}

__attribute__((constructor)) static void mark_earlier_handlers(void)
{
    /* A parent that started this program from a handler has left it blocked. */
    (void)RAW(SYS_rt_sigprocmask, SIG_UNBLOCK, &(uint64_t){MARKER}, NULL, sizeof(uint64_t));
    for (int number = 1; number < NSIG; number++)
        mark(number);
}
