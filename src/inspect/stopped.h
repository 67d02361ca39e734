/* The backtrace of a thread that was stopped at any instruction, even one with no unwind table. */
#ifndef TWILL_INSPECT_STOPPED_H
#define TWILL_INSPECT_STOPPED_H

#include "inspect/unwind.h"

/* From the unwinder's registers and window, or NULL. With `lacks_fp`, only pc and sp are known. */
const struct backtrace *stopped_backtrace(struct unwinder *unwinder, bool lacks_fp);

#endif
