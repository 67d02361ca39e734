/* Fibers: starting, joining, cancelling, pinning, and fiber-local storage. */
#ifndef TWILL_FIBER_H
#define TWILL_FIBER_H

#include <twill/base.h>
#include <twill/runtime.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** A handle on a fiber. It is valid until it is released, even after the fiber has ended. */
typedef struct twill_fiber twill_fiber;

/**
 * A worker runs its fibers of higher priority first, but leaves each lower priority a small share
 * of its time. By default a fiber has the priority of the one that started it.
 */
enum { TWILL_PRIORITY_INHERIT, TWILL_PRIORITY_LOW, TWILL_PRIORITY_NORMAL, TWILL_PRIORITY_HIGH };

/** How to start a fiber. Write TWILL_FIBER_OPTIONS(.name = "reader"). */
typedef struct twill_fiber_options {
    size_t size;
    const char *name;       /* for reports; it is copied */
    size_t stack_size;      /* default: the runtime's */
    twill_runtime *runtime; /* default: the caller's; a plain thread must name one */
    int64_t priority;       /* default: the caller's */
    int64_t own_thread;     /* not 0: it runs on a thread of its own, and on that thread's stack */
} twill_fiber_options;
#define TWILL_FIBER_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_fiber_options, __VA_ARGS__)

/**
 * Starts fn(arg) as a new fiber; the caller keeps running. With out == NULL the fiber is detached;
 * otherwise release the handle with twill_join or twill_detach. It starts with its worker's
 * floating-point modes, not the caller's.
 *
 * Once it is accepted, fn is called even if the fiber is cancelled first, unless no stack can then
 * be mapped for it. Such a fiber ends with the result -ENOMEM, and arg is still the caller's.
 *
 * Returns 0, -EINVAL, -ENOMEM, -EAGAIN past max_fibers, or -EPERM on a plain thread.
 */
TWILL_API int twill_spawn(twill_fiber **out, twill_fn fn, void *arg);

/**
 * As twill_spawn, with options. A runtime that drains refuses outsiders with -ESHUTDOWN, and
 * a stack_size that the address space has no room for gives -ENOMEM.
 *
 * With own_thread, the default stack_size is the system's for threads, and the fiber ends once its
 * thread has. It fails with -EAGAIN if no thread can be started, and -ENOTSUP in a simulation.
 */
TWILL_API int twill_spawn_with(twill_fiber **out, twill_fn fn, void *arg,
                               const twill_fiber_options *options);

/**
 * Waits for fiber to end and stores its result, unless result is NULL. Success releases the handle
 * and failure keeps it. Guards a lifetime; cancelling the joiner cancels the target.
 *
 * Returns 0, -ETIMEDOUT, -EDEADLK for the caller itself, or -EINVAL if another joins it already.
 */
TWILL_API int twill_join(twill_fiber *fiber, int *result, twill_time deadline);

/** Releases the handle and lets the fiber run on. NULL is ignored. */
TWILL_API void twill_detach(twill_fiber *fiber);

/** Cancels fiber, and the scopes it has open, for good. NULL is ignored. */
TWILL_API void twill_cancel(twill_fiber *fiber);

/** Gives fiber one -EINTR; it is kept until the fiber next has to wait. NULL is ignored. */
TWILL_API void twill_interrupt(twill_fiber *fiber);

/**
 * Interrupts the caller. Code that got -EINTR from a wait and has to report success all the same
 * puts the interrupt back with this.
 */
TWILL_API void twill_interrupt_self(void);

/** Tells whether the calling fiber is cancelled and not shielded. */
TWILL_API bool twill_cancelled(void);

/**
 * Holds off cancellation and interrupts until the matching twill_unshield. Shields nest. A scope
 * opened under a shield shares it; one opened earlier does not.
 */
TWILL_API void twill_shield(void);

/** Ends the innermost twill_shield. */
TWILL_API void twill_unshield(void);

/** Lets other fibers run. Returns 0 or -ECANCELED. */
TWILL_API int twill_yield(void);

/**
 * Sets the calling fiber's priority, for its later turns and the fibers that it starts from now on.
 * Returns 0, -EINVAL unless it is low, normal or high, or -EPERM on a plain thread.
 */
TWILL_API int twill_set_priority(int priority);

/** Returns the caller's priority. A plain thread's is normal. */
TWILL_API int twill_priority(void);

/** For twill_pin: the worker that the fiber is on. */
#define TWILL_HERE (-1)

/**
 * Moves the calling fiber to a worker and keeps it on that thread until the matching twill_unpin.
 * Pins nest. Fiber only.
 *
 * Returns 0, -EINVAL if there is no such worker, or -EBUSY if the fiber is bound to another
 * thread: by a pin, by having its own, or by a lock that libtwill-libc knows it to hold.
 */
TWILL_API int twill_pin(int worker);

/** Ends the innermost twill_pin. */
TWILL_API void twill_unpin(void);

/** Names one value that each fiber, and each plain thread, has for itself. */
typedef unsigned twill_key;

/** The most keys that a process can make. */
#define TWILL_MAX_KEYS 1024

/**
 * Makes a key. When a fiber ends, and before it can be joined, destroy (which may be NULL) runs on
 * that fiber with each value that is not NULL. Returns 0, or -EAGAIN past TWILL_MAX_KEYS.
 */
TWILL_API int twill_key_new(twill_key *out, void (*destroy)(void *));

/** Sets the caller's value for key. Returns 0, -EINVAL or -ENOMEM. */
TWILL_API int twill_key_set(twill_key key, void *value);

/** Returns the caller's value for key, or NULL. */
TWILL_API void *twill_key_get(twill_key key);

TWILL_END_DECLS

#endif
