/* The backtrace of a fiber that is running on another thread. */
#ifndef TWILL_DEBUG_CAPTURE_H
#define TWILL_DEBUG_CAPTURE_H

#include "debug/sighting.h"

/* NULL if the fiber has left the worker, or if the worker's registers are not to be had. */
const struct backtrace *capture_backtrace(struct unwinder *unwinder, struct worker *worker,
                                          const struct sighting *sighting);

#endif
