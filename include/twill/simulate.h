/*
 * Simulation: unchanged code on one thread, with virtual time, a network and disks in memory, and a
 * seed that decides every switch. Any twill call may switch, even one that never does otherwise.
 *
 * Nothing from outside takes part. Descriptors and other runtimes give -ENOTSUP, and no other
 * thread may use an object that the simulated fibers use.
 */
#ifndef TWILL_SIMULATE_H
#define TWILL_SIMULATE_H

#include <twill/base.h>
#include <twill/chan.h>

TWILL_BEGIN_DECLS

/**
 * Runs fn as twill_run would, in a simulation, and returns its result.
 *
 * When nothing can run any more, it logs who waits for what, abandons the fibers and returns
 * -EDEADLK. That frees every channel, broadcast, scope, stream and handle made during the run, and
 * resets the locks that those fibers waited for, or held in static storage.
 *
 * It also fails with -EINVAL, -ENOMEM, and -EBUSY on a thread that is already a worker.
 */
TWILL_API int twill_simulate(twill_fn fn, void *arg, uint64_t seed);

/**
 * Has discard(object) called if the caller's host crashes or exits, or its simulation is abandoned.
 * Outside a simulation it does nothing. Objects are discarded in no set order, so `discard` must
 * not wait, nor use or free any other that is tracked, as twill's own are. With no memory, the run
 * ends in -ENOMEM.
 */
TWILL_API void twill_simulation_track(void *object, void (*discard)(void *object));

/** Undoes twill_simulation_track, before an object is freed. Returns whether it was tracked. */
TWILL_API bool twill_simulation_untrack(void *object);

/**
 * Has a tracked object discarded with `owner`, and not with its host. The owner is a channel, a
 * fiber's handle or anything else that is tracked; otherwise this does nothing. If the owner is
 * freed or untracked first, the object passes to the host that does so.
 */
TWILL_API void twill_simulation_track_with(void *object, void *owner);

/**
 * For a channel of pointers: from now on, a tracked object that is sent is tracked with the channel
 * while in its buffer, and is untracked when received. Outside a simulation it does nothing.
 */
TWILL_API void twill_simulation_track_items(twill_chan *chan);

/**
 * How many simulations this process is running. While it is 0, an allocator can skip the calls
 * above. Never write it, and read it only with __atomic_load_n.
 */
extern __attribute__((visibility("default"))) unsigned twill_simulations_running;

/** Adds a line, formatted as by printf, to a failing run's timeline. Otherwise it does nothing. */
TWILL_API void twill_simulation_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Returns 64 random bits: from the seed in a simulation, and otherwise from the kernel. */
TWILL_API uint64_t twill_random(void);

/**
 * Kinds of fault, for exploration to inject. CRASH: of processes and machines, each followed by a
 * restart. PARTITION: in one direction or both. NETWORK: delays, resets, and packets that are lost,
 * repeated and reordered. DISK: delays, ENOSPC, EIO and failed syncs. CLOCK: jumps of a wall clock.
 */
enum {
    TWILL_FAULT_CRASH = 1,
    TWILL_FAULT_PARTITION = 2,
    TWILL_FAULT_NETWORK = 4,
    TWILL_FAULT_DISK = 8,
    TWILL_FAULT_CLOCK = 16,
    TWILL_FAULT_ALL = 31
};

/** For `processes`: one for each CPU. */
#define TWILL_ALL_CORES (-1)

/** What to explore. Write TWILL_EXPLORE_OPTIONS(.seeds = 10000). */
typedef struct twill_explore_options {
    size_t size;
    uint64_t first_seed;
    uint64_t seeds;         /* how many; default 1000 */
    uint64_t max_steps;     /* a run with more switches fails with -ELOOP; default ten million */
    size_t stack_size;      /* as in twill_options */
    uint64_t *failed_seed;  /* if not NULL, gets the seed that failed */
    unsigned forbid_leaks;  /* nonzero: when fn returns, other fibers must end without a cancel */
    unsigned reset_percent; /* the share of connections that the network resets; default none */
    int64_t max_time;       /* a run with more virtual ns fails with -ETIME; default none */
    uint64_t faults;        /* the kinds to inject, joined with |; default none */
    int64_t fault_time; /* faults begin within so many ns; default from 8 ms to 64 s, by the seed */
    int processes;      /* that share out the seeds; default none but the caller's */
    unsigned check_determinism; /* nonzero: run each seed twice; -ENOTRECOVERABLE if they differ */
} twill_explore_options;
#define TWILL_EXPLORE_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_explore_options, __VA_ARGS__)

/**
 * Simulates fn with one seed after another, until a run's result is not 0. It logs that seed and
 * returns that result, or 0 if all pass. A run that crashes names its seed on stderr. fn must set
 * up its own state each time.
 *
 * With `faults`, it first cuts a failing run down to the faults that it needs, and logs that as a
 * timeline. With `processes`, children of the caller run the seeds, so what fn writes to memory is
 * lost, and its output is discarded. The lowest seed that fails is then run again in the caller.
 *
 * If the variable TWILL_SEED is set, only that seed runs, in the caller, and logs its timeline as
 * it goes. TWILL_FAULTS then picks a cut-down run. A malformed one of these gives -EINVAL.
 */
TWILL_API int twill_explore(twill_fn fn, void *arg, const twill_explore_options *options);

/**
 * Ends exploration's faults for the rest of the run: it mends links and disks, and restarts the
 * hosts that it had crashed. Faults that the program set stay. Outside a simulation it does
 * nothing.
 */
TWILL_API void twill_simulation_end_faults(void);

TWILL_END_DECLS

#endif
