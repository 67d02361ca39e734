/* The work that a latency probe runs beside. */
#ifndef BENCH_TWILL_LOADS_H
#define BENCH_TWILL_LOADS_H

#include <stdbool.h>

#include <twill.h>

struct load {
    unsigned workers;
    twill_time stop;
    _Atomic uint64_t steps;
};

struct load_kind {
    const char *name;
    twill_fn run;       /* takes a struct load, and returns once all its fibers have stopped */
    bool is_background; /* it runs at low priority, and the probe at high */
};

/* The one that BENCH_LOAD names. */
const struct load_kind *chosen_load(void);

/* Sends back what it reads until the end of the stream, then closes the twill_io. */
int echo_until_closed(void *connection);

#endif
