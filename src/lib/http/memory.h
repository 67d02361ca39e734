/* The library's heap: what a simulation abandons, it frees. */
#ifndef TWILL_HTTP_MEMORY_H
#define TWILL_HTTP_MEMORY_H

#include <stddef.h>
#include <string.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* For a record of some hundred bytes, gcc's own `rep stos` takes several times as long as memset.
 */
static inline void zero_record(void *record, size_t size)
{
    __asm__("" : "+r"(size));
    memset(record, 0, size);
}

/* As malloc, calloc, realloc and free. */
void *http_alloc(size_t size);
void *http_calloc(size_t count, size_t size);
void *http_realloc(void *memory, size_t size);
void http_free(void *memory);

/* For a z_stream's zalloc and zfree. */
void *http_zlib_alloc(void *unused, unsigned count, unsigned size);
void http_zlib_free(void *unused, void *memory);

#endif
