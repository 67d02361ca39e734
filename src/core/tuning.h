/*
 * The times and counts that decide how fast twill is, and never whether it is right. Each says
 * where its value came from. Times are in nanoseconds.
 */
#ifndef TWILL_CORE_TUNING_H
#define TWILL_CORE_TUNING_H

#include <twill/time.h>

/* Scheduling. "Chosen" marks a value that was reasoned out, and not found by measuring others. */

/* Between maintenances. Chosen: a maintenance takes well under 1 µs, so it costs about 1%. */
#define TIME_SLICE (50 * TWILL_US)

/*
 * Turns between maintenances, and calls between readings of the clock: the first count after
 * idling, and the limits. Chosen: the upper ones are a few µs of the shortest turns and calls, and
 * bound how late a maintenance is when those suddenly become long.
 */
enum { FIRST_SLICE_TURNS = 16, MAX_SLICE_TURNS = 256 };
enum { MIN_BUDGET = 4, FIRST_BUDGET = 64, MAX_BUDGET = 512 };

/* Turns in a row for new fibers ahead of ready ones, and for posts. Chosen: one steal's worth. */
enum { FRESH_STREAK_LIMIT = 32, POST_STREAK_LIMIT = 32 };

/* The longest that the oldest new fiber is passed over. Chosen: each time costs fork-join memory.
 */
#define LONGEST_AGING_PERIOD (128 * TWILL_MS)

/* A worker whose maintenance is this late is stuck. Chosen: six slices, so jitter is not enough. */
#define STUCK_AFTER (300 * TWILL_US)

/*
 * How often the watcher, and a busy worker, look at others. Chosen: it bounds the delay behind a
 * stuck worker, and a wake-up of about 10 µs at this rate is 1% of a core.
 */
#define WATCH_PERIOD TWILL_MS
#define BALANCE_PERIOD TWILL_MS

/* A shorter turn is cheaper to run where it is. Chosen: about six trips between cores' caches. */
#define WORTH_MOVING INT64_C(600)

/* What a stolen fiber's sleep on a lock adds to that. Chosen: a wait and a wake across cores. */
#define CONTENDED_WAIT_COST (3 * TWILL_US)

/* Chosen: three watch periods, so the watcher can renew a backoff before it ends. */
#define STEAL_BACKOFF_TIME (3 * TWILL_MS)

/* How long a thief leaves a `next` fiber for its waker to block. Chosen: three times WORTH_MOVING.
 */
#define NEXT_GRACE (2 * TWILL_US)

/* Places in the live count that a worker draws at once. Chosen: under 1% of spawns then share. */
enum { MAX_CREDIT_BATCH = 256 };

/* Idling: see os/idle_spin.c for the spin itself. */

/* A sleep this short cost more than it saved. Chosen: a little over the length of a spin. */
#define BRIEF_SLEEP (50 * TWILL_US)

/* A thread's shorter waits drop its timer slack. From Linux's default slack, 50 µs: 5% of this. */
#define SHORT_WAIT TWILL_MS

/* Polling: see sched/polling.h. */

/* Between a busy worker's polls. Chosen: an empty poll is a system call, which is then under 1%. */
#define POLL_PERIOD (250 * TWILL_US)

/* However slow the turns are. Chosen: two watch periods, as a stuck worker's I/O would wait. */
#define LONGEST_POLL_PERIOD (2 * TWILL_MS)

/* The least that serving an event takes. From a read and a write on loopback. */
#define EVENT_TIME (2 * TWILL_US)

/* The smallest batch, and how many events earn one more turn. Tuned on the `serve` benchmarks. */
enum { FEWEST_EVENTS = 32, EVENTS_FOR_A_SPARE_TURN = 16 };

/* Memory */

/* Memory goes back once it has been spare this long. Chosen: longer than the gaps within a burst.
 */
#define TRIM_PERIOD TWILL_SEC

/* Between the steps of one trim. Chosen: ten slices, so that fibers keep most of the worker. */
#define TRIM_STEP_GAP (500 * TWILL_US)

/* Of each size, for each worker. Chosen: eight default stacks, so a quiet runtime never trims. */
#define STACK_BYTES_KEPT ((size_t)2 * 1024 * 1024)

/* The system does not say when it has memory again. Chosen: rare enough for failures to be free. */
#define MEMORY_RETRY_PERIOD (10 * TWILL_MS)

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

/* Helper threads */

/* A helper thread that has been idle this long ends. A judgement, never measured. */
#define HELPER_IDLE_TIME (2 * TWILL_SEC)

/* The reactor, and calls on handles */

/* The most events that one epoll_wait takes. A judgement: the array is on the scheduler's stack. */
enum { EVENTS_AT_ONCE = 128 };
/* Of a woken fiber's stack: enough for the frames from the switch up to twill_read's caller. */
enum { PREFETCHED_STACK_LINES = 9 };
/* A TCP send goes through a uring if this many fibers are ready. A judgement. */
enum { READY_FIBERS_TO_BATCH_SENDS = 2 };
/* Ample for a cancel that finds its request, and the delay when one misses. Never measured. */
#define URING_CANCEL_PERIOD TWILL_MS
/* O_DIRECT requests in one io_submit, and completions in one pass. Never measured. */
enum { AIO_BATCH = 64 };
/* A poll thread stays this long after its last client, who may be back. Never measured. */
#define POLL_THREAD_IDLE_TIME (100 * TWILL_MS)
/* Asking whether a file has O_DIRECT costs a fifth of a cached read; this makes it about 1%. */
enum { READS_FOR_EACH_FLAG_CHECK = 16 };
/* The most that one twill_transfer moves, lest it keep a helper for long. Never measured. */
#define TRANSFER_PIECE_SIZE ((size_t)4 << 20)
/* Retries of what no event announces wait from 125 us up to 16 ms. Never measured. */
#define IO_FIRST_BACKOFF (125 * TWILL_US)
enum { IO_BACKOFF_DOUBLINGS = 7 };

#endif
