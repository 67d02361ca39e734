/* What is kept of the stretches that a fiber or a thread is in: see core/wait/stretch.h. */
#ifndef TWILL_FIBER_STRETCH_H
#define TWILL_FIBER_STRETCH_H

#include <twill/time.h>

struct stretch {
    twill_time deadline; /* the earliest, back to the last shield */
    uint32_t depth;      /* 0 for none */
    uint16_t shields;    /* that the innermost began under; any further one holds it off */
};

#endif
