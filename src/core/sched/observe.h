/* How the layers above tell a controlling observer about their objects: see core/hooks.h. */
#ifndef TWILL_CORE_SCHED_OBSERVE_H
#define TWILL_CORE_SCHED_OBSERVE_H

#include "core/sched/worker.h"

/* NULL unless an observer chooses the caller's turns, as it does in a simulation. */
static inline struct observer *controller_of_caller(void)
{
    const struct worker *const worker = this_worker();
    return worker && unlikely(worker->controlled) ? worker->scheduler->hooks.observer : NULL;
}

static inline bool caller_is_simulated(void)
{
    return controller_of_caller() != NULL;
}

static inline void hook_lock_acquired(void *lock, enum wait_kind kind)
{
    const struct observer *const controller = controller_of_caller();
    if (controller)
        controller->lock_acquired(this_worker(), lock, kind);
}

static inline void hook_lock_released(void *lock)
{
    const struct observer *const controller = controller_of_caller();
    if (controller)
        controller->lock_released(this_worker(), lock);
}

static inline void hook_object_created(void *object, void (*discard)(void *))
{
    const struct observer *const controller = controller_of_caller();
    if (controller)
        controller->object_created(this_worker(), object, discard);
}

static inline void hook_object_adopted(void *object, void *owner)
{
    const struct observer *const controller = controller_of_caller();
    if (controller)
        controller->object_adopted(object, owner);
}

static inline void hook_object_freed(void *object)
{
    const struct observer *const controller = controller_of_caller();
    if (controller)
        controller->object_freed(this_worker(), object);
}

#endif
