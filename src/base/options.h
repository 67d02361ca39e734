/* Reading the public options structures, which start with their own size. */
#ifndef TWILL_BASE_OPTIONS_H
#define TWILL_BASE_OPTIONS_H

#include <string.h>

#include "base/compiler.h"

/*
 * Fills `out`, today's structure, from `given`, which may be NULL or an older and shorter one.
 * Every version is a whole number of words, so a new field never lands in an old one's padding.
 */
static inline bool options_read(void *out, size_t out_size, size_t oldest_size, const void *given)
{
    memset(out, 0, out_size);
    if (!given)
        return true;
    const size_t size = *(const size_t *)given;
    if (size < oldest_size || size > out_size || size % sizeof(size_t) != 0)
        return false;
    memcpy(out, given, size);
    return true;
}

#endif
