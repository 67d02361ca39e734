#include "lib/http/memory.h"

#include <stdlib.h>

void *http_alloc(size_t size)
{
    return malloc(size);
}

void *http_calloc(size_t count, size_t size)
{
    return calloc(count, size);
}

void *http_realloc(void *memory, size_t size)
{
    return realloc(memory, size);
}

void http_free(void *memory)
{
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
