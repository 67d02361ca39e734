#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"

/* Compilers assume that malloc leaves errno alone, and would drop a plain restore. */
static void *with_errno(void *block, int saved)
{
    *(volatile int *)&errno = saved;
    return block;
}

void *memory_alloc(size_t size)
{
    const int saved = errno;
    return with_errno(malloc(size), saved);
}

void *memory_zeroed(size_t count, size_t size)
{
    const int saved = errno;
    return with_errno(calloc(count, size), saved);
}

void *memory_lines(size_t size)
{
    const int saved = errno;
    const size_t whole = round_up(size, CACHE_LINE);
    void *const block = with_errno(aligned_alloc(CACHE_LINE, whole), saved);
    return block ? memset(block, 0, whole) : NULL;
}

void *memory_resize(void *block, size_t size)
{
    const int saved = errno;
    return with_errno(realloc(block, size), saved);
}

char *memory_copy_text(const char *text)
{
    const size_t size = strlen(text) + 1;
    char *const copy = memory_alloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}
