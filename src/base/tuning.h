/*
 * The times and counts that decide how fast twill is, and never whether it is right. Each value is
 * a judgement, for the reason beside it, unless it says that it was measured. What each heuristic
 * gains is in docs/design.md. Times are in nanoseconds.
 */
#ifndef TWILL_BASE_TUNING_H
#define TWILL_BASE_TUNING_H

#include <twill/time.h>

/* Scheduling */

/* Between maintenances. One takes well under 1 µs, so they cost about 1%. */
#define TIME_SLICE (50 * TWILL_US)
/* The most turns between readings of the clock. Measured: they then add 0.6 ns to a switch. */
#define LONGEST_STRIDE 16U
/* After a turn that overran its slice, this many are each timed. That takes 3 µs in all. */
enum { WARY_TURNS = 256 };
/* Yields with nothing else to run, between maintenances: about 1 µs of them. */
enum { LONE_YIELDS = 256 };
/* Calls between readings. Most turns make fewer than the first; the last costs a lock 3%. */
enum { FIRST_BUDGET = 16, BUDGET_GROWTH = 8, MAX_BUDGET = 128 };
/* A visit is charged no more than this, so that one long turn does not hold its source back. */
#define LONGEST_CHARGE TWILL_MS
/* What time costs a tier, where it costs the high one 1. So low work gets 1/17 beside normal. */
enum { NORMAL_TIME_COST = 8, LOW_TIME_COST = 128 };
/* Posts in a visit: a steal's worth. */
enum { POSTS_IN_A_VISIT = 32 };
/* The most new fibers that leave `fresh` singly, and as one branch: a tenth of a slice to move. */
enum { LARGEST_BURST = 64, LONGEST_BRANCH = 256 };
/* Oldest new fibers in a visit. Each takes a trip through the scheduler, so together under 1%. */
enum { OLDEST_IN_A_VISIT = 4 };
/* The longest that aging rests. Each time that it meets a fork costs a stack or so. */
#define LONGEST_AGING_PERIOD (128 * TWILL_MS)
/* Between sifts of a fork-join's stack. One takes about 1 µs. */
#define SIFT_PERIOD TWILL_MS
/* Functions that a tier remembers to fork: far more than a program has kinds of fork-join. */
enum { MOST_FORKERS = 64 };
/* A worker whose maintenance is this late is stuck. Six slices, so jitter is not enough. */
#define STUCK_AFTER (300 * TWILL_US)
/* A stuck worker is far slower than its rescuer after this many of the rescuer's slices. */
enum { FAR_SLOWER = 4 };
/* How often the watcher and busy workers look at others. A 10 µs wake-up is then 1% of a core. */
#define WATCH_PERIOD TWILL_MS
#define BALANCE_PERIOD TWILL_MS
/* Places in the live count that a worker draws at once, so that under 1% of spawns share it. */
enum { MAX_CREDIT_BATCH = 256 };

/* A wait reads the clock only for a deadline nearer than this to its worker's last reading. */
#define FAR_DEADLINE (100 * TWILL_MS)

/* In a queue this long, stacks are fetched ahead, beginning this many turns early. */
enum { COLD_QUEUE_LENGTH = 128, PREFETCH_LEAD = 2 };

/* Stealing */

/* A shorter turn is cheaper to run where it is: about six trips between cores' caches. */
#define WORTH_MOVING INT64_C(600)
/* What a stolen fiber's sleep on a lock adds to that: a wait and a wake across cores. */
#define CONTENDED_WAIT_COST (3 * TWILL_US)
/* Three watch periods, so the watcher can renew a backoff before it ends. */
#define STEAL_BACKOFF_TIME (3 * TWILL_MS)
/* How long a thief leaves a `next` fiber for its waker to block: three times WORTH_MOVING. */
#define NEXT_GRACE (2 * TWILL_US)

/* Idling: see os/idle_spin.h */

/* A spin pauses for a few trips between cores. Then it yields, as the answer may need this CPU. */
#define SPIN_PAUSING_TIME INT64_C(800)
/* A few times what a sleep and a wake cost. */
#define SPIN_TIME (30 * TWILL_US)
/* A sleep this short cost more than it saved: a little over the length of a spin. */
#define BRIEF_SLEEP (50 * TWILL_US)
/* A yield this long went to a thread that computes, for less than Linux's least time slice. */
#define SPIN_LOST_SLICE (500 * TWILL_US)
/* Anything longer is a stop or a throttle, which would have held up a sleeper too. */
#define SPIN_LONGEST_SLICE (4 * TWILL_MS)
/* Lost slices are set against the sleeps saved, so that a few of them change nothing. */
#define SPIN_SAVING (10 * TWILL_US)
#define SPIN_TOLERATED_DEBT (16 * TWILL_MS)
#define SPIN_GREATEST_DEBT (128 * TWILL_MS)
#define SPIN_FORGIVEN_AFTER (4 * TWILL_SEC)
/* A thread's shorter waits drop its timer slack. Linux's default slack, 50 µs, is 5% of this. */
#define SHORT_WAIT TWILL_MS

/* Polling: see core/sched/polling.h */

/* Between a busy worker's polls. An empty poll is a system call, which is then under 1%. */
#define POLL_PERIOD (250 * TWILL_US)
/* However slow the turns are: two watch periods, as a stuck worker's I/O would wait. */
#define LONGEST_POLL_PERIOD (2 * TWILL_MS)
/* A batch whose stacks fit the first-level cache, and the most that is taken at once. */
enum { EVENTS_IN_A_BATCH = 32, MOST_EVENTS = 1024 };

/* Spare workers: see runtime/monitor.h */

/* A shorter turn delays timers and I/O less than a spare's wait for a busy CPU would. */
#define LONG_COMPUTATION (2 * TWILL_MS)
/*
 * Between looks while nothing is blocked, or a worker is idle. Measured: each takes 40 µs from a
 * busy core. With whole milliseconds, a periodic timer that one look delayed would fall into step,
 * and meet every other.
 */
#define LONGEST_WATCH_PERIOD (3800 * TWILL_US)
/* Between looks for spares to dismiss, while a worker is idle and so none is in the way. */
#define DISMISSAL_PERIOD (50 * TWILL_MS)
/* A dismissed spare keeps its thread this long, which outlasts the gaps within a burst. */
#define STANDBY_TIME TWILL_SEC
/* How long a worker that uses little CPU is taken to be still blocked. Asking takes 10 µs. */
#define BLOCKED_RECHECK_PERIOD (16 * TWILL_MS)
/* Work waits this long for want of a spare before that is reported: well past any hiccup. */
#define SHORTAGE_REPORT_AFTER (250 * TWILL_MS)
/* The same for the rest of a batch, as long computations are usually in order. */
#define STANDSTILL_AFTER (5 * TWILL_SEC)
/* A spare that takes longer to start is blocked: many of the kernel's time slices. */
#define SLOW_START (50 * TWILL_MS)
/* A shortage is over, and another may be reported, once there has been none for this long. */
#define SHORTAGE_OVER_AFTER (60 * TWILL_SEC)
/* A wait for a worker index is reported after this long, as it may be a deadlock. */
#define INDEX_REPORT_AFTER (2 * TWILL_SEC)

/* Memory */

/* Memory goes back once it has been spare this long, which outlasts the gaps within a burst. */
#define TRIM_PERIOD TWILL_SEC
/* Between the steps of one trim: ten slices, so that fibers keep most of the worker. */
#define TRIM_STEP_GAP (500 * TWILL_US)
/* Of each size, for each worker: eight default stacks, so a quiet runtime never trims. */
#define STACK_BYTES_KEPT ((size_t)2 * 1024 * 1024)
/* Of each size of <twill.hpp>'s blocks, for each worker: a thousand of the largest. */
#define CXX_BLOCK_BYTES_KEPT ((size_t)128 * 1024)
/* Stacks that go to or from the depot at once, and that one system call makes ready. */
#define STACK_BATCH ((size_t)32)
/* New stacks made at once, as a fraction of those there are, so that few are made in vain. */
enum { NEW_STACK_DIVISOR = 16 };
/* Offsets of stacks' tops in their pages. The greatest leaves 3 KB of the first page to frames. */
enum { STACK_COLOURS = 8, STACK_COLOUR_STEP = 128 };
/* Of a stack from the depot: enough for a short function and its wait. */
enum { PREFETCHED_TOP_LINES = 6 };
/* The system does not say when it has memory again. At this rate, failed tries cost nothing. */
#define MEMORY_RETRY_PERIOD (10 * TWILL_MS)
/* Before a cancelled fiber with no stack is dropped: time for all to give up their spare stacks. */
#define STACK_GRACE_PERIOD (10 * MEMORY_RETRY_PERIOD)

/* Locks and channels */

/* How long newcomers may overtake a waiter. Go's mutex has the same limit. */
#define STARVING_AFTER TWILL_MS
/* The clock costs half as much as a wake, so a fast channel reads it once in this many. */
#define OVERTAKES_PER_CLOCK_READ 16U
/* Tries for a lock before sleeping, and the first CPU pauses, which double: about one wake-up. */
#define CONTENTION_SPINS 3U
#define CONTENTION_PAUSES 16U
/* The same where calls are far apart: about 3 µs, looking often. */
#define WORKING_LOCK_SPINS 48U
#define WORKING_LOCK_PAUSES 2U
/* Calls left to a fiber that has woken a lock's waiter, before it may yield: a few relockings. */
#define BUDGET_AFTER_WAKE 8
/* After a collision on a ring. Measured: within 4% of a delay that adapts from 0.1 to 8 µs. */
#define RING_BACKOFF (2 * TWILL_US)
/* Bytes of ring that share the channel's allocation, and so are zeroed at once: four pages. */
#define SMALL_RING ((size_t)16 * 1024)

/* Traces. docs/debugging.md states the first two. */

/* For each worker: room for a flush period of events. */
#define TRACE_BUFFER_SIZE ((size_t)2 * 1024 * 1024)
/* How much of its trace a killed program loses. */
#define TRACE_FLUSH_PERIOD (20 * TWILL_MS)
/* How much JSON is gathered, so that the system call is a small part of a write. */
#define TRACE_WRITE_SIZE ((size_t)256 * 1024)

/* Helper threads and I/O */

/* An idle helper ends after this long, which outlasts the gaps within a burst. */
#define HELPER_IDLE_TIME (2 * TWILL_SEC)
/* Workers share these by their index. Every send takes the lock of each, at about 3 ns. */
enum { BROADCAST_QUEUES = 8 };
/* A parallel loop's aim for one range: a thousand times the cost of taking it, and within a slice.
 */
#define RANGE_TIME (25 * TWILL_US)
/* For each taker, so that a range which turns out slow is still a small part of the whole. */
enum { RANGES_AT_LEAST = 32 };
/* A simulation has one worker, and with one taker would show no race between iterations. */
enum { SIMULATED_TAKERS = 4 };
/* What a cancelled fiber's call gets on a helper, so that one which need not wait completes. */
#define STOP_GRACE TWILL_MS
/* Fibers whose turns, of a few system calls each, together outlast a local server's reply. */
enum { CROWD_THAT_HIDES_A_REPLY = 16 };
/* The most that one epoll_wait takes. The array is on the scheduler's stack. */
enum { EVENTS_AT_ONCE = 128 };
/* Of a woken fiber's stack: enough for the frames from the switch up to twill_read's caller. */
enum { PREFETCHED_STACK_LINES = 9 };
/* A full read this large suggests more to come. A smaller one may be a message of fixed size. */
enum { BULK_READ_SIZE = 4096 };
/* A TCP send goes through a uring if this many fibers are ready, and so may send along with it. */
enum { READY_FIBERS_TO_BATCH_SENDS = 2 };
/* Ample for a cancel that finds its request, and the delay when one misses. */
#define URING_CANCEL_PERIOD TWILL_MS
/* O_DIRECT requests in one io_submit, and completions in one pass: a usual depth of queue. */
enum { AIO_BATCH = 64 };
/* A poll thread stays this long after its last client, who may be back. */
#define POLL_THREAD_IDLE_TIME (100 * TWILL_MS)
/* Measured: asking whether a file has O_DIRECT costs a fifth of a cached read, so about 1%. */
enum { READS_FOR_EACH_FLAG_CHECK = 16 };
/* The most that one twill_transfer moves, so that it keeps a helper for milliseconds. */
#define TRANSFER_PIECE_SIZE ((size_t)4 << 20)
/* Retries of what no event announces start at a few wake-ups' cost, and double up to 16 ms. */
#define IO_FIRST_BACKOFF (125 * TWILL_US)
enum { IO_BACKOFF_DOUBLINGS = 7 };

#endif
