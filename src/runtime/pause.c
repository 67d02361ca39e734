/* Pausing and resuming a runtime. */
#include "core/sched/pause.h"
#include "core/sched/race_order.h"
#include "core/wait/pause_hook.h"
#include "core/wait/queue.h"
#include "runtime/runtime.h"

static void wake_pausers(struct twill_runtime *runtime)
{
    struct spinlock *const lock = wait_queue_lock_for(&runtime->awaiting_halt);
    spin_lock(lock);
    const struct list won = wait_queue_win_all(&runtime->awaiting_halt);
    spin_unlock(lock);
    wait_queue_resume(won);
}

void on_scheduler_halted(struct scheduler *scheduler)
{
    struct twill_runtime *const runtime = runtime_of(scheduler);
    if (!runtime->pause_holds)
        runtime->hooks = pause_hooks_run(scheduler);
    runtime->pause_holds = true;
    wake_pausers(runtime);
}

/* With the control lock, which it drops meanwhile. */
static int await_halt(struct twill_runtime *runtime, twill_time deadline)
{
    struct scheduler *const scheduler = &runtime->scheduler;
    struct spinlock *const lock = wait_queue_lock_for(&runtime->awaiting_halt);
    runtime->pausers++;
    spin_lock(lock);
    pthread_mutex_unlock(&scheduler->control);
    const int error = wait_queue_wait(&runtime->awaiting_halt, lock, WAIT_UNTIL_SIGNALLED,
                                      WAIT_PAUSE, runtime, deadline);
    pthread_mutex_lock(&scheduler->control);
    runtime->pausers--;
    if (runtime->pause_holds)
        return 0;
    if (runtime->pausers == 0)
        pause_end(scheduler);
    return error ? error : -ECANCELED;
}

int twill_runtime_pause(twill_runtime *rt, twill_time deadline)
{
    if (!rt)
        return -EINVAL;
    if (runtime_is_out_of_reach(rt))
        return -ENOTSUP;
    int error = runtime_is_callers(rt) ? -EDEADLK : wait_enter(deadline);
    if (error)
        return error;
    pthread_mutex_lock(&rt->scheduler.control);
    if (rt->pause_holds || pause_begin(&rt->scheduler))
        on_scheduler_halted(&rt->scheduler);
    else
        error = await_halt(rt, deadline);
    pthread_mutex_unlock(&rt->scheduler.control);
    if (!error)
        race_after_turns(&rt->scheduler);
    return error;
}

int twill_runtime_resume(twill_runtime *rt)
{
    if (!rt)
        return -EINVAL;
    pthread_mutex_lock(&rt->scheduler.control);
    rt->pause_holds = false;
    pause_hooks_resume(rt->hooks);
    rt->hooks = NULL;
    race_before_turns(&rt->scheduler);
    pause_end(&rt->scheduler);
    wake_pausers(rt);
    pthread_mutex_unlock(&rt->scheduler.control);
    return 0;
}
