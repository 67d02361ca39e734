/* The last steps of an execution, and the report of one that fails. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "checker.h"

enum { KEPT_STEPS = 256, PLACE_SIZE = 256 };

struct step {
    const char *what;
    const void *address;
    uint64_t value;
    uintptr_t caller;
    unsigned thread;
};

static struct step steps[KEPT_STEPS];
static size_t step_count;
static struct {
    const char *message;
    uintptr_t caller;
    uintptr_t earlier;
    unsigned thread;
} failure;

static unsigned thread_index(void)
{
    return checked_thread ? checked_thread->index : 0;
}

void trace_begin_execution(void)
{
    step_count = 0;
    failure.message = "Relacy refused the model";
    failure.caller = failure.earlier = 0;
}

void trace_step(const char *what, const void *address, uint64_t value, uintptr_t caller)
{
    steps[step_count++ % KEPT_STEPS] = (struct step){what, address, value, caller, thread_index()};
}

void trace_fail(const char *message, uintptr_t caller, uintptr_t earlier)
{
    failure.message = message;
    failure.caller = caller;
    failure.earlier = earlier;
    failure.thread = thread_index();
    engine_fail();
}

void model_fail(const char *message)
{
    trace_fail(message, CALLER, 0);
}

/* Ends the line with the function, file and line of a call. */
static void print_place(uintptr_t return_address)
{
    char text[PLACE_SIZE];
    (void)snprintf(text, sizeof text, "addr2line -fsp -e /proc/%d/exe %" PRIxPTR, getpid(),
                   return_address - 1);
    /* NOLINTNEXTLINE(cert-env33-c): the command is made of two numbers. */
    FILE *const answer = popen(text, "r");
    if (!answer || !fgets(text, sizeof text, answer))
        (void)snprintf(text, sizeof text, "%#" PRIxPTR, return_address);
    if (answer)
        (void)pclose(answer);
    printf("%.*s\n", (int)strcspn(text, "(\n"), text);
}

void trace_print(bool deadlocked, bool with_steps)
{
    const size_t first = step_count > KEPT_STEPS ? step_count - KEPT_STEPS : 0;
    for (size_t i = first; with_steps && i < step_count; i++) {
        const struct step *const step = &steps[i % KEPT_STEPS];
        printf("  thread %u  %-10s %14" PRIxPTR " %16" PRIx64 "  ", step->thread, step->what,
               (uintptr_t)step->address, step->value);
        print_place(step->caller);
    }
    printf("  %s\n", deadlocked ? "deadlock: every thread that is left waits" : failure.message);
    if (failure.caller != 0) {
        printf("    on thread %u, in ", failure.thread);
        print_place(failure.caller);
    }
    if (failure.earlier != 0) {
        printf("    after ");
        print_place(failure.earlier);
    }
}
