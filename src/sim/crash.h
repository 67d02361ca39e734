/* Ending a simulated host's process, wherever its fibers stand. */
#ifndef TWILL_SIM_CRASH_H
#define TWILL_SIM_CRASH_H

#include "sim/host.h"

struct worker;

/* The rest happens in crash_continue. Set is_machine_down first, if the machine dies too. */
void crash_begin(struct twill_host *host, enum host_state next_state);

/*
 * On the scheduler's stack, while any host is stopping. Returns a fiber that has to run first, or
 * NULL if there is more to gather or to do.
 */
struct twill_fiber *crash_continue(struct simulation *simulation, struct worker *worker);

#endif
