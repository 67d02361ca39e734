/* Stands in for the clock, the futex, backoff, and the C library's threads and locks. */
#include <errno.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "../checker/checker.h"
#include "arch/system_call.h"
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

twill_time clock_spin_until(twill_time when)
{
    return now = when > now ? when : now;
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

/* Returns 0 or an errno value. It orders no memory. */
static int futex_wait(struct atomic_access word, uint32_t expected, twill_time deadline)
{
    if (atomics_load_newest(word) != expected)
        return EAGAIN;
    trace_step("sleep", word.address, 0, word.caller);
    if (threads_wait_at(word.address, deadline - now <= LONGEST_TIMEOUT))
        return 0;
    trace_step("time out", word.address, 0, word.caller);
    now = deadline > now ? deadline : now;
    return ETIMEDOUT;
}

long model_syscall(long number, ...)
{
    va_list arguments;
    va_start(arguments, number);
    const void *const address = va_arg(arguments, void *);
    const int operation = va_arg(arguments, int);
    const uint32_t value = va_arg(arguments, uint32_t);
    const struct timespec *const until = va_arg(arguments, const struct timespec *);
    va_end(arguments);
    EXPECT(number == SYS_futex);
    if (operation == FUTEX_WAKE_PRIVATE) {
        threads_wake_at(address, value);
        return 0;
    }
    EXPECT(operation == FUTEX_WAIT_BITSET_PRIVATE);
    const twill_time deadline = until ? until->tv_sec * TWILL_SEC + until->tv_nsec : TWILL_FOREVER;
    errno = futex_wait(STEP(address, __ATOMIC_RELAXED), value, deadline);
    return errno == 0 ? 0 : -1;
}

long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    (void)e, (void)f;
    const int saved = errno;
    const long result =
        model_syscall(number, (void *)a, (int)b, (uint32_t)c, (void *)d) < 0 ? -errno : 0;
    errno = saved;
    return result;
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
    (void)launch->run(launch->arg);
    atomics_store(STEP(&launch->has_ended, __ATOMIC_RELEASE), 1);
    threads_wake_at(&launch->has_ended, 1);
}

int thread_start(pthread_t *out, void *(*run)(void *), void *arg)
{
    struct launch *const launch = regions_alloc(sizeof *launch, sizeof(void *));
    *launch = (struct launch){run, arg, 0};
    *out = (pthread_t)launch;
    threads_start(run_thread, launch);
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

void thread_set_name(const char *role, unsigned index)
{
    (void)role;
    (void)index;
}
