/*
 * Marks the time in which twill itself calls out, to the C library or to the log hook, where no
 * fiber may switch. libtwill-libc lets such calls pass straight through.
 */
#ifndef TWILL_BASE_OWN_CALL_H
#define TWILL_BASE_OWN_CALL_H

#include <stdbool.h>

/* These nest. */
void own_call_begin(void);
void own_call_end(void);

bool own_call_is_under_way(void);

#endif
