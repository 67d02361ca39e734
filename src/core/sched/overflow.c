#include "core/sched/overflow.h"

#include <stdio.h>

#include "base/log.h"
#include "core/sched/worker.h"
#include "os/pages.h"
#include "os/signal_chain.h"

/* Room for the largest register files, and for a handler of the program's. */
#define SIGNAL_STACK_SIZE ((size_t)256 * 1024)

static struct signal_chain chain;
static pthread_once_t installation = PTHREAD_ONCE_INIT;

static NORETURN void report_overflow(const struct twill_fiber *fiber)
{
    /* The name is the user's text: keep it to one harmless line. */
    char name[96] = "";
    for (size_t i = 0; fiber->name && fiber->name[i] && i + 1 < sizeof name; i++) {
        const bool is_control = (unsigned char)fiber->name[i] < ' ' || fiber->name[i] == '\x7f';
        name[i] = (char)(is_control ? '?' : fiber->name[i]);
    }
    char message[320];
    (void)snprintf(message, sizeof message,
                   "stack overflow in fiber %llu%s%s%s, whose stack is %zu KiB; raise the option "
                   "stack_size",
                   (unsigned long long)load_relaxed(&fiber->id), *name ? " \"" : "", name,
                   *name ? "\"" : "", ((size_t)1 << fiber->stack_order) / 1024);
    fatal(message);
}

static void on_fault(int signal_number, siginfo_t *info, void *context)
{
    const struct worker *const worker = this_worker();
    const bool is_fault = info->si_code > 0;
    if (is_fault && worker && worker->current->stack &&
        stack_guard_contains(worker->current->stack, info->si_addr))
        report_overflow(worker->current);
    signal_chain_pass_on(&chain, signal_number, info, context);
}

static void install_handler(void)
{
    signal_chain_install(&chain, SIGSEGV, on_fault);
}

void *overflow_new_signal_stack(void)
{
    return pages_map(SIGNAL_STACK_SIZE);
}

void overflow_delete_signal_stack(void *signal_stack)
{
    (void)pages_unmap(signal_stack, SIGNAL_STACK_SIZE);
}

bool overflow_watch_thread(void *signal_stack)
{
    pthread_once(&installation, install_handler);
    stack_t present;
    const stack_t ours = {.ss_sp = signal_stack, .ss_size = SIGNAL_STACK_SIZE};
    return sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE) &&
           sigaltstack(&ours, NULL) == 0;
}

void overflow_unwatch_thread(void)
{
    const stack_t none = {.ss_flags = SS_DISABLE};
    (void)sigaltstack(&none, NULL);
}
