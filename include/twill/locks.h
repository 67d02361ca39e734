/* Locks that put a fiber to sleep, not its thread. All-zero is a valid start; none is destroyed. */
#ifndef TWILL_LOCKS_H
#define TWILL_LOCKS_H

#include <twill/base.h>
#include <twill/time.h>

TWILL_BEGIN_DECLS

/** A mutex. It is not recursive, and any fiber or thread may unlock it. */
typedef struct {
    uintptr_t private_[1];
} twill_mutex;

/** A read-write lock. A sleeping writer holds back new readers, so read locks must not nest. */
typedef struct {
    uintptr_t private_[4];
} twill_rwlock;

/** A condition variable. */
typedef struct {
    uintptr_t private_[2];
} twill_cond;

/** A weighted semaphore. It starts with no permits: release some. */
typedef struct {
    uintptr_t private_[2];
} twill_sem;

/** A count of unfinished jobs. */
typedef struct {
    uintptr_t private_[2];
} twill_waitgroup;

/** Something to be done once. */
typedef struct {
    uintptr_t private_[1];
} twill_once;

/** Locks m. It cannot fail, and ignores cancellation. */
TWILL_API void twill_mutex_lock(twill_mutex *m);

/** Locks m. Returns 0, -ETIMEDOUT, -ECANCELED or -EINTR. */
TWILL_API int twill_mutex_lock_until(twill_mutex *m, twill_time deadline);

/** Unlocks m. If it is not locked, the process stops with a message. */
TWILL_API void twill_mutex_unlock(twill_mutex *m);

/** Locks l for reading. It cannot fail, and ignores cancellation. */
TWILL_API void twill_rwlock_read(twill_rwlock *l);

/** Locks l for writing. It cannot fail, and ignores cancellation. */
TWILL_API void twill_rwlock_write(twill_rwlock *l);

/** Locks l for reading. Returns 0, -ETIMEDOUT, -ECANCELED or -EINTR. */
TWILL_API int twill_rwlock_read_until(twill_rwlock *l, twill_time deadline);

/** Locks l for writing. Returns 0, -ETIMEDOUT, -ECANCELED or -EINTR. */
TWILL_API int twill_rwlock_write_until(twill_rwlock *l, twill_time deadline);

/** Ends a read lock. If there is none, the process stops with a message. */
TWILL_API void twill_rwlock_read_unlock(twill_rwlock *l);

/** Ends a write lock. If there is none, the process stops with a message. */
TWILL_API void twill_rwlock_write_unlock(twill_rwlock *l);

/**
 * Unlocks m, waits for a signal, and always locks m again. A call that fails has used no signal.
 *
 * Returns 0, -ETIMEDOUT, -ECANCELED or -EINTR.
 */
TWILL_API int twill_cond_wait(twill_cond *c, twill_mutex *m, twill_time deadline);

/** Wakes the longest waiter, if any. If its runtime is paused, other runtimes' waiters get it too.
 */
TWILL_API void twill_cond_signal(twill_cond *c);

/** Wakes every waiter. */
TWILL_API void twill_cond_broadcast(twill_cond *c);

/** The most permits that a semaphore holds. */
#define TWILL_MAX_PERMITS ((size_t)1 << 60)

/**
 * Takes n permits, all or none. A sleeping request holds back later ones, so a large one is served.
 *
 * Returns 0, -ETIMEDOUT, -ECANCELED, -EINTR, or -EINVAL past TWILL_MAX_PERMITS.
 */
TWILL_API int twill_sem_acquire(twill_sem *s, size_t n, twill_time deadline);

/** Adds n permits. Past TWILL_MAX_PERMITS the process stops with a message. */
TWILL_API void twill_sem_release(twill_sem *s, size_t n);

/** Adds n jobs. */
TWILL_API void twill_waitgroup_add(twill_waitgroup *wg, size_t n);

/** Ends one job. If there is none, the process stops with a message. */
TWILL_API void twill_waitgroup_done(twill_waitgroup *wg);

/** Waits until no job is left. Guards a lifetime. Returns 0 or -ETIMEDOUT. */
TWILL_API int twill_waitgroup_wait(twill_waitgroup *wg, twill_time deadline);

/**
 * Runs fn(arg) unless an earlier call has, and returns fn's result to every caller, an error too.
 * Callers wait while fn runs, ignoring cancellation. From inside fn it gives -EDEADLK.
 */
TWILL_API int twill_once_run(twill_once *once, twill_fn fn, void *arg);

TWILL_END_DECLS

#endif
