#include "os/clock.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/rough_clock.h"
#include "base/compiler.h"

static _Thread_local const twill_time *virtual_now __attribute__((tls_model("initial-exec")));

/* Never inlined: a caller would keep the thread-local's address across a switch. */
HOT NOINLINE twill_time clock_now(void)
{
    if (unlikely(virtual_now))
        return *virtual_now;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * TWILL_SEC + now.tv_nsec;
}

HOT uint64_t clock_rough(void)
{
    return rough_clock();
}

twill_time clock_spin_until(twill_time when)
{
    twill_time now;
    do {
        cpu_pause_times(2);
    } while ((now = clock_now()) < when);
    return now;
}

NOINLINE void clock_set_virtual(const twill_time *now)
{
    virtual_now = now;
}

long clock_slack(void)
{
    const int saved = errno;
    /* The C library's prctl would cut the result to an int. */
    const long slack = syscall(SYS_prctl, (long)PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL);
    errno = saved;
    return MAX(slack, 0);
}

long clock_drop_slack(void)
{
    const long slack = clock_slack();
    clock_restore_slack(1);
    return slack;
}

void clock_restore_slack(long slack)
{
    if (slack == 0)
        return;
    const int saved = errno;
    (void)prctl(PR_SET_TIMERSLACK, (unsigned long)slack, 0UL, 0UL, 0UL);
    errno = saved;
}
