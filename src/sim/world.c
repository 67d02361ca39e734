/* What a program asks of the world, and a simulation must answer from its seed instead. */
#include <time.h>

#include "base/random.h"
#include "os/entropy.h"
#include "sim/simulation.h"

/* The start of 2030. */
#define SIMULATED_DATE (INT64_C(1893456000) * TWILL_SEC)

int64_t host_wall_time(const struct twill_host *host)
{
    const uint64_t elapsed = (uint64_t)(host->simulation->now - SIMULATION_EPOCH);
    return (int64_t)(SIMULATED_DATE + elapsed + (uint64_t)host->clock_skew);
}

int64_t twill_wall_time(void)
{
    const struct twill_host *const host = twill_host_self();
    if (host)
        return host_wall_time(host);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * TWILL_SEC + now.tv_nsec;
}

uint64_t twill_random(void)
{
    struct twill_host *const host = twill_host_self();
    return host ? random_next(&host->random) : entropy_draw();
}
