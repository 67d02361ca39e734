/* The clock, deadlines and sleeping. */
#ifndef TWILL_TIME_H
#define TWILL_TIME_H

#include <twill/base.h>

TWILL_BEGIN_DECLS

/** Nanoseconds on CLOCK_MONOTONIC. */
typedef int64_t twill_time;

/** As a deadline: try once. It is not 0, which in options means "none". */
#define TWILL_NOWAIT ((twill_time)1)
/** As a deadline: wait as long as it takes. */
#define TWILL_FOREVER INT64_MAX

/** A microsecond, a millisecond and a second, as in twill_after(5 * TWILL_SEC). */
#define TWILL_US INT64_C(1000)
#define TWILL_MS INT64_C(1000000)
#define TWILL_SEC INT64_C(1000000000)

/** Returns the current time. */
TWILL_API twill_time twill_now(void);

/**
 * Returns the ns since 1970 by the wall clock, which can jump, and so is not for deadlines. In a
 * simulation it is the clock of the caller's host.
 */
TWILL_API int64_t twill_wall_time(void);

/** Returns the deadline ns from now. It saturates at TWILL_FOREVER; a negative ns has expired. */
TWILL_API twill_time twill_after(int64_t ns);

/** Sleeps for at least ns. Returns 0, -ECANCELED or -EINTR. */
TWILL_API int twill_sleep(int64_t ns);

/** Sleeps until when. Returns 0, -ECANCELED or -EINTR. */
TWILL_API int twill_sleep_until(twill_time when);

TWILL_END_DECLS

#endif
