#include "os/interrupter.h"

#include <unistd.h>

#include "base/check.h"
#include "os/clock.h"
#include "os/signals.h"
#include "os/system.h"

/* The timer repeats, in case it fired before the call began, but slowly, so the call can start. */
enum { DELAYS_BETWEEN_REPEATS = 10 };

static void do_nothing(int signal_number)
{
    (void)signal_number;
}

/* Installs our handler, unless the program has one. Checked each time, since that may change. */
static bool claim(int signal_number)
{
    struct sigaction action;
    if (SYSTEM(sigaction(signal_number, NULL, &action)) < 0)
        return false;
    if (action.sa_handler != SIG_DFL)
        return action.sa_handler == do_nothing;
    action = (struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_ONSTACK};
    return SYSTEM(sigaction(signal_number, &action, NULL)) == 0;
}

static int claim_real_time_signal(const sigset_t *avoided)
{
    /* Programs count from the bottom. qemu-user accepts the top few, but cannot send them. */
    for (int number = SIGRTMAX - 4; number >= SIGRTMIN; number--) {
        if (!sigismember(avoided, number) && claim(number))
            return number;
    }
    return 0;
}

/*
 * SIGURG is ignored by default, and debuggers let it pass. A signal that is blocked may be one that
 * the program waits for, so those come last. Returns 0 if there is none.
 */
static int choose_signal(const sigset_t *blocked)
{
    if (!sigismember(blocked, SIGURG) && claim(SIGURG))
        return SIGURG;
    const int unblocked = claim_real_time_signal(blocked);
    if (unblocked)
        return unblocked;
    sigset_t pending;
    sigemptyset(&pending);
    sigpending(&pending);
    return claim_real_time_signal(&pending);
}

void interrupter_set(const struct interrupter *interrupter, int64_t delay)
{
    const struct itimerspec times = {.it_value = clock_to_timespec(delay),
                                     .it_interval =
                                         clock_to_timespec(delay * DELAYS_BETWEEN_REPEATS)};
    (void)SYSTEM_ONCE(syscall(SYS_timer_settime, interrupter->timer, 0, &times, NULL));
}

int interrupter_start(struct interrupter *interrupter, int64_t delay)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    const int signal_number = choose_signal(&blocked);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = signal_number};
    /* sigev_notify_thread_id, which older versions of glibc do not name. */
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    if (!signal_number ||
        SYSTEM_ONCE(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &interrupter->timer)) < 0)
        return -ENOMEM;
    interrupter->signal = signal_number;
    interrupter->was_blocked = sigismember(&blocked, signal_number) == 1;
    if (interrupter->was_blocked)
        signal_set_blocked(signal_number, false);
    interrupter_set(interrupter, delay);
    no_switch_begin();
    return 0;
}

void interrupter_stop(const struct interrupter *interrupter)
{
    /* A signal that was on its way is delivered as this call returns, while it is unblocked. */
    (void)SYSTEM_ONCE(syscall(SYS_timer_delete, interrupter->timer));
    if (interrupter->was_blocked)
        signal_set_blocked(interrupter->signal, true);
    no_switch_end();
}
