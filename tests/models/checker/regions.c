/* Which memory is alive: static variables, heap blocks, and the frames on each stack. */
#include <stdalign.h>
#include <string.h>

#include "checker.h"

enum { HEAP_SIZE = 16 << 20, MAX_BLOCKS = 128, MAX_STACKS = 32, MAX_DEPTH = 64 };

struct block {
    uintptr_t low;
    uintptr_t high;
    bool is_live;
};

struct model_stack {
    uintptr_t low;
    unsigned depth;
    uintptr_t bottoms[MAX_DEPTH]; /* the stack's top, and then each frame's lowest address */
};

/* From the linker. */
extern char __data_start[], _end[];

static alignas(64) char heap[HEAP_SIZE];
static struct block blocks[MAX_BLOCKS];
static unsigned block_count;
static unsigned freed_count;
static struct model_stack stacks[MAX_STACKS];
static unsigned stack_count;

void regions_begin_execution(void)
{
    block_count = freed_count = stack_count = 0;
}

bool regions_check(uintptr_t address, uintptr_t caller)
{
    for (unsigned i = 0; i < stack_count; i++) {
        const struct model_stack *const stack = &stacks[i];
        if (address < stack->low || address >= stack->bottoms[0])
            continue;
        if (stack != checked_thread->stack && address < stack->bottoms[stack->depth])
            trace_fail("use of a frame that has returned", caller, 0);
        return true;
    }
    for (unsigned i = 0; freed_count > 0 && i < block_count; i++) {
        if (!blocks[i].is_live && address >= blocks[i].low && address < blocks[i].high)
            trace_fail("use after free", caller, 0);
    }
    return address >= (uintptr_t)__data_start && address < (uintptr_t)_end;
}

void *regions_alloc(size_t size, size_t alignment)
{
    const uintptr_t unused = block_count > 0 ? blocks[block_count - 1].high : (uintptr_t)heap;
    const uintptr_t low = (unused + alignment - 1) & ~(alignment - 1);
    if (block_count == MAX_BLOCKS || low + size > (uintptr_t)heap + HEAP_SIZE)
        model_fail("the heap is full");
    blocks[block_count++] = (struct block){low, low + size, true};
    return memset((void *)low, 0, size);
}

size_t regions_size_of(const void *start)
{
    for (unsigned i = 0; i < block_count; i++) {
        if (blocks[i].low == (uintptr_t)start && blocks[i].is_live)
            return blocks[i].high - blocks[i].low;
    }
    trace_fail("resize of what is not allocated", CALLER, 0);
}

void model_free(void *start)
{
    for (unsigned i = 0; i < block_count; i++) {
        if (blocks[i].low != (uintptr_t)start || !blocks[i].is_live)
            continue;
        trace_step("free", start, 0, CALLER);
        if (checked_thread)
            shadow_release(blocks[i].low, blocks[i].high, CALLER);
        blocks[i].is_live = false;
        freed_count++;
        return;
    }
    if (start)
        trace_fail("free of what is not allocated", CALLER, 0);
}

size_t model_live_blocks(void)
{
    return block_count - freed_count;
}

struct model_stack *regions_new_stack(uintptr_t low, uintptr_t high)
{
    struct model_stack *stack = stacks;
    while (stack < stacks + stack_count && stack->bottoms[0] != high)
        stack++;
    if (stack == stacks + MAX_STACKS)
        model_fail("too many stacks");
    stack_count += stack == stacks + stack_count;
    stack->low = low;
    stack->depth = 0;
    stack->bottoms[0] = high;
    return stack;
}

static struct model_stack *running_stack(void)
{
    return checked_thread ? checked_thread->stack : &stacks[0];
}

void regions_enter_frame(uintptr_t bottom)
{
    struct model_stack *const stack = running_stack();
    if (stack->depth + 1 == MAX_DEPTH)
        model_fail("calls are nested too deep");
    stack->bottoms[++stack->depth] = bottom;
}

void regions_leave_frame(uintptr_t caller)
{
    struct model_stack *const stack = running_stack();
    const unsigned depth = stack->depth--;
    if (checked_thread)
        shadow_release(stack->bottoms[depth], stack->bottoms[depth - 1], caller);
}
