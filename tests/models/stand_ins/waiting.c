/* Stands in for the clock, the futex, backoff, and the C library's threads and locks. */
#include <errno.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "../checker/checker.h"
#include "arch/system_call.h"
#include "base/compiler.h"
#include "os/backoff.h"
#include "os/clock.h"
#include "os/thread.h"

#define DEFAULT_TICK (16 * TWILL_US)
#define DEADLINE_AFTER (50 * TWILL_MS)
/* A longer timeout never comes, so that housekeeping cannot cover for a lost wake-up. */
#define LONGEST_TIMEOUT (100 * TWILL_MS)

#define STEP(address, order) ((struct atomic_access){(void *)(address), 4, order, CALLER})

struct launch {
    void *(*run)(void *);
    void (*run_host)(void *); /* or else this */
    void *arg;
    uint32_t has_ended;
};

static twill_time now;
static int64_t tick;

void clock_begin_execution(void)
{
    now = TWILL_SEC;
    tick = DEFAULT_TICK;
}

void model_set_tick(int64_t ns)
{
    tick = ns;
}

int64_t model_deadline(void)
{
    return now + DEADLINE_AFTER;
}

twill_time clock_now(void)
{
    return now += tick;
}

uint64_t clock_rough(void)
{
    return (uint64_t)clock_now();
}

twill_time clock_spin_until(twill_time when)
{
    return now = when > now ? when : now;
}

long clock_slack(void)
{
    return 0;
}

long clock_drop_slack(void)
{
    return 0;
}

void clock_restore_slack(long slack)
{
    (void)slack;
}

void backoff_wait(struct backoff *backoff)
{
    (void)backoff;
    model_spin();
}

/* Its callers spin for some microseconds at most, and once is enough. */
int model_sched_yield(void)
{
    now += 20 * TWILL_US;
    return 0;
}

bool clock_wait_at(const void *address, int64_t ns, uintptr_t caller)
{
    const bool is_timed = ns >= 0 && ns <= LONGEST_TIMEOUT;
    const twill_time deadline = is_timed ? now + ns : TWILL_FOREVER;
    trace_step("sleep", address, 0, caller);
    if (threads_wait_at(address, is_timed))
        return true;
    trace_step("time out", address, 0, caller);
    (void)clock_spin_until(deadline);
    return false;
}

/* It orders no memory. */
static long futex(struct kernel_call call)
{
    const struct atomic_access word = {(void *)call.arguments[0], 4, __ATOMIC_RELAXED, call.caller};
    const int operation = (int)call.arguments[1];
    const uint32_t value = (uint32_t)call.arguments[2];
    const struct timespec *const until = (const struct timespec *)call.arguments[3];
    if (operation == FUTEX_WAKE_PRIVATE) {
        threads_wake_at(word.address, value);
        return 0;
    }
    EXPECT(operation == FUTEX_WAIT_BITSET_PRIVATE);
    if (atomics_load_newest(word) != value)
        return -EAGAIN;
    const int64_t ns = until ? MAX(until->tv_sec * TWILL_SEC + until->tv_nsec - now, 0) : -1;
    return clock_wait_at(word.address, ns, call.caller) ? 0 : -ETIMEDOUT;
}

static long serve(struct kernel_call call)
{
    return call.number == SYS_futex ? futex(call) : kernel_serve(call);
}

/* As the real one does, it takes words that the caller may not have passed. */
long model_syscall(long number, ...)
{
    struct kernel_call call = {.number = number, .caller = CALLER};
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < ARRAY_LENGTH(call.arguments); i++)
        call.arguments[i] = va_arg(arguments, long);
    va_end(arguments);
    const long result = serve(call);
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    (void)e, (void)f;
    return serve((struct kernel_call){number, {a, b, c, d}, CALLER});
}

int model_mutex_lock(pthread_mutex_t *mutex)
{
    while (atomics_rmw(STEP(mutex, __ATOMIC_ACQUIRE), RMW_EXCHANGE, 1) != 0)
        (void)threads_wait_at(mutex, false);
    return 0;
}

int model_mutex_unlock(pthread_mutex_t *mutex)
{
    atomics_store(STEP(mutex, __ATOMIC_RELEASE), 0);
    threads_wake_at(mutex, ENGINE_THREADS);
    return 0;
}

int model_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex)
{
    (void)model_mutex_unlock(mutex);
    (void)threads_wait_at(cond, false);
    return model_mutex_lock(mutex);
}

int model_cond_broadcast(pthread_cond_t *cond)
{
    threads_wake_at(cond, ENGINE_THREADS);
    return 0;
}

static void run_thread(void *arg)
{
    struct launch *const launch = arg;
    if (launch->run)
        (void)launch->run(launch->arg);
    else
        launch->run_host(launch->arg);
    atomics_store(STEP(&launch->has_ended, __ATOMIC_RELEASE), 1);
    threads_wake_at(&launch->has_ended, 1);
}

static struct launch *launch_thread(struct launch plan)
{
    struct launch *const launch = regions_alloc(sizeof *launch, sizeof(void *));
    *launch = plan;
    threads_start(run_thread, launch);
    return launch;
}

int thread_start(pthread_t *out, void *(*run)(void *), void *arg)
{
    *out = (pthread_t)launch_thread((struct launch){.run = run, .arg = arg});
    return 0;
}

int host_thread_start(struct host_thread **out, void (*run)(void *), void *arg)
{
    *out = (struct host_thread *)launch_thread((struct launch){.run_host = run, .arg = arg});
    return 0;
}

int model_thread_join(pthread_t thread, void **result)
{
    (void)result;
    struct launch *const launch = (struct launch *)thread;
    while (atomics_load_newest(STEP(&launch->has_ended, __ATOMIC_ACQUIRE)) == 0)
        (void)threads_wait_at(&launch->has_ended, false);
    model_free(launch);
    return 0;
}

void thread_join(pthread_t thread)
{
    (void)model_thread_join(thread, NULL);
}

void host_thread_join(struct host_thread *thread)
{
    (void)model_thread_join((pthread_t)thread, NULL);
}

/* The thread's block stays, since this is called with the process's own pthread_self. */
int model_thread_detach(pthread_t thread)
{
    (void)thread;
    return 0;
}

void thread_set_name(const char *role, unsigned index)
{
    (void)role;
    (void)index;
}
