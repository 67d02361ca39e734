/* Waiting for the kernel to finish what a call left behind, where no event tells of it. */
#ifndef TWILL_TESTS_DIFFERENTIAL_SETTLE_H
#define TWILL_TESTS_DIFFERENTIAL_SETTLE_H

#include <unistd.h>

#include <twill.h>

/* Only a run that has gone wrong waits this long, and it then says where instead of hanging. */
#define LONG_WAIT (30 * TWILL_SEC)

/* Tells whether the condition came true. */
#define SETTLE_UNTIL(condition)                                  \
    __extension__({                                              \
        const twill_time limit_ = twill_after(LONG_WAIT);        \
        bool is_met_;                                            \
        while (!(is_met_ = (condition)) && twill_now() < limit_) \
            (void)usleep(50);                                    \
        is_met_;                                                 \
    })

#endif
