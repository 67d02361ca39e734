#include "sync/contention.h"

void contention_back_off(void)
{
    struct worker *const worker = this_worker();
    if (!worker) {
        cpu_pause_times(CONTENTION_PAUSES);
        return;
    }
    struct contention *const last = &worker->contention;
    const twill_time now = clock_now();
    const bool again = now - last->ended_at < CONTENTION_BACKOFF_WINDOW;
    last->duration = again ? MIN(2 * last->duration, CONTENTION_BACKOFF_MAX) : last->duration / 2;
    last->duration = MAX(last->duration, CONTENTION_BACKOFF_MIN);
    last->ended_at = now + last->duration;
    /* An observer that controls the worker may control the clock too. */
    if (!worker->controlled)
        clock_spin_until(last->ended_at);
}
