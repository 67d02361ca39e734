/*
 * The attributes that a runtime's threads have, whoever starts them. A worker begins with those of
 * the thread that made the runtime. A helper has what on_worker_start made of them: the CPUs of all
 * the workers together, and the rest as on worker 0.
 *
 * The calls that are not inline take the control lock.
 */
#ifndef TWILL_CORE_SCHED_INHERIT_H
#define TWILL_CORE_SCHED_INHERIT_H

#include "core/sched/worker.h"

/* Changes when helpers have to adopt their attributes again. It is never 0. */
static inline uint32_t inherit_version(const struct scheduler *scheduler)
{
    return load_relaxed(&scheduler->helper_attrs_changes) + 1;
}

/* These act on the calling thread. The second returns the version that it adopted. */
void inherit_adopt_as_worker(struct scheduler *scheduler);
uint32_t inherit_adopt_as_helper(struct scheduler *scheduler);

/* On the worker's thread, after on_worker_start. */
void inherit_note_hook(const struct worker *worker);

bool inherit_blocks(struct scheduler *scheduler, const sigset_t *set);
/* Adds to the masks. False unless the worker is the only one yet, on the program's thread. */
bool inherit_block(const struct worker *worker, const sigset_t *set);

#endif
