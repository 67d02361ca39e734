/* The backtrace of a fiber that is running on another thread. */
#ifndef TWILL_INSPECT_CAPTURE_H
#define TWILL_INSPECT_CAPTURE_H

#include "inspect/snapshot.h"

/* NULL if the fiber has left the worker, or if the worker's registers are not to be had. */
const struct backtrace *capture_backtrace(struct unwinder *unwinder, struct worker *worker,
                                          const struct snapshot *snapshot);

/* The same for a fiber that has a thread of its own, whether it runs or waits. */
const struct backtrace *capture_own_thread(struct unwinder *unwinder,
                                           const struct snapshot *snapshot);

#endif
