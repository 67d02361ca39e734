#include "watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

#include "check.h"
#include "host.h"

static pthread_t thread;
static sem_t test_ended;

static void *watch(void *unused)
{
    /* Shorter than ctest's limit, which would kill the program before it said where it hangs. */
    const long seconds = (long)test_setting("TWILL_TEST_TIMEOUT", test_is_slowed() ? 240 : 100);
    struct timespec deadline;
    CHECK_OK(clock_gettime(CLOCK_MONOTONIC, &deadline));
    deadline.tv_sec += seconds;

    while (seconds != 0 && sem_clockwait(&test_ended, CLOCK_MONOTONIC, &deadline) != 0) {
        if (errno == ETIMEDOUT)
            FAIL("the test hangs: it has not ended after %ld s", seconds);
    }
    return unused;
}

void test_watchdog_start(void)
{
    /* The thread inherits a full mask, so it never takes a signal that a test is waiting for. */
    sigset_t all;
    sigset_t before;
    CHECK_OK(sigfillset(&all));
    CHECK_OK(sem_init(&test_ended, 0, 0));
    CHECK_OK(pthread_sigmask(SIG_SETMASK, &all, &before));
    CHECK_OK(pthread_create(&thread, NULL, watch, NULL));
    CHECK_OK(pthread_sigmask(SIG_SETMASK, &before, NULL));
}

void test_watchdog_stop(void)
{
    CHECK_OK(sem_post(&test_ended));
    CHECK_OK(pthread_join(thread, NULL));
    CHECK_OK(sem_destroy(&test_ended));
}
