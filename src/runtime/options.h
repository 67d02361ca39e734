#ifndef TWILL_RUNTIME_OPTIONS_H
#define TWILL_RUNTIME_OPTIONS_H

#include <twill/runtime.h>

/* Checks the user's options, which may be NULL, and fills in the defaults. Returns 0 or -EINVAL. */
int runtime_options_complete(twill_options *out, const twill_options *given);

unsigned runtime_default_workers(void);

#endif
