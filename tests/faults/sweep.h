/*
 * A sweep runs a scenario once to see which calls the library makes, and then once more, in a fresh
 * process, for each call and each way in which it can go wrong. The scenario must get to its end
 * all the same, then pass again with no fault, and leave nothing behind.
 */
#ifndef TWILL_TESTS_FAULTS_SWEEP_H
#define TWILL_TESTS_FAULTS_SWEEP_H

#include "inject.h"
#include "support/bodies.h"

/* A test that sweeps a scenario, which finds `variant` in sweep_variant. */
#define SWEEP_VARIANT(scenario, variant) \
    ((struct test){#scenario "/" #variant, (scenario), sweep, (variant)})
#define SWEEP(scenario) ((struct test){#scenario, (scenario), sweep, 0})

extern unsigned sweep_variant;

void sweep(const struct test *test);

/* It asks in a child, so that the caller stays a process in which twill has never run. */
bool sweep_can_make_rings(void);

/*
 * Makes a call until it succeeds, and gives its result. A failure must stem from an injected error,
 * leave errno alone, and have had no effect; an EINTR or a short count must not show at all.
 */
#define PERSIST(call)                                \
    __extension__({                                  \
        ssize_t outcome_;                            \
        do {                                         \
            errno = SWEEP_ERRNO;                     \
            outcome_ = (call);                       \
        } while (sweep_has_failed(outcome_, #call)); \
        outcome_;                                    \
    })

/* The same checks, for a call that is over whatever it returns. */
#define ATTEMPT(call) (errno = SWEEP_ERRNO, (void)sweep_has_failed(call, #call))

enum { SWEEP_ERRNO = EDOM };

bool sweep_has_failed(ssize_t result, const char *call);

/* For a fiber under twill_call, whose errno becomes the caller's. */
static inline int leave_errno_as_expected(void)
{
    errno = SWEEP_ERRNO;
    return 0;
}

#endif
