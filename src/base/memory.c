#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/race.h"

/* Blocks pass between threads by ways that a program's ThreadSanitizer cannot see. */
static int begin_call(void)
{
    race_ignore_begin();
    return errno;
}

/* Compilers assume that malloc leaves errno alone, and would drop a plain restore. */
static void *end_call(void *block, int saved)
{
    *(volatile int *)&errno = saved;
    race_ignore_end();
    return block;
}

void *memory_alloc(size_t size)
{
    const int saved = begin_call();
    return end_call(malloc(size), saved);
}

void *memory_zeroed(size_t count, size_t size)
{
    const int saved = begin_call();
    return end_call(calloc(count, size), saved);
}

void *memory_lines(size_t size)
{
    const int saved = begin_call();
    const size_t whole = round_up(size, CACHE_LINE);
    void *const block = aligned_alloc(CACHE_LINE, whole);
    return end_call(block ? memset(block, 0, whole) : NULL, saved);
}

void *memory_resize(void *block, size_t size)
{
    const int saved = begin_call();
    return end_call(realloc(block, size), saved);
}

char *memory_copy_text(const char *text)
{
    const size_t size = strlen(text) + 1;
    const int saved = begin_call();
    char *const copy = malloc(size);
    return end_call(copy ? memcpy(copy, text, size) : NULL, saved);
}
