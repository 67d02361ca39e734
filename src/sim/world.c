/* What a program asks of the world, and a simulation must answer from its seed instead. */
#include <sys/random.h>
#include <time.h>

#include "base/log.h"
#include "base/random.h"
#include "os/system.h"
#include "sim/simulation.h"

/* The start of 2030. */
#define SIMULATED_DATE (INT64_C(1893456000) * TWILL_SEC)

int64_t twill_wall_time(void)
{
    const struct twill_host *const host = twill_host_self();
    if (host) {
        const uint64_t elapsed = (uint64_t)(host->simulation->now - SIMULATION_EPOCH);
        return (int64_t)(SIMULATED_DATE + elapsed + (uint64_t)host->clock_skew);
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * TWILL_SEC + now.tv_nsec;
}

uint64_t twill_random(void)
{
    struct twill_host *const host = twill_host_self();
    if (host)
        return random_next(&host->random);
    uint64_t bits;
    if (SYSTEM(getrandom(&bits, sizeof bits, 0)) != sizeof bits)
        fatal("twill_random: the kernel gives no random numbers");
    return bits;
}
