/*
 * The times and counts that decide how fast twill is, and never whether it is right. Each says
 * where its value came from. Times are in nanoseconds.
 */
#ifndef TWILL_CORE_TUNING_H
#define TWILL_CORE_TUNING_H

#include <twill/time.h>

/* Scheduling */

/* Locks and channels */

/* How long newcomers may overtake a waiter. A judgement; Go's mutex has the same limit. */
#define STARVING_AFTER TWILL_MS
/* A channel that wakes receivers fast reads the clock once in this many wakes. A judgement. */
#define OVERTAKES_PER_CLOCK_READ 16U
/* Tries for a lock before sleeping, and the CPU pauses after the first, which double. Judgements.
 */
#define CONTENTION_SPINS 3U
#define CONTENTION_PAUSES 16U
/* Operations left to a fiber that has woken a lock's waiter, before it may yield. A judgement. */
#define BUDGET_AFTER_WAKE 8
/*
 * The range of contention_back_off, which doubles while collisions come within the window of one
 * another. No measurement of these values is on record.
 */
#define CONTENTION_BACKOFF_MIN INT64_C(100)
#define CONTENTION_BACKOFF_MAX (8 * TWILL_US)
#define CONTENTION_BACKOFF_WINDOW (2 * TWILL_US)
/* Bytes of ring that share the channel's allocation, and so are zeroed at once. A judgement. */
#define SMALL_RING ((size_t)16 * 1024)

/* Traces */

/* For each worker. A judgement, never measured; docs/debugging.md states it. */
#define TRACE_BUFFER_SIZE ((size_t)2 * 1024 * 1024)
/* How much of its trace a killed program loses. A judgement too, and also in the docs. */
#define TRACE_FLUSH_PERIOD (20 * TWILL_MS)
/* How much JSON is gathered for one write. A judgement, never measured. */
#define TRACE_WRITE_SIZE ((size_t)256 * 1024)

/* Helper threads and I/O */

/* A helper thread that has been idle this long ends. A judgement, never measured. */
#define HELPER_IDLE_TIME (2 * TWILL_SEC)

#endif
