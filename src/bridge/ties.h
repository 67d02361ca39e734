/*
 * A *tie* is something of its thread's that a fiber holds, such as a pthread mutex. The C library
 * takes the thread for the owner, so two things must not happen: the fiber must not move, and no
 * other fiber on that thread may try the lock. Nor may a fiber on another worker block on it, since
 * the holder may be waiting for one that is pinned there.
 *
 * A running fiber's ties are a list in its worker, which costs no shared write. When it switches,
 * they are *published* in the table, and stay there until they are undone. Other fibers look there
 * first, and wait in line as fibers. The lock then goes to the first in line, whose tie is
 * published before it runs, so that a holder which relocks at once cannot starve it.
 *
 * So a fiber switches in a lock only if that lock has been held across a switch. That is never true
 * of an allocator's, whose thread-local state no other fiber may see half changed. The one other
 * case, a lock that a thread keeps for long, is in lib/libc/locks.c.
 *
 * A plain thread that waits for such a lock publishes those that it holds, for as long as it waits.
 * Otherwise a fiber could block on one of them the very worker that the thread is waiting for.
 *
 * core/sched/switch.c brings a tied fiber back to its own worker.
 */
#ifndef TWILL_BRIDGE_TIES_H
#define TWILL_BRIDGE_TIES_H

#include "bridge/interface.h"
#include "core/sched/worker.h"

/* These are in the bridge. `worker` is running the caller. */
enum bridge_tie ties_add(struct worker *worker, const void *lock, enum bridge_access access);
bool ties_remove(struct worker *worker, const void *lock);
int ties_await_newest(struct worker *worker, twill_time deadline);
bool ties_has_own(const struct worker *worker, const void *lock);

/* For any caller. It sees only what is published. */
bool ties_has_another(const void *lock);

/* For a plain thread. */
int ties_wait_holding(const struct bridge_hold *holds, size_t n, int (*wait)(void *), void *arg);

/* These are the core's hooks: see core/hooks.h. */
void ties_publish(struct worker *worker);
void ties_drop(struct worker *worker);

/* Once the worker has ended. */
void ties_free_pool(struct worker *worker);

#endif
