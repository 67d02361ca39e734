/* The runtime: worker threads that run fibers. It is also the work pool and the executor. */
#ifndef TWILL_RUNTIME_H
#define TWILL_RUNTIME_H

#include <twill/base.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** A set of worker threads and the fibers that they run. */
typedef struct twill_runtime twill_runtime;

/**
 * How a runtime waits for sockets; AUTO is epoll. With io_uring, the kernel may make system calls
 * that the program blocks in on a worker fail with EINTR.
 */
enum { TWILL_BACKEND_AUTO, TWILL_BACKEND_EPOLL, TWILL_BACKEND_URING };

/** The most workers that a runtime can have. */
#define TWILL_MAX_WORKERS 1024

/** For max_spare_workers: none, and no thread to watch for the need. */
#define TWILL_NO_SPARES (-1)

/** Called on a worker's thread, outside any fiber, with the worker's index. */
typedef void (*twill_worker_hook)(unsigned worker, void *arg);

/** How to build a runtime. Write TWILL_OPTIONS(.workers = 4). */
typedef struct twill_options {
    size_t size;
    unsigned workers;      /* default: what affinity and cgroup quota allow */
    int backend;           /* AUTO obeys the variable TWILL_BACKEND=epoll|uring */
    size_t stack_size;     /* default 256 KiB; 16 KiB to 1 GiB, rounded up to a power of two */
    size_t queue_capacity; /* posts that may wait to start; default 65536, at most 2^30 */
    size_t max_fibers;     /* approximate; past it spawn gives -EAGAIN; default 16 Mi */
    twill_worker_hook on_worker_start; /* before the worker runs any fiber */
    twill_worker_hook on_worker_stop;  /* after it has run its last */
    void *hook_arg;
    unsigned bind_workers;   /* nonzero: keep worker i on the i-th allowed CPU, going round */
    unsigned ring_depth;     /* io_uring entries, all workers together; default scales with CPUs */
    int64_t stall_after;     /* report a fiber that holds its worker this many ns; default never */
    uint64_t measure_delays; /* nonzero: count scheduling delays for twill_runtime_stats */
    int max_spare_workers;   /* that stand in for stuck ones; default 256, or TWILL_NO_SPARES */
    unsigned spares_have_indexes; /* nonzero: see twill_worker_index; needed beside hooks */
} twill_options;
#define TWILL_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_options, __VA_ARGS__)

/**
 * Runs fn as a fiber of a new runtime, with the calling thread as worker 0. When fn returns, it
 * cancels and awaits the other fibers, frees the runtime and returns fn's result. If that takes 5
 * s, it logs the fibers that are left.
 *
 * It fails as twill_runtime_new does, and with -EBUSY on a thread that is already a worker.
 */
TWILL_API int twill_run(twill_fn fn, void *arg, const twill_options *options);

/**
 * Starts a runtime on threads of its own. They have the caller's signal mask, priority, CPUs and
 * namespaces, as will those that it starts later.
 *
 * Returns 0, -EINVAL, -ENOMEM, -EAGAIN, or the reason why the chosen backend cannot start.
 */
TWILL_API int twill_runtime_new(twill_runtime **out, const twill_options *options);

/**
 * Refuses outside work from now on (-ESHUTDOWN) and waits for every fiber. The runtime's own fibers
 * may still spawn and post. Guards a lifetime.
 *
 * Returns 0, -ETIMEDOUT, or -EDEADLK from one of rt's own fibers.
 */
TWILL_API int twill_runtime_drain(twill_runtime *rt, twill_time deadline);

/**
 * Resumes rt, cancels and awaits what is left, and frees it. After 5 s it logs those fibers.
 *
 * Returns 0, -EDEADLK from one of rt's own fibers, or -EINVAL if twill_run owns rt.
 */
TWILL_API int twill_runtime_free(twill_runtime *rt);

/**
 * Sets the number of workers; 0 means the default. It does not wait for surplus workers to leave,
 * and one stays while a fiber is pinned to it. If the last worker with some index is still
 * leaving, the new one starts once that one's on_worker_stop has returned.
 *
 * Returns 0, -EINVAL, or with the number unchanged -ENOMEM, -EAGAIN, or -ESHUTDOWN if the workers
 * are being stopped.
 */
TWILL_API int twill_runtime_resize(twill_runtime *rt, unsigned workers);

/** Returns the number of workers that rt was last asked for. Spares do not count. */
TWILL_API unsigned twill_runtime_workers(const twill_runtime *rt);

/**
 * Waits until no fiber of rt runs; none does until twill_runtime_resume. Pauses do not nest. Work
 * is still accepted meanwhile. A pause that fails leaves the runtime running.
 *
 * A paused fiber keeps the locks that it holds, but lets others go first where it only waits.
 *
 * Returns 0, -ETIMEDOUT, -EINTR, -ECANCELED (also when a resume overtakes it), or -EDEADLK from one
 * of rt's own fibers.
 */
TWILL_API int twill_runtime_pause(twill_runtime *rt, twill_time deadline);

/** Ends a pause, if there is one. */
TWILL_API int twill_runtime_resume(twill_runtime *rt);

/** Returns the calling fiber's runtime, or NULL on a plain thread. */
TWILL_API twill_runtime *twill_runtime_self(void);

/**
 * Returns the index of the worker that runs the calling fiber, or -EPERM on a plain thread. No
 * other running fiber has that index until the caller waits or yields. A pinned fiber's stays the
 * same.
 *
 * A spare worker borrows a regular one's index, so it is below the most workers that the runtime
 * was ever asked for. While stuck fibers hold every index, the call blocks its thread. With the
 * option spares_have_indexes it never does: spares then have up to max_spare_workers more indexes,
 * and call the worker hooks. A runtime that has hooks gets spares only with that option.
 */
TWILL_API int twill_worker_index(void);

/**
 * Runs fn as a fiber of rt, and returns its result and its errno. It queues behind earlier posts,
 * and then has the caller's priority. Guards a lifetime; cancelling the caller cancels fn.
 *
 * If fn cannot be started, the result is -EINVAL, -ESHUTDOWN, -ENOMEM or -EAGAIN.
 */
TWILL_API int twill_call(twill_runtime *rt, twill_fn fn, void *arg);

/**
 * Runs fn as a detached fiber of rt, at normal priority. It waits while the queue is full. Asked
 * for one worker, posts start in order and on one thread. If rt ends while no stack can be mapped
 * for fn, fn is never called.
 *
 * Returns 0, -ESHUTDOWN, -ETIMEDOUT, -ECANCELED or -EINTR.
 */
TWILL_API int twill_post(twill_runtime *rt, twill_fn fn, void *arg, twill_time deadline);

TWILL_END_DECLS

#endif
