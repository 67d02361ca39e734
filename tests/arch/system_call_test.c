/* Direct system calls, and which processors have their return predictor overwritten after one. */
#include "arch/system_call.h"

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fiber/tools.h"
#include "support/fibers.h"

static void a_call_gives_its_result_or_its_error_and_leaves_errno_alone(void)
{
    errno = EDOM;
    CHECK_EQ(system_call(SYS_close, -1, 0, 0, 0, 0, 0), -EBADF);
    CHECK_EQ(errno, EDOM);
    CHECK_EQ(system_call(SYS_getpid, 0, 0, 0, 0, 0, 0), getpid());
}

#if defined(__x86_64__)

static void calls_work_whichever_way_the_decision_went(void)
{
    for (int flips = 0; flips < 2; flips++) {
        system_call_overwrites_predictor = !system_call_overwrites_predictor;
        a_call_gives_its_result_or_its_error_and_leaves_errno_alone();
    }
}

static uint32_t signature_of(uint32_t family)
{
    return family < 0xf ? family << 8 : 0xf00 | (family - 0xf) << 20;
}

static void only_the_families_that_linux_lists_get_safe_ret(void)
{
    for (uint32_t family = 0; family < 0x30; family++)
        CHECK_EQ(cpu_gets_safe_ret(signature_of(family) | 0xf00ff, 0),
                 family >= 0x17 && family <= 0x1a);
    /* The extended family counts only beside a base family of 15. */
    CHECK(!cpu_gets_safe_ret(0x600 | 0x13 << 20, 0));
}

static void a_processor_that_declares_itself_immune_does_not(void)
{
    CHECK(!cpu_gets_safe_ret(signature_of(0x1a), 1U << 29));
    CHECK(!cpu_gets_safe_ret(signature_of(0x1a), 1U << 30));
    CHECK(cpu_gets_safe_ret(signature_of(0x1a), ~(3U << 29)));
}

static void the_predictor_is_overwritten_where_the_kernel_reports_safe_ret(void)
{
    SKIP_IF(tools_include_valgrind(), "Valgrind has a CPUID of its own");
    char status[128] = "";
    FILE *const file = fopen("/sys/devices/system/cpu/vulnerabilities/spec_rstack_overflow", "r");
    if (file) {
        CHECK(fgets(status, sizeof status, file));
        fclose(file);
    }
    SKIP_IF(!strstr(status, "Safe RET"), "the kernel reports no safe RET");
    CHECK(system_call_overwrites_predictor);
}

#endif

int main(void)
{
    const struct test tests[] = {
        TEST(a_call_gives_its_result_or_its_error_and_leaves_errno_alone),
#if defined(__x86_64__)
        TEST(calls_work_whichever_way_the_decision_went),
        TEST(only_the_families_that_linux_lists_get_safe_ret),
        TEST(a_processor_that_declares_itself_immune_does_not),
        TEST(the_predictor_is_overwritten_where_the_kernel_reports_safe_ret),
#endif
    };
    return RUN_TESTS(tests);
}
