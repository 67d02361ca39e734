/* Seeing inside a running program: dumps, reports and statistics. Their wording may change. */
#ifndef TWILL_DEBUG_H
#define TWILL_DEBUG_H

#include <twill/base.h>
#include <twill/runtime.h>

TWILL_BEGIN_DECLS

/**
 * Writes rt's fibers to fd: what each waits for and since when, and its backtrace if libdw is
 * installed. Fibers with the same stack are grouped. It needs no help from the workers and does not
 * stop them, but it blocks the calling thread, even in a fiber.
 *
 * Returns 0, -EINVAL, -ENOMEM, -EAGAIN, -ENOTSUP across a simulation's edge, or write(2)'s error.
 */
TWILL_API int twill_dump(twill_runtime *rt, int fd);

/**
 * From now on, the signal dumps every runtime of the process to fd, which must stay open. Like any
 * handled signal, it can interrupt a system call of a thread that does not block it.
 *
 * Returns 0, -EINVAL, -EBADF, -ENOMEM, -EAGAIN, or -EBUSY if a signal has been chosen already.
 */
TWILL_API int twill_dump_on_signal(int signal_number, int fd);

/** Receives one report, without a final newline, on any thread. It must make no twill call. */
typedef void (*twill_log_hook)(const char *text, void *arg);

/**
 * Sends twill's reports to hook, one at a time; NULL sends them to stderr again. Once this returns,
 * the earlier hook is not running. The last words before an abort always go to stderr.
 */
TWILL_API void twill_set_log_hook(twill_log_hook hook, void *arg);

/** Bucket i counts the delays of up to 2^i microseconds that no earlier one does; the last, all. */
#define TWILL_DELAY_BUCKETS 24

/** A runtime's figures. Set `size` to sizeof(twill_stats) before asking for them. */
typedef struct twill_stats {
    size_t size;
    /* As of now. */
    uint64_t workers;
    uint64_t fibers;
    uint64_t fibers_waiting;
    uint64_t fibers_in_io;       /* of those waiting: for a descriptor, a file or a child */
    uint64_t fibers_in_blocking; /* of those waiting: for twill_blocking */
    uint64_t fibers_queued;      /* in the workers' run queues */
    uint64_t longest_queue;      /* the most that one worker has queued */
    uint64_t posts_queued;
    uint64_t stacks;           /* that hold memory, spare ones included */
    uint64_t stack_bytes;      /* the address space of the fibers' stacks */
    uint64_t stack_used_bytes; /* how deep the stacks of suspended fibers are */
    /* Since the runtime started. */
    uint64_t turns;  /* times that a fiber gave up its worker */
    uint64_t steals; /* fibers that one worker took from another */
    uint64_t parks;  /* times that a worker went to sleep */
    uint64_t wakes;  /* times that another thread woke one */
    uint64_t io_polls;
    uint64_t io_events;      /* readiness events */
    uint64_t io_submissions; /* to io_uring or Linux AIO */
    uint64_t io_completions;
    /* From being runnable to running. All zero without the option measure_delays. */
    uint64_t delay_sum_ns;
    uint64_t delays[TWILL_DELAY_BUCKETS];
} twill_stats;

/**
 * Reads rt's figures without stopping it, so they need not add up while it is busy. The cost grows
 * with the number of fibers. Returns 0 or -EINVAL.
 */
TWILL_API int twill_runtime_stats(twill_runtime *rt, twill_stats *stats);

/**
 * Writes stats in Prometheus's text format, labelled runtime="name" unless name is NULL. As with
 * snprintf, the result is the whole length, and what fits in size is stored with a terminator.
 *
 * It fails with -EINVAL or -ENOMEM.
 */
TWILL_API ssize_t twill_stats_format(const twill_stats *stats, const char *name, char *text,
                                     size_t size);

/**
 * As twill_stats_format, but writes one page for n runtimes, with stats[i] labelled by names[i].
 * Prometheus refuses pages that are simply joined, since each metric may be introduced only once.
 *
 * It fails with -ENOMEM or -EINVAL, also if two names give the same label, as NULL and "" do.
 */
TWILL_API ssize_t twill_stats_format_many(const twill_stats *const stats[],
                                          const char *const names[], size_t n, char *text,
                                          size_t size);

TWILL_END_DECLS

#endif
