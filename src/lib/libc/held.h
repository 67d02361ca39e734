/* The locks that the calling thread holds as a plain thread. bridge/ties.h says why they matter. */
#ifndef TWILL_LIBC_HELD_H
#define TWILL_LIBC_HELD_H

#include <stdbool.h>

#include "bridge/interface.h"

/* Only the newest few are remembered. */
void held_add(const void *lock, enum bridge_access access);
void held_remove(const void *lock);
bool held_any(void);

/* For a wait that may be for a fiber. Returns wait(arg). */
int held_wait(int (*wait)(void *arg), void *arg);

#endif
