/*
 * Stretches of code with a deadline: see <twill/deadline.h>.
 *
 * A stretch has no timer, and no other thread knows of it. Whatever asks whether its fiber is
 * cancelled reads the clock, and a wait that cancellation would end takes the stretch's deadline
 * for its own. So it is exact, and the same on a plain thread.
 */
#ifndef TWILL_CORE_WAIT_STRETCH_H
#define TWILL_CORE_WAIT_STRETCH_H

#include "fiber/fiber.h"

/* These are for the fiber itself. A depth of 0 stands for none. */
struct stretch stretch_get(const struct twill_fiber *self);
void stretch_set(struct twill_fiber *self, struct stretch stretch);

/* TWILL_FOREVER outside a stretch, and under a shield that was raised inside. */
twill_time stretch_deadline(const struct twill_fiber *self);
bool stretch_has_expired(const struct twill_fiber *self);

#endif
