/* Stands in for what else the core asks of its host: memory, CPUs, signals and logging. */
#include "../checker/checker.h"
#include "base/log.h"
#include "base/memory.h"
#include "core/sched/inherit.h"
#include "core/sched/overflow.h"
#include "os/cpus.h"
#include "os/pages.h"

/* The stack depot then settles for a small arena, which is quick to clear. */
enum { LARGEST_MAPPING = 1 << 20, PAGE = 4096, CPUS = 4 };

void *memory_alloc(size_t size)
{
    return regions_alloc(size, CACHE_LINE);
}

void *memory_zeroed(size_t count, size_t size)
{
    return regions_alloc(count * size, CACHE_LINE);
}

void *memory_lines(size_t size)
{
    return regions_alloc(size, CACHE_LINE);
}

void *memory_resize(void *block, size_t size)
{
    void *const moved = memory_alloc(size);
    if (block)
        model_memcpy(moved, block, MIN(size, regions_size_of(block)));
    model_free(block);
    return moved;
}

char *memory_copy_text(const char *text)
{
    (void)text;
    return NULL;
}

size_t page_size(void)
{
    return PAGE;
}

void *pages_map(size_t size)
{
    return size <= LARGEST_MAPPING ? regions_alloc(size, PAGE) : NULL;
}

void *pages_map_aligned(size_t size)
{
    return regions_alloc(size, size);
}

bool pages_unmap(void *start, size_t size)
{
    (void)size;
    model_free(start);
    return true;
}

bool pages_release(void *start, size_t size)
{
    (void)start;
    (void)size;
    return true;
}

bool pages_renew(void *start, size_t size)
{
    (void)pages_release(start, size);
    return true;
}

bool pages_guard(void *start, size_t size)
{
    (void)start;
    (void)size;
    return true;
}

size_t pages_guard_each(const struct iovec *ranges, size_t count)
{
    (void)ranges;
    return count;
}

void pages_populate_each(const struct iovec *ranges, size_t count)
{
    (void)ranges;
    (void)count;
}

bool pages_guards_cost_mappings(void)
{
    return false;
}

void cpus_of_thread(struct cpus *out)
{
    *out = (struct cpus){0};
}

unsigned cpus_count(const struct cpus *cpus)
{
    (void)cpus;
    return CPUS;
}

unsigned cpus_usable(void)
{
    return CPUS;
}

void cpus_confine(const struct cpus *cpus)
{
    (void)cpus;
}

void cpus_bind(const struct cpus *cpus, unsigned n)
{
    (void)cpus;
    (void)n;
}

void cpus_unbind(void)
{
}

void thread_attrs_get(struct thread_attrs *out)
{
    (void)out;
}

struct priority priority_of_thread(void)
{
    return (struct priority){0};
}

void inherit_adopt_as_worker(struct scheduler *scheduler)
{
    (void)scheduler;
}

void inherit_note_hook(const struct worker *worker)
{
    (void)worker;
}

void *overflow_new_signal_stack(void)
{
    return memory_alloc(1);
}

void overflow_delete_signal_stack(void *signal_stack)
{
    model_free(signal_stack);
}

bool overflow_watch_thread(void *signal_stack)
{
    (void)signal_stack;
    return false;
}

void overflow_unwatch_thread(void)
{
}

void fatal(const char *message)
{
    trace_fail(message, CALLER, 0);
}

void log_line(const char *format, ...)
{
    trace_fail(format, CALLER, 0);
}
