/*
 * A context is published only once its thread has left the stack; until then a signal handler would
 * run there, on top of whoever resumed it. Here the context is in a read-only page, so publishing
 * it raises a signal at just that instruction, and the handler notes which stack it is on.
 */
#include "arch/context.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fiber/tools.h"
#include "support/test.h"

enum { STACK_SIZE = 256 * 1024 };

static alignas(64) char other_stack[STACK_SIZE];
static struct context home;
static struct context *trapped;
static size_t trap_size;
static volatile sig_atomic_t faults_on_other_stack;
static volatile sig_atomic_t faults_on_own_stack;

static void on_fault(int signal_number)
{
    (void)signal_number;
    if ((uintptr_t)__builtin_frame_address(0) - (uintptr_t)other_stack < STACK_SIZE)
        faults_on_other_stack++;
    else
        faults_on_own_stack++;
    (void)mprotect(trapped, trap_size, PROT_READ | PROT_WRITE);
}

static void run_with_trap(void (*body)(void))
{
    const struct sigaction action = {.sa_handler = on_fault};
    struct sigaction before;
    faults_on_other_stack = faults_on_own_stack = 0;
    trap_size = (size_t)sysconf(_SC_PAGESIZE);
    trapped = mmap(NULL, trap_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(trapped != MAP_FAILED);
    CHECK_OK(sigaction(SIGSEGV, &action, &before));
    body();
    CHECK_OK(sigaction(SIGSEGV, &before, NULL));
    CHECK_OK(munmap(trapped, trap_size));
}

static struct resumption resume_starter(void *value, void *starter)
{
    return (struct resumption){context_take(starter), value};
}

static void start_from_the_trap(void)
{
    CHECK(context_start(&home, trapped, trapped, other_stack + STACK_SIZE, resume_starter) ==
          &home);
}

static void a_start_leaves_the_stack_before_publishing_it(void)
{
    SKIP_IF(TOOLS_BUILT_IN, "a sanitizer must be told of each switch");
    run_with_trap(start_from_the_trap);
    CHECK_EQ(faults_on_own_stack, 0);
    CHECK_EQ(faults_on_other_stack, 1);
}

static struct resumption switch_back_from_the_trap(void *value, void *starter)
{
    value = context_switch(trapped, context_take(starter), value);
    return resume_starter(value, starter);
}

static void start_and_resume(void)
{
    CHECK(context_start(&home, &home, &home, other_stack + STACK_SIZE, switch_back_from_the_trap) ==
          &home);
    void *const sp = context_take(trapped);
    CHECK(sp && !context_take(trapped));
    CHECK(context_switch(&home, sp, other_stack) == other_stack);
}

static void a_switch_leaves_the_stack_before_publishing_it(void)
{
    SKIP_IF(TOOLS_BUILT_IN, "a sanitizer must be told of each switch");
    run_with_trap(start_and_resume);
    CHECK_EQ(faults_on_other_stack, 0);
    CHECK_EQ(faults_on_own_stack, 1);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_start_leaves_the_stack_before_publishing_it),
        TEST(a_switch_leaves_the_stack_before_publishing_it),
    };
    return RUN_TESTS(tests);
}
