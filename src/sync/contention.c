#include "sync/contention.h"

#define SHORTEST_STAND_BACK INT64_C(100)
#define LONGEST_STAND_BACK (8 * TWILL_US)
/* Collisions closer than this mean that the two cores do little but fight over one cache line. */
#define BACK_TO_BACK (2 * TWILL_US)

void contention_back_off(void)
{
    struct worker *const worker = this_worker();
    if (!worker) {
        cpu_pause_times(CONTENTION_PAUSES);
        return;
    }
    const twill_time now = clock_now();
    const bool again = now - worker->stood_back_until < BACK_TO_BACK;
    worker->stand_back_time =
        again ? MIN(2 * worker->stand_back_time, LONGEST_STAND_BACK) : worker->stand_back_time / 2;
    worker->stand_back_time = MAX(worker->stand_back_time, SHORTEST_STAND_BACK);
    worker->stood_back_until = now + worker->stand_back_time;
    if (!worker->controlled)
        clock_spin_until(worker->stood_back_until);
}
