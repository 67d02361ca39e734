#include "fiber/tools.h"

#include <link.h>

#include "arch/valgrind.h"
#include "base/log.h"
#include "base/race.h"
#include "os/pages.h"

WEAK void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
WEAK void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom, size_t *size);
WEAK void *__asan_get_current_fake_stack(void);
WEAK void __asan_unpoison_memory_region(const volatile void *start, size_t size);
WEAK void __lsan_register_root_region(const void *start, size_t size);
WEAK void __lsan_unregister_root_region(const void *start, size_t size);
WEAK void *__tsan_get_current_fiber(void);
WEAK void *__tsan_create_fiber(unsigned flags);
WEAK void __tsan_destroy_fiber(void *fiber);
WEAK void __tsan_switch_to_fiber(void *fiber, unsigned flags);
WEAK void AnnotateBenignRaceSized(const char *file, int line, const volatile void *start,
                                  size_t size, const char *description);

/*
 * A switch that ordered its two sides would hide a race between fibers that chance to share a
 * worker. Only an instrumented twill wants that order, for the worker's own state.
 */
enum { SWITCH_WITHOUT_ORDER = 1, SWITCH_FLAGS = RACE_INSTRUMENTED ? 0 : SWITCH_WITHOUT_ORDER };

bool tools_watch_switches(void)
{
    return __sanitizer_start_switch_fiber || __tsan_switch_to_fiber;
}

bool tools_include_valgrind(void)
{
    return valgrind_ask(VALGRIND_IS_PRESENT, 0, 0) != 0;
}

void tools_kernel_wrote(const void *start, size_t size)
{
    (void)valgrind_ask(VALGRIND_DEFINE_MEMORY, (uintptr_t)start, start ? size : 0);
}

void tools_add_roots(const void *start, size_t size)
{
    if (__lsan_register_root_region && start)
        __lsan_register_root_region(start, size);
}

void tools_remove_roots(const void *start, size_t size)
{
    if (__lsan_unregister_root_region && start)
        __lsan_unregister_root_region(start, size);
}

/*
 * To find uses after return, AddressSanitizer keeps locals on a fake stack, and looks for pointers
 * only in the running one. It has a region for each of 11 frame sizes, as large as the real stack.
 */
static size_t fake_stack_size(size_t stack_size)
{
    return (size_t)11 << MIN(MAX(log2_ceiling(stack_size), 16), 20);
}

void tools_stack_created(struct stack *stack)
{
    const uintptr_t limit = (uintptr_t)stack->limit;
    stack->tool_id = (unsigned)valgrind_ask(VALGRIND_ADD_STACK, limit, (uintptr_t)stack);
    (void)valgrind_ask(VALGRIND_FORBID_MEMORY, limit - STACK_GUARD_SIZE, STACK_GUARD_SIZE);
    tools_add_roots(stack->limit, stack_usable_size(stack));
}

void tools_stack_destroyed(struct stack *stack)
{
    (void)valgrind_ask(VALGRIND_REMOVE_STACK, stack->tool_id, 0);
    tools_remove_roots(stack->limit, stack_usable_size(stack));
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(stack->limit, stack_usable_size(stack));
}

/* Fibers take turns with their thread's variables, errno among them, and that is no race. */
static int excuse_thread_locals(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (size_t i = 0; module->dlpi_tls_data && i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_TLS)
            AnnotateBenignRaceSized(__FILE__, __LINE__, module->dlpi_tls_data,
                                    module->dlpi_phdr[i].p_memsz, "a worker's thread-locals");
    }
    return 0;
}

void tools_open_home(struct tools_home *home)
{
    *home = (struct tools_home){0};
    if (race_is_annotated())
        (void)dl_iterate_phdr(excuse_thread_locals, NULL);
    if (!__sanitizer_start_switch_fiber)
        return;
    /* The end of a switch is the only call that tells a stack's bounds, so go nowhere and back. */
    (void)__asan_get_current_fake_stack();
    __sanitizer_start_switch_fiber(&home->fake_stack, NULL, 0);
    __sanitizer_finish_switch_fiber(home->fake_stack, &home->stack_bottom, &home->stack_size);
    __sanitizer_start_switch_fiber(&home->fake_stack, home->stack_bottom, home->stack_size);
    __sanitizer_finish_switch_fiber(home->fake_stack, NULL, NULL);
    tools_add_roots(home->stack_bottom, home->stack_size);
    tools_add_roots(home->fake_stack, fake_stack_size(home->stack_size));
}

void tools_close_home(struct tools_home *home)
{
    tools_remove_roots(home->stack_bottom, home->stack_size);
    tools_remove_roots(home->fake_stack, fake_stack_size(home->stack_size));
}

/* Nothing orders a fiber after its stack's last user. Only a new mapping makes the tool forget. */
static void forget_accesses(struct stack *stack)
{
    const struct stack header = *stack;
    race_ignore_begin();
    if (!pages_renew(header.limit, stack_usable_size(stack) + sizeof header))
        fatal("no memory to renew a stack for ThreadSanitizer");
    *stack = header;
    race_ignore_end();
}

UNTRACED void tools_leave_home(struct tools_home *home, struct twill_fiber *fiber,
                               bool is_first_turn)
{
    if (is_first_turn) {
        if (race_is_annotated())
            forget_accesses(fiber->stack);
        fiber->tool_context = __tsan_create_fiber ? __tsan_create_fiber(0) : NULL;
    }
    if (__sanitizer_start_switch_fiber) {
        void *same_fake_stack;
        __sanitizer_start_switch_fiber(&same_fake_stack, fiber->stack->limit,
                                       stack_usable_size(fiber->stack));
    }
    if (__tsan_switch_to_fiber) {
        home->race_context = __tsan_get_current_fiber();
        __tsan_switch_to_fiber(fiber->tool_context, SWITCH_FLAGS);
    }
}

UNTRACED void tools_reach_home(struct tools_home *home, void *ended)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(home->fake_stack, NULL, NULL);
    if (ended && __tsan_destroy_fiber)
        __tsan_destroy_fiber(ended);
}

UNTRACED void tools_leave_fiber(struct tools_home *home, struct twill_fiber *self)
{
    if (__sanitizer_start_switch_fiber) {
        const bool had_fake_stack = self->tool_context != NULL;
        __sanitizer_start_switch_fiber(&self->tool_context, home->stack_bottom, home->stack_size);
        if (!had_fake_stack)
            tools_add_roots(self->tool_context, fake_stack_size(stack_usable_size(self->stack)));
    }
    if (__tsan_switch_to_fiber)
        __tsan_switch_to_fiber(home->race_context, SWITCH_FLAGS);
}

UNTRACED void tools_reach_fiber(const struct twill_fiber *self)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(self->tool_context, NULL, NULL);
}

UNTRACED void tools_leave_for_good(struct tools_home *home, const struct stack *stack,
                                   void *context)
{
    if (__sanitizer_start_switch_fiber) {
        tools_remove_roots(context, fake_stack_size(stack_usable_size(stack)));
        __sanitizer_start_switch_fiber(NULL, home->stack_bottom, home->stack_size);
    }
    if (__tsan_switch_to_fiber)
        __tsan_switch_to_fiber(home->race_context, SWITCH_FLAGS);
}

UNTRACED void tools_abandon(struct twill_fiber *fiber)
{
    if (__tsan_destroy_fiber)
        __tsan_destroy_fiber(fiber->tool_context);
    if (!__sanitizer_start_switch_fiber)
        return;
    /* A fake stack is freed only by leaving it for good, so pretend to go there first. */
    struct tools_home here = {0};
    const size_t size = stack_usable_size(fiber->stack);
    __sanitizer_start_switch_fiber(&here.fake_stack, fiber->stack->limit, size);
    __sanitizer_finish_switch_fiber(fiber->tool_context, &here.stack_bottom, &here.stack_size);
    tools_leave_for_good(&here, fiber->stack, fiber->tool_context);
    tools_reach_home(&here, NULL);
    __asan_unpoison_memory_region(fiber->stack->limit, size);
}
