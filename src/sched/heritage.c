#include "sched/heritage.h"

#include "os/signals.h"

static uint32_t adopt(struct scheduler *scheduler, const struct traits *shared)
{
    pthread_mutex_lock(&scheduler->control);
    const struct traits traits = *shared;
    const uint32_t version = heritage_version(scheduler);
    pthread_mutex_unlock(&scheduler->control);
    traits_adopt(&traits);
    return version;
}

void heritage_adopt_as_worker(struct scheduler *scheduler)
{
    (void)adopt(scheduler, &scheduler->worker_traits);
}

uint32_t heritage_adopt_as_helper(struct scheduler *scheduler)
{
    return adopt(scheduler, &scheduler->helper_traits);
}

void heritage_note_hook(const struct worker *worker)
{
    struct scheduler *const scheduler = worker->scheduler;
    struct traits own;
    traits_of_thread(&own);
    pthread_mutex_lock(&scheduler->control);
    /* Until worker 0 has come this far, the first to do so stands in for it. */
    const bool is_first = load_relaxed(&scheduler->helper_traits_changes) == 0;
    if (!is_first)
        cpus_add(&own.cpus, &scheduler->helper_traits.cpus);
    if (is_first || worker->index == 0)
        scheduler->helper_traits = own;
    else
        scheduler->helper_traits.cpus = own.cpus;
    owner_add(&scheduler->helper_traits_changes, 1);
    pthread_mutex_unlock(&scheduler->control);
}

bool heritage_blocks(struct scheduler *scheduler, const sigset_t *set)
{
    pthread_mutex_lock(&scheduler->control);
    const bool blocks = signals_include(&scheduler->helper_traits.mask, set);
    pthread_mutex_unlock(&scheduler->control);
    return blocks;
}

bool heritage_block(const struct worker *worker, const sigset_t *set)
{
    struct scheduler *const scheduler = worker->scheduler;
    pthread_mutex_lock(&scheduler->control);
    const bool is_alone = !worker->host && scheduler_worker_slots(scheduler) == 1;
    if (is_alone) {
        signals_add(&scheduler->worker_traits.mask, set);
        signals_add(&scheduler->helper_traits.mask, set);
        owner_add(&scheduler->helper_traits_changes, 1);
    }
    pthread_mutex_unlock(&scheduler->control);
    return is_alone;
}
