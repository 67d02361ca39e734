#include "inspect/activity.h"

#include "inspect/safe_read.h"
#include "inspect/snapshot.h"
#include "os/thread_state.h"

void activity_update(struct activity *activity, const struct worker *worker, twill_time now)
{
    const struct thread_handle thread = thread_handle_of(worker->thread.id);
    const int64_t cpu_time = thread_cpu_time(thread);
    const int64_t used = cpu_time - activity->cpu_time;
    const int64_t elapsed = now - activity->seen_at;
    const bool is_known_blocked =
        activity->is_blocked && (used == 0 || now - activity->asked_at < BLOCKED_RECHECK_PERIOD);
    activity->seen_at = now;
    activity->cpu_time = cpu_time;
    if (used >= elapsed / 2) {
        activity->is_blocked = false;
    } else if (!is_known_blocked) {
        /* Without /proc, a thread that has had no CPU at all cannot be told from a blocked one. */
        const char state = thread_state(thread);
        activity->is_blocked = state ? state != 'R' : used == 0;
        activity->asked_at = now;
    }
}

twill_fn activity_running_function(const struct worker *worker)
{
    const struct twill_fiber *const fiber = snapshot_running_fiber(worker);
    twill_fn fn = NULL;
    const uintptr_t at = (uintptr_t)fiber + offsetof(struct twill_fiber, fn);
    return fiber && safe_read((void *)&fn, at, sizeof fn) ? fn : NULL;
}
