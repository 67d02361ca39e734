/*
 * Marks the time in which twill itself calls out, to the C library or to the log hook, where no
 * fiber may switch. libtwill-libc lets such calls pass straight through.
 */
#ifndef TWILL_BASE_OWN_CALL_H
#define TWILL_BASE_OWN_CALL_H

#include <stdbool.h>

extern _Thread_local volatile unsigned own_call_depth __attribute__((tls_model("initial-exec")));

/* These nest. They are out of line, since a caller could keep the address across a switch. */
void own_call_begin(void);
void own_call_end(void);

/* For a function that does not switch before it asks. */
static inline bool own_call_is_under_way(void)
{
    return own_call_depth > 0;
}

#endif
