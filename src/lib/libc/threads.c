/*
 * The other ways in which code waits for a thread. That may be a fiber in a call that has to return
 * on this very worker, so a helper does the waiting. None of these heeds cancellation.
 */
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

#include "allocator.h"
#include "caller.h"

/*
 * Any spinlock may yield, even that of an allocator which we cannot recognize. So a fiber gives way
 * only after a run of yields that no short section could outlast.
 */
enum { LEAST_YIELDS = 32 };
#define GAP_BETWEEN_SPINS (PATIENCE / 2)

static bool is_on_worker(void)
{
    return BRIDGE.caller() == CALLER_ON_WORKER;
}

/* C++'s futures, latches and atomics wait through this, and so do Rust's and GLib's locks. */
INTERPOSED CALLED_EARLY long syscall(long number, ...)
{
    struct system_call call = {.number = number};
    long *const words = call.words;
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < sizeof call.words / sizeof *words; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    const int command = (int)words[1] & FUTEX_CMD_MASK;
    const bool waits =
        number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
    if (waits && is_on_worker() && !IS_CALLED_BY_ALLOCATOR())
        return with_errno(offload(JOB_THAT_WAITS, make_system_call, &call));
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static ssize_t wait_at_barrier(void *barrier, int stop_signal)
{
    (void)stop_signal;
    return REAL(pthread_barrier_wait)(barrier);
}

INTERPOSED int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    return (int)(is_on_worker() ? offload(JOB_THAT_WAITS, wait_at_barrier, barrier)
                                : wait_at_barrier(barrier, 0));
}

struct joining {
    pthread_t thread;
    void **result;
};

static ssize_t join_thread(void *arg, int stop_signal)
{
    (void)stop_signal;
    const struct joining *const joining = arg;
    return REAL(pthread_join)(joining->thread, joining->result);
}

INTERPOSED int pthread_join(pthread_t thread, void **result)
{
    struct joining joining = {thread, result};
    return (int)(is_on_worker() && !pthread_equal(thread, pthread_self())
                     ? offload(JOB_THAT_WAITS, join_thread, &joining)
                     : join_thread(&joining, 0));
}

INTERPOSED int sched_yield(void)
{
    static _Thread_local struct {
        twill_time began;
        twill_time last;
        unsigned yields;
    } spin __attribute__((tls_model("initial-exec")));
    if (is_on_worker() && !IS_CALLED_BY_ALLOCATOR()) {
        const twill_time now = twill_now();
        if (now - spin.last > GAP_BETWEEN_SPINS)
            spin.yields = 0;
        if (spin.yields++ == 0)
            spin.began = now;
        spin.last = now;
        if (spin.yields > LEAST_YIELDS && now - spin.began > PATIENCE && !must_not_switch()) {
            spin.yields = 0;
            BRIDGE.yield();
        }
    }
    return REAL(sched_yield)();
}
