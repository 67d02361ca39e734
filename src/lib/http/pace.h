/*
 * The limit on a slow peer. It starts with stall_timeout in hand. Time spent waiting for it is
 * taken from that, and each byte that it moves earns some back, up to the same again.
 */
#ifndef TWILL_HTTP_PACE_H
#define TWILL_HTTP_PACE_H

#include <twill/time.h>

#include "lib/http/memory.h"

struct pace_limits {
    int64_t stall_timeout;
    int64_t ns_per_byte; /* above 0 */
};

/* Zero is a peer that is not behind. */
struct pace {
    int64_t behind;
    twill_time waiting_since;
};

/* Returns the deadline of a wait that begins now. */
static inline twill_time pace_begin_wait(struct pace *pace, const struct pace_limits *limits)
{
    pace->waiting_since = twill_now();
    const int64_t left = MAX(limits->stall_timeout - pace->behind, 0);
    return left < TWILL_FOREVER - pace->waiting_since ? pace->waiting_since + left : TWILL_FOREVER;
}

static inline void pace_end_wait(struct pace *pace)
{
    pace->behind += twill_now() - pace->waiting_since;
}

static inline void pace_earn(struct pace *pace, const struct pace_limits *limits, size_t bytes)
{
    if (pace->behind == 0)
        return;
    const bool catches_up = bytes > (uint64_t)(pace->behind / limits->ns_per_byte);
    pace->behind = catches_up ? 0 : pace->behind - (int64_t)bytes * limits->ns_per_byte;
}

static inline bool pace_has_run_out(const struct pace *pace, const struct pace_limits *limits)
{
    return pace->behind >= limits->stall_timeout;
}

#endif
