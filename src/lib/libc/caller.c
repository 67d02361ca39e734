#include "caller.h"

#include <pthread.h>

#include <twill/fiber.h>

static atomic_long own_process;

static void note_process(void)
{
    atomic_store_explicit(&own_process, RAW(SYS_getpid), memory_order_relaxed);
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    note_process();
    (void)pthread_atfork(NULL, NULL, note_process);
}

bool must_not_switch(void)
{
    const long own = atomic_load_explicit(&own_process, memory_order_relaxed);
    return is_in_signal_handler() || (own != 0 && own != RAW(SYS_getpid));
}

void put_back(ssize_t error)
{
    if (error == -EINTR && !must_not_switch())
        twill_interrupt_self();
}

ssize_t make_system_call(void *call, int stop_signal)
{
    (void)stop_signal;
    const long number = ((const struct system_call *)call)->number;
    const long *const words = ((const struct system_call *)call)->words;
    return RAW(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

ssize_t offload(enum bridge_job kind, bridge_call call, void *arg)
{
    return must_not_switch() ? call(arg, 0) : BRIDGE.offload(kind, call, arg);
}

int64_t timespec_to_ns(const struct timespec *time)
{
    if (time->tv_sec < 0)
        return 0;
    return time->tv_sec < INT64_MAX / TWILL_SEC ? time->tv_sec * TWILL_SEC + time->tv_nsec
                                                : INT64_MAX;
}

twill_time deadline_on_clock(clockid_t clock, const struct timespec *when)
{
    struct timespec now = {0};
    (void)clock_gettime(clock, &now);
    return twill_after(timespec_to_ns(when) - timespec_to_ns(&now));
}

struct timespec time_left_until(twill_time deadline)
{
    const twill_time now = twill_now();
    return timespec_of_ns(deadline > now ? deadline - now : 0);
}
