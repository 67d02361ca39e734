/* Reading a caller's options, which may be from an older header than the library's. */
#ifndef TWILL_HTTP_OPTIONS_H
#define TWILL_HTTP_OPTIONS_H

#include <stdbool.h>
#include <string.h>

/* Copies `given`, which may be NULL, and zeroes the fields that it lacks. False for a wrong size.
 */
static inline bool options_copy(void *out, size_t size, const void *given)
{
    const size_t given_size = given ? *(const size_t *)given : 0;
    if (given && (given_size == 0 || given_size > size || given_size % sizeof given_size != 0))
        return false;
    memset(out, 0, size);
    if (given)
        memcpy(out, given, given_size);
    return true;
}

#endif
