/* Who is calling, and the small things that every interposed call needs. */
#ifndef TWILL_LIBC_CALLER_H
#define TWILL_LIBC_CALLER_H

#include <sys/syscall.h>
#include <time.h>

#include "bridge/interface.h"
#include "real.h"

#define BRIDGE twill_libc_bridge

/* A system call that gives a negative errno. It takes up to six arguments. */
#define RAW(...) RAW_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define RAW_WORDS(number, a, b, c, d, e, f, ...) \
    BRIDGE.system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* The same, to be made later. */
struct system_call {
    long number;
    long words[6];
};

#define SYSTEM_CALL(...) SYSTEM_CALL_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_WORDS(number, a, b, c, d, e, f, ...) \
    (&(struct system_call){number,                       \
                           {(long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)}})

/* A bridge_call for a struct system_call. */
ssize_t make_system_call(void *call, int stop_signal);

/* True also in a signal handler that has interrupted a fiber, so ask again before any wait. */
static inline bool is_on_fiber(void)
{
    return BRIDGE.caller() != CALLER_PLAIN;
}

/* It costs a system call. See handlers.c. */
bool is_in_signal_handler(void);

/* Also true in the child of a vfork, which seems to be its parent's fiber. Two system calls. */
bool must_not_switch(void);

/* For a fiber's call that might never have to wait: lets other fibers run, if it is time. */
static inline void give_way_if_due(void)
{
    if (BRIDGE.has_used_budget() && !must_not_switch())
        BRIDGE.give_way();
}

/* Makes the call on a helper; if the caller must not switch, here. */
ssize_t offload(enum bridge_job kind, bridge_call call, void *arg);

/* For a call that reports how much it did instead of `error`: an interrupt is kept for later. */
void put_back(ssize_t error);

/* Turns a negative errno into the C library's convention. */
static inline ssize_t with_errno(ssize_t result)
{
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

static inline bool timespec_is_valid(const struct timespec *time)
{
    return time->tv_nsec >= 0 && time->tv_nsec < TWILL_SEC;
}

/* These take valid times, and saturate. */
int64_t timespec_to_ns(const struct timespec *time);
twill_time deadline_on_clock(clockid_t clock, const struct timespec *when);

static inline struct timespec timespec_of_ns(int64_t ns)
{
    return (struct timespec){.tv_sec = ns / TWILL_SEC, .tv_nsec = ns % TWILL_SEC};
}

/* It is never negative. */
struct timespec time_left_until(twill_time deadline);

/* What a fortified call does if the buffer is smaller than the size that it was given. */
__attribute__((noreturn)) void __chk_fail(void);

#endif
