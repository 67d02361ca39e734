#include "fiber/tools.h"

#include <link.h>

#include "arch/valgrind.h"
#include "base/log.h"
#include "fiber/stack.h"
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

bool tools_need_slow_paths(void)
{
    return (!ADDRESS_INSTRUMENTED && __sanitizer_start_switch_fiber) || race_is_annotated();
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
    stack->valgrind_id = (unsigned)valgrind_ask(VALGRIND_ADD_STACK, limit, (uintptr_t)stack);
    (void)valgrind_ask(VALGRIND_FORBID_MEMORY, limit - STACK_GUARD_SIZE, STACK_GUARD_SIZE);
    tools_add_roots(stack->limit, stack_usable_size(stack));
}

void tools_stack_destroyed(struct stack *stack)
{
    (void)valgrind_ask(VALGRIND_REMOVE_STACK, stack->valgrind_id, 0);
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

void tools_open_thread(struct tools_stack *own)
{
    *own = (struct tools_stack){0};
    if (race_is_annotated())
        (void)dl_iterate_phdr(excuse_thread_locals, NULL);
    if (__tsan_get_current_fiber)
        own->race_context = __tsan_get_current_fiber();
    if (!__sanitizer_start_switch_fiber)
        return;
    /* The end of a switch is the only call that tells a stack's bounds, so go nowhere and back. */
    (void)__asan_get_current_fake_stack();
    __sanitizer_start_switch_fiber(&own->fake_stack, NULL, 0);
    __sanitizer_finish_switch_fiber(own->fake_stack, &own->bottom, &own->size);
    __sanitizer_start_switch_fiber(&own->fake_stack, own->bottom, own->size);
    __sanitizer_finish_switch_fiber(own->fake_stack, NULL, NULL);
    tools_add_roots(own->bottom, own->size);
    tools_add_roots(own->fake_stack, fake_stack_size(own->size));
}

void tools_close_thread(struct tools_stack *own)
{
    tools_remove_roots(own->bottom, own->size);
    tools_remove_roots(own->fake_stack, fake_stack_size(own->size));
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

void tools_prepare(struct stack *stack)
{
    if (race_is_annotated())
        forget_accesses(stack);
    stack->tools = (struct tools_stack){stack->limit, stack_usable_size(stack), NULL,
                                        __tsan_create_fiber ? __tsan_create_fiber(0) : NULL};
}

UNTRACED void tools_leave(struct tools_stack *own, const struct tools_stack *to)
{
    if (__sanitizer_start_switch_fiber) {
        const bool had_fake_stack = own->fake_stack != NULL;
        __sanitizer_start_switch_fiber(&own->fake_stack, to->bottom, to->size);
        if (!had_fake_stack)
            tools_add_roots(own->fake_stack, fake_stack_size(own->size));
    }
    if (__tsan_switch_to_fiber)
        __tsan_switch_to_fiber(to->race_context, SWITCH_FLAGS);
}

UNTRACED void tools_arrive(const struct tools_stack *own)
{
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(own->fake_stack, NULL, NULL);
}

UNTRACED void tools_leave_for_good(const struct tools_stack *own, const struct tools_stack *to)
{
    if (__sanitizer_start_switch_fiber) {
        tools_remove_roots(own->fake_stack, fake_stack_size(own->size));
        __sanitizer_start_switch_fiber(NULL, to->bottom, to->size);
    }
    if (__tsan_switch_to_fiber) {
        __tsan_switch_to_fiber(to->race_context, SWITCH_FLAGS);
        __tsan_destroy_fiber(own->race_context);
    }
}

UNTRACED void tools_abandon(struct stack *stack)
{
    const struct tools_stack *const there = &stack->tools;
    if (__tsan_switch_to_fiber)
        __tsan_destroy_fiber(there->race_context);
    if (!__sanitizer_start_switch_fiber)
        return;
    /* A fake stack is freed only by leaving it for good, so pretend to go there first. */
    struct tools_stack here = {0};
    __sanitizer_start_switch_fiber(&here.fake_stack, there->bottom, there->size);
    __sanitizer_finish_switch_fiber(there->fake_stack, &here.bottom, &here.size);
    tools_leave_for_good(there, &here);
    tools_arrive(&here);
    __asan_unpoison_memory_region(there->bottom, there->size);
}
