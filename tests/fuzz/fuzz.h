#ifndef TWILL_TESTS_FUZZ_H
#define TWILL_TESTS_FUZZ_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(condition)    \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* In a block with just `spare` zero bytes after it, so that a read beyond them is caught. */
static inline char *copy_exactly(const void *bytes, size_t size, size_t spare)
{
    char *copy = calloc(size + spare, 1);
    MUST(copy != NULL);
    return memcpy(copy, bytes, size);
}

#endif
