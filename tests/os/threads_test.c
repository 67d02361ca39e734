/* What the OS layer does for threads: starting, placing, parking and timing them. */
#include <signal.h>
#include <sys/prctl.h>

#include "os/clock.h"
#include "os/cpus.h"
#include "os/parker.h"
#include "os/thread.h"
#include "support/fibers.h"

static bool is_blocked(int signal_number)
{
    sigset_t mask;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &mask));
    return sigismember(&mask, signal_number) == 1;
}

static void *inspect_self(void *arg)
{
    char name[16];
    CHECK(is_blocked(SIGINT) && is_blocked(SIGUSR1) && !is_blocked(SIGSEGV));
    thread_set_name("twill-help", 123456);
    CHECK_OK(pthread_getname_np(pthread_self(), name, sizeof name));
    CHECK_TEXT(name, "twill-help-1234");
    return arg;
}

static void a_new_thread_blocks_asynchronous_signals_and_its_starter_does_not(void)
{
    pthread_t thread;
    void *result;
    CHECK_OK(thread_start(&thread, inspect_self, &thread));
    CHECK(!is_blocked(SIGUSR1));
    CHECK_OK(pthread_join(thread, &result));
    CHECK(result == &thread);
}

static void the_nth_cpu_goes_round_the_allowed_ones(void)
{
    struct cpus allowed;
    cpus_of_thread(&allowed);
    const unsigned count = cpus_count(&allowed);
    CHECK_EQ(count, test_cpus());
    cpus_bind(&allowed, 0);
    const int first = sched_getcpu();
    for (unsigned n = 1; n <= count; n++) {
        const int before = sched_getcpu();
        cpus_bind(&allowed, n);
        CHECK_EQ(test_cpus(), 1);
        struct cpus reported;
        cpus_of_thread(&reported);
        CHECK_EQ(cpus_count(&reported), count);
        CHECK(n < count ? sched_getcpu() > before : sched_getcpu() == first);
    }
    cpus_unbind();
    CHECK_EQ(test_cpus(), count);
}

static void a_parker_keeps_one_permit(void)
{
    struct parker parker = {0};
    CHECK(!parker_take(&parker) && !parker_park(&parker, -1));
    CHECK(!parker_unpark(&parker));
    CHECK(!parker_unpark(&parker));
    CHECK(!parker_begin(&parker, PARKER_ELSEWHERE));
    CHECK(parker_park(&parker, TWILL_FOREVER));
    const twill_time deadline = clock_now() + TWILL_MS;
    CHECK(!parker_park(&parker, deadline));
    CHECK_GE(clock_now(), deadline);

    CHECK(parker_begin(&parker, PARKER_ELSEWHERE));
    CHECK(parker_unpark(&parker));
    CHECK(parker_end(&parker) && !parker_take(&parker));
}

static struct parker parkers[2];
static size_t volleys;

static int return_volleys(void *count)
{
    for (size_t i = 0; i < *(size_t *)count; i++) {
        CHECK(parker_park(&parkers[1], TWILL_FOREVER));
        volleys++;
        (void)parker_unpark(&parkers[0]);
    }
    return 0;
}

static void two_threads_lose_no_permit(void)
{
    size_t count = test_scaled(2000);
    struct test_thread partner;
    must_start_thread(&partner, return_volleys, &count);
    for (size_t i = 0; i < count; i++) {
        (void)parker_unpark(&parkers[1]);
        while (!parker_park(&parkers[0], clock_now() + (twill_time)(i % 50) * TWILL_US))
            continue;
        CHECK_EQ(volleys, i + 1);
    }
    CHECK_OK(must_join_thread(&partner));
}

static int check_clock_is_real(void *earlier)
{
    CHECK_GE(clock_now(), *(twill_time *)earlier);
    return 0;
}

static void a_virtual_clock_is_its_threads_alone(void)
{
    twill_time real = clock_now();
    struct test_thread other;
    clock_set_virtual(&(twill_time){5});
    CHECK_EQ(clock_now(), 5);
    must_start_thread(&other, check_clock_is_real, &real);
    CHECK_OK(must_join_thread(&other));
    clock_set_virtual(NULL);
    check_clock_is_real(&real);
}

static void timer_slack_is_dropped_and_restored(void)
{
    SKIP_IF(prctl(PR_SET_TIMERSLACK, 70000UL, 0UL, 0UL, 0UL) != 0, "timer slack cannot be set");
    const long slack = clock_drop_slack();
    CHECK_EQ(prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL), 1);
    clock_restore_slack(slack);
    CHECK_EQ(prctl(PR_GET_TIMERSLACK, 0UL, 0UL, 0UL, 0UL), 70000);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_new_thread_blocks_asynchronous_signals_and_its_starter_does_not),
        TEST(the_nth_cpu_goes_round_the_allowed_ones),
        TEST(a_parker_keeps_one_permit),
        TEST(two_threads_lose_no_permit),
        TEST(a_virtual_clock_is_its_threads_alone),
        TEST(timer_slack_is_dropped_and_restored),
    };
    return RUN_TESTS(tests);
}
