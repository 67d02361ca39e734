/*
 * The times and counts that decide how fast twill is, and never whether it is right. Each says
 * where its value came from. Times are in nanoseconds.
 */
#ifndef TWILL_CORE_TUNING_H
#define TWILL_CORE_TUNING_H

#include <twill/time.h>

/* Scheduling */

/* Locks and channels */

/* Helper threads and I/O */

#endif
