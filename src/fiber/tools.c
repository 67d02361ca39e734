#include "fiber/tools.h"

#include "base/race.h"

#define WEAK __attribute__((weak, visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
WEAK void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
WEAK void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom, size_t *size);
WEAK void __asan_unpoison_memory_region(const volatile void *start, size_t size);
WEAK void *__tsan_get_current_fiber(void);
WEAK void *__tsan_create_fiber(unsigned flags);
WEAK void __tsan_destroy_fiber(void *fiber);
WEAK void __tsan_switch_to_fiber(void *fiber, unsigned flags);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* A function that changes the current context must not be on ThreadSanitizer's shadow stack. */
#if defined(__clang__)
#define UNTRACED __attribute__((disable_sanitizer_instrumentation, noinline))
#else
#define UNTRACED __attribute__((no_sanitize("thread", "address"), noinline))
#endif

bool tools_watch_switches(void)
{
    return __sanitizer_start_switch_fiber || __tsan_switch_to_fiber;
}

void tools_stack_created(struct stack *stack)
{
    (void)stack;
}

void tools_stack_destroyed(struct stack *stack)
{
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(stack->limit, stack_usable_size(stack));
}

UNTRACED void tools_leave_home(struct tools_home *home, struct twill_fiber *fiber,
                               bool is_first_turn)
{
    if (__sanitizer_start_switch_fiber) {
        __sanitizer_start_switch_fiber(&home->fake_stack, fiber->stack->limit,
                                       stack_usable_size(fiber->stack));
    }
    if (__tsan_switch_to_fiber) {
        home->race_context = __tsan_get_current_fiber();
        if (is_first_turn)
            fiber->tool_context = __tsan_create_fiber(0);
        __tsan_switch_to_fiber(fiber->tool_context, 0);
    }
}

UNTRACED void tools_reach_home(struct tools_home *home, void *ended)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(home->fake_stack, NULL, NULL);
    if (ended)
        __tsan_destroy_fiber(ended);
}

UNTRACED void tools_leave_fiber(struct tools_home *home, void **note)
{
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(note, home->stack_bottom, home->stack_size);
    if (__tsan_switch_to_fiber)
        __tsan_switch_to_fiber(home->race_context, 0);
}

UNTRACED void tools_reach_fiber(struct tools_home *home, void *const *note)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(note ? *note : NULL, &home->stack_bottom,
                                        &home->stack_size);
}
