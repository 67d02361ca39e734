#include "core/sched/inherit.h"

#include "os/signals.h"

static uint32_t adopt(struct scheduler *scheduler, const struct thread_attrs *shared)
{
    pthread_mutex_lock(&scheduler->control);
    const struct thread_attrs attrs = *shared;
    const uint32_t version = inherit_version(scheduler);
    pthread_mutex_unlock(&scheduler->control);
    thread_attrs_set(&attrs);
    return version;
}

void inherit_adopt_as_worker(struct scheduler *scheduler)
{
    (void)adopt(scheduler, &scheduler->worker_attrs);
}

uint32_t inherit_adopt_as_helper(struct scheduler *scheduler)
{
    return adopt(scheduler, &scheduler->helper_attrs);
}

void inherit_note_hook(const struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    struct thread_attrs own;
    thread_attrs_get(&own);
    pthread_mutex_lock(&scheduler->control);
    /* Until worker 0 has come this far, the first to do so stands in for it. */
    const bool is_first = load_relaxed(&scheduler->helper_attrs_changes) == 0;
    if (!is_first)
        cpus_add(&own.cpus, &scheduler->helper_attrs.cpus);
    if (is_first || worker->index == 0)
        scheduler->helper_attrs = own;
    else
        scheduler->helper_attrs.cpus = own.cpus;
    owner_add(&scheduler->helper_attrs_changes, 1);
    pthread_mutex_unlock(&scheduler->control);
}

bool inherit_blocks(struct scheduler *scheduler, const sigset_t *set)
{
    pthread_mutex_lock(&scheduler->control);
    const bool blocks = signals_include(&scheduler->helper_attrs.mask, set);
    pthread_mutex_unlock(&scheduler->control);
    return blocks;
}

bool inherit_block(const struct worker *worker, const sigset_t *set)
{
    struct scheduler *const scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->control);
    const bool is_alone = !worker->thread.latest && scheduler_worker_slots(scheduler) == 1;
    if (is_alone) {
        signals_add(&scheduler->worker_attrs.mask, set);
        signals_add(&scheduler->helper_attrs.mask, set);
        owner_add(&scheduler->helper_attrs_changes, 1);
    }
    pthread_mutex_unlock(&scheduler->control);
    return is_alone;
}
