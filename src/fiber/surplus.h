/* Counts spare things, and how many of them have gone unused for a whole period. */
#ifndef TWILL_FIBER_SURPLUS_H
#define TWILL_FIBER_SURPLUS_H

#include <stddef.h>

struct surplus {
    size_t count;
    size_t untouched; /* the lowest count in this period */
};

static inline void surplus_add(struct surplus *surplus, size_t count)
{
    surplus->count += count;
}

static inline void surplus_use(struct surplus *surplus, size_t count)
{
    if ((surplus->count -= count) < surplus->untouched)
        surplus->untouched = surplus->count;
}

/* For one of the untouched that has been given back to the system. */
static inline void surplus_drop(struct surplus *surplus)
{
    surplus->count--;
    surplus->untouched--;
}

static inline void surplus_begin_period(struct surplus *surplus)
{
    surplus->untouched = surplus->count;
}

#endif
