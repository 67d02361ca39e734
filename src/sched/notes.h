/*
 * What a simulation is told about objects, so that it can say who holds a lock, and clear up after
 * fibers that it abandons. Only general paths call these, never quick ones.
 */
#ifndef TWILL_SCHED_NOTES_H
#define TWILL_SCHED_NOTES_H

#include "sched/worker.h"

/* Defined in the debug layer. */
void on_lock_taken(struct worker *worker, void *lock, enum wait_kind kind);
void on_lock_given(struct worker *worker, void *lock);
void on_object_made(struct worker *worker, void *object, void (*discard)(void *));
void on_object_gone(struct worker *worker, void *object);

static inline bool caller_is_simulated(void)
{
    const struct worker *const worker = this_worker();
    return worker && unlikely(worker->simulated);
}

/* `kind` is the wait that would have been needed. */
static inline void note_taken(void *lock, enum wait_kind kind)
{
    if (caller_is_simulated())
        on_lock_taken(this_worker(), lock, kind);
}

static inline void note_given(void *lock)
{
    if (caller_is_simulated())
        on_lock_given(this_worker(), lock);
}

/* `discard` frees the object whatever its state, and touches nothing else. */
static inline void note_made(void *object, void (*discard)(void *))
{
    if (caller_is_simulated())
        on_object_made(this_worker(), object, discard);
}

static inline void note_gone(void *object)
{
    if (caller_is_simulated())
        on_object_gone(this_worker(), object);
}

#endif
