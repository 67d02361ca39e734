/*
 * A crew stresses one object from every kind of caller at once: plain threads, fibers of a runtime
 * with more workers than CPUs, and fibers of a second runtime with one worker.
 *
 * The weather changes with the round. Timeouts and interrupts would rescue a waiter whose wake-up
 * was lost, so some rounds have none, and in the others some actors always wait for ever.
 */
#ifndef TWILL_TESTS_CREW_H
#define TWILL_TESTS_CREW_H

#include "fibers.h"

#define CREW_SIZE 12U
#define CREW_ROUNDS 6U

enum crew_weather {
    CREW_CALM,     /* every wait is for ever */
    CREW_TIMEOUTS, /* short deadlines too */
    CREW_STORM,    /* interrupts and cancellations too */
};

struct actor {
    unsigned index;
    size_t progress; /* the step function's own count; it starts at 0 */
    struct test_rng rng;
    enum crew_weather weather;
    bool is_fiber;
    twill_time deadline; /* the last that actor_deadline gave */
};

/* Does one small piece of work, and returns false once the actor has no more. */
typedef bool (*crew_step)(struct actor *actor, void *shared);

/* Runs every actor to its end. A cancelled fiber is replaced by one that takes the next step. */
void crew_run(unsigned round, crew_step step, void *shared);

/* Picks the deadline for the actor's next wait. */
twill_time actor_deadline(struct actor *actor);

/* Tells whether that wait gave up, and checks that the weather explains it. */
bool actor_gave_up(const struct actor *actor, ssize_t result);

/* Now and then yields or sleeps, so that others pile up behind the actor. */
void actor_dawdle(struct actor *actor);

#endif
