/* How long something takes in a simulation, unless the program has said. */
#ifndef TWILL_SIM_DELAY_H
#define TWILL_SIM_DELAY_H

#include <twill/time.h>

#include "base/random.h"

/* From a microsecond to two milliseconds, with each power of two as likely as any other. */
static inline int64_t draw_short_delay(uint64_t seed)
{
    enum { ORDERS = 11 };
    const uint32_t least = (uint32_t)TWILL_US << random_below(&seed, ORDERS);
    return least + random_below(&seed, least);
}

#endif
