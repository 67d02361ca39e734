/* Reading memory that another thread may be changing, or may have unmapped. */
#ifndef TWILL_INSPECT_SAFE_READ_H
#define TWILL_INSPECT_SAFE_READ_H

#include "base/compiler.h"

/* False unless all of it could be read. Safe in a signal handler; it may change errno. */
bool safe_read(void *to, uintptr_t from, size_t size);

#endif
