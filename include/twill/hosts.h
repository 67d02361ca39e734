/*
 * Simulated hosts. Each is a machine that runs one process: it has a name, addresses, a disk and a
 * wall clock. A fiber belongs to the host of the fiber that started it. The simulation's first
 * fiber is on a host named "main", which cannot crash.
 *
 * Hosts share the program's memory, so a test can gather their results in a channel or under a
 * lock. But what a host has made ends with its process: its handles, channels, scopes and fibers'
 * handles, and what it gave to twill_simulation_track. Make what is shared on "main", and keep each
 * twill_io to one host.
 *
 * Outside a simulation, twill_host_start gives -ENOTSUP.
 */
#ifndef TWILL_HOSTS_H
#define TWILL_HOSTS_H

#include <twill/base.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** A simulated host. It lasts until the simulation's first fiber returns, which crashes it. */
typedef struct twill_host twill_host;

/** The most hosts that a simulation can start. */
#define TWILL_MAX_HOSTS 65535

/** What a host is like. Write TWILL_HOST_OPTIONS(.addresses = "10.0.0.1"). */
typedef struct twill_host_options {
    size_t size;
    /* IP addresses, such as "10.0.0.1,fd00::1"; default one in 10.128.0.0/16 */
    const char *addresses;
    int64_t clock_skew; /* ns by which its wall clock is ahead */
    size_t is_reliable; /* nonzero: exploration spares its process, disk and clock */
} twill_host_options;
#define TWILL_HOST_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_host_options, __VA_ARGS__)

/**
 * Makes a host, and starts fn(arg) as its process's main function. Other hosts can reach it by
 * `name`, which has at most 63 letters, digits, hyphens, underscores and dots. When fn returns, the
 * host's other fibers are cancelled and awaited, as by twill_run, and the process ends.
 *
 * Returns 0, -EINVAL, -ENOMEM, -ENOTSUP, -EEXIST for a name or an address that is taken, or -EAGAIN
 * past TWILL_MAX_HOSTS.
 */
TWILL_API int twill_host_start(twill_host **out, const char *name, twill_fn fn, void *arg,
                               const twill_host_options *options);

/**
 * What dies in a crash. If only the process does, its peers see their connections end, and the disk
 * keeps all that was written. If the machine does, they hear nothing, and the disk keeps for sure
 * only what was synced.
 */
enum { TWILL_CRASH_PROCESS, TWILL_CRASH_MACHINE };

/**
 * Stops the host's fibers where they stand, and runs none of their code again, not even a key's
 * destructor. Locks that the host took are unlocked; permits that it acquired and a wait group's
 * jobs are not given back. If another host waits on one of its channels, that is closed, and
 * joining one of its fibers gives the result -EHOSTDOWN. From one of the host's own fibers it does
 * not return. A machine can crash after its process has ended. Exploration does not restart it.
 *
 * Returns 0, -EINVAL, or -EPERM for "main".
 */
TWILL_API int twill_host_crash(twill_host *host, int what);

/**
 * Starts the host's main function again, with its disk as the crash left it. The program's static
 * variables are not reset.
 *
 * Returns 0, -EINVAL, -ENOMEM, or -EBUSY if its process is running.
 */
TWILL_API int twill_host_restart(twill_host *host);

/**
 * Waits until the host's main function has returned and its process has ended, and stores the
 * result unless `result` is NULL. It waits on through crashes and restarts.
 *
 * Returns 0, -EINVAL, -ETIMEDOUT, -ECANCELED, -EINTR, or -EDEADLK for the caller's host or "main".
 */
TWILL_API int twill_host_wait(twill_host *host, int *result, twill_time deadline);

/** Tells whether the host's process is running. */
TWILL_API bool twill_host_is_running(const twill_host *host);

/** Returns the caller's host, or NULL outside a simulation. */
TWILL_API twill_host *twill_host_self(void);

/** Returns the host's name. */
TWILL_API const char *twill_host_name(const twill_host *host);

/** Makes the host's wall clock jump to ns ahead of the true time. twill_now is not affected. */
TWILL_API void twill_host_set_clock_skew(twill_host *host, int64_t ns);

TWILL_END_DECLS

#endif
