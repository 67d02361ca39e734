/* A replaced malloc waits with its thread's cache half changed, so no fiber may switch in it. */
#ifndef TWILL_LIBC_ALLOCATOR_H
#define TWILL_LIBC_ALLOCATOR_H

#include <twill/time.h>

/*
 * A library may have an allocator inside it too. So where one could be waiting, a fiber holds its
 * worker this long before it switches. That is beyond the time for which a holder is preempted.
 */
#define PATIENCE (60 * TWILL_MS)

/* Whether that code is in the same program or library as malloc. */
bool is_in_allocator(const void *code);

/* For an interposed function, or one that is inlined there. */
#define IS_CALLED_BY_ALLOCATOR() is_in_allocator(__builtin_return_address(0))

#endif
