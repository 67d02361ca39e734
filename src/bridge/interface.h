/*
 * All that libtwill-libc gets from libtwill beyond the public interface. It is private to one
 * version of the two. That library knows what POSIX promises, and this side knows how to wait.
 *
 * Every wait here returns on the thread that it began on. Errors are negative, and errno is left
 * alone. Only the entries marked "signal-safe" may be called in a signal handler.
 */
#ifndef TWILL_BRIDGE_INTERFACE_H
#define TWILL_BRIDGE_INTERFACE_H

#include <poll.h>

#include <twill/time.h>
#include <twill/version.h>

/* Code that twill itself calls, and a fiber in a simulation, count as plain. */
enum bridge_caller { CALLER_PLAIN, CALLER_ON_WORKER, CALLER_ON_OWN_THREAD };

enum bridge_tie {
    TIE_NONE, /* the caller is no fiber on a worker, or there is no memory */
    TIE_MADE,
    TIE_CONTESTED /* made too, but a fiber that has waited has the lock, or is next in line */
};

/* The last is for a lock that prefers writers. Any other lets readers pass one that waits. */
enum bridge_access { ACCESS_MUTEX, ACCESS_WRITE, ACCESS_READ, ACCESS_READ_AFTER_WRITERS };

struct bridge_hold {
    const void *lock;
    enum bridge_access access;
};

enum { BRIDGE_MOST_HOLDS = 8 };

enum bridge_queue { QUEUE_OF_CONDITION, QUEUE_OF_ONCE };

/* A call that has given -EAGAIN, and is to be tried again whenever a descriptor has an event. */
struct bridge_retry {
    const struct pollfd *fds;
    nfds_t n;
    bool keeps_file; /* there is one descriptor, and the call goes on if that is closed */
    uint64_t edges;  /* as counted before the last attempt */
    twill_time deadline;
    /* It must not wait. With `keeps_file`, fd is what the file is now called. */
    ssize_t (*attempt)(struct bridge_retry *retry, int fd);
};

/* Each kind has helpers of its own. Only the last is ended by cancellation and interrupts. */
enum bridge_job { JOB_ON_FILE, JOB_THAT_SYNCS, JOB_THAT_WAITS, JOB_THAT_STOPS };

/* `stop_signal`, unless it is 0, is how the call would be interrupted, so it must not block that.
 */
typedef ssize_t (*bridge_call)(void *arg, int stop_signal);

struct bridge {
    unsigned version; /* BRIDGE_VERSION */

    /* Signal-safe. */
    enum bridge_caller (*caller)(void);
    long (*system_call)(long number, long a, long b, long c, long d, long e, long f);
    uint64_t (*count_edges)(const struct pollfd *fds, nfds_t n);
    bool (*may_be_awaited)(int fd);
    /* Charges the budget for a call that may never have to wait. If true, call give_way. */
    bool (*has_used_budget)(void);
    /* Whether many fibers are ready to return from such calls on the caller's worker. */
    bool (*is_crowded)(void);

    void (*give_way)(void);
    void (*yield)(void);

    /* Gives the first other result of an attempt, -EAGAIN at the deadline, or why it cannot wait.
     */
    ssize_t (*retry)(struct bridge_retry *retry);
    /* These bracket the closing of a descriptor that may be awaited. */
    void (*before_close)(int fd);
    void (*after_close)(int fd);

    /* Makes a call here, and interrupts it if it has not returned within `limit`. */
    ssize_t (*call_briefly)(bridge_call call, void *arg, int64_t limit);
    /* Makes a call on a helper, or here if there can be none. */
    ssize_t (*offload)(enum bridge_job kind, bridge_call call, void *arg);
    /* A signal may abandon this one. After any failure, discard(arg) has been or will be called. */
    int (*look_up)(void (*run)(void *arg), void (*discard)(void *arg), void *arg);

    /* See bridge/ties.h. A tie is made before the real lock is tried, and undone after its release.
     */
    enum bridge_tie (*tie)(const void *lock, enum bridge_access access);
    bool (*untie)(const void *lock); /* false if the caller has none */
    /* For the newest tie: waits until it is not contested. Returns 0 or -ETIMEDOUT. */
    int (*await_lock)(twill_time deadline);
    /* For any caller: whether somebody else has a published tie to the lock. */
    bool (*is_tied_by_another)(const void *lock);
    /* Whether the caller is a fiber with no tie to a lock that another has published one to. */
    bool (*is_intruder)(const void *lock);
    /* For a thread that waits for a fiber: publishes what it holds until wait(arg) returns. */
    int (*wait_holding)(const struct bridge_hold *holds, size_t n, int (*wait)(void *arg),
                        void *arg);

    /*
     * For any caller: joins the object's queue, and then waits if must_wait(arg) says so. Returns
     * -ETIMEDOUT or 0, which does not prove that there was a wake.
     */
    int (*await_wake)(enum bridge_queue queue, const void *object, bool (*must_wait)(void *arg),
                      void *arg, twill_time deadline);
    /* The caller has changed what must_wait reads, under a lock that it holds or before a fence. */
    void (*wake)(const void *object, bool wakes_all);

    /* Around any other use of twill in a blocking call: see bridge/sight.h. */
    void *(*sight_begin)(void);
    void (*sight_end)(void *outer);
};

#define BRIDGE_VERSION \
    ((TWILL_VERSION_MAJOR * 1000U + TWILL_VERSION_MINOR) * 1000U + TWILL_VERSION_PATCH)

extern __attribute__((visibility("default"))) const struct bridge twill_libc_bridge;

#endif
