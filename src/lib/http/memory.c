#include "lib/http/memory.h"

#include <stdlib.h>

#include <twill/simulate.h>

static void *tracked(void *memory)
{
    twill_simulation_track(memory, free);
    return memory;
}

void *http_alloc(size_t size)
{
    return tracked(malloc(size));
}

void *http_calloc(size_t count, size_t size)
{
    return tracked(calloc(count, size));
}

void *http_realloc(void *memory, size_t size)
{
    /* What was made before a simulation belongs to an object that outlives it. */
    const bool is_tracked = !memory || twill_simulation_untrack(memory);
    void *const moved = realloc(memory, MAX(size, 1));
    if (is_tracked)
        (void)tracked(moved ? moved : memory);
    return moved;
}

void http_free(void *memory)
{
    if (!memory)
        return;
    (void)twill_simulation_untrack(memory);
    free(memory);
}

void *http_zlib_alloc(void *unused, unsigned count, unsigned size)
{
    (void)unused;
    return http_alloc((size_t)count * size);
}

void http_zlib_free(void *unused, void *memory)
{
    (void)unused;
    http_free(memory);
}
