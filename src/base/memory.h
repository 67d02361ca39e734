/* The heap, without touching errno. Release with free(). */
#ifndef TWILL_BASE_MEMORY_H
#define TWILL_BASE_MEMORY_H

#include <stddef.h>

void *memory_alloc(size_t size);
/* Large blocks cost nothing until they are touched. */
void *memory_zeroed(size_t count, size_t size);
/* Zeroed, and aligned to a cache line. */
void *memory_lines(size_t size);
void *memory_resize(void *block, size_t size);
char *memory_copy_text(const char *text);

#endif
