#include "core/wait/stretch.h"

#include <string.h>

#include <twill/deadline.h>

#include "base/log.h"
#include "core/wait/wait.h"
#include "os/clock.h"

/* A twill_deadline holds the stretch around it. */
static_assert(sizeof(struct stretch) <= sizeof(twill_deadline), "it has to fit");

static struct stretch *stretch_of(const struct twill_fiber *fiber)
{
    return fiber_is_thread(fiber) ? &((struct thread_descriptor *)(uintptr_t)fiber)->stretch
                                  : &fiber->stack->stretch;
}

struct stretch stretch_get(const struct twill_fiber *self)
{
    return fiber_is_in_stretch(self) ? *stretch_of(self) : (struct stretch){TWILL_FOREVER, 0, 0};
}

void stretch_set(struct twill_fiber *self, struct stretch stretch)
{
    /* A shield that has ended must not make room for one that holds nothing off. */
    stretch.shields = MIN(stretch.shields, self->shields);
    *stretch_of(self) = stretch;
    if (fiber_is_in_stretch(self) == (stretch.depth > 0))
        return;
    if (stretch.depth > 0)
        fetch_or(&self->verdict.signals, IN_STRETCH, RELAXED);
    else
        fetch_and(&self->verdict.signals, ~IN_STRETCH, RELAXED);
    self->needs_cleanup = true;
}

twill_time stretch_deadline(const struct twill_fiber *self)
{
    const struct stretch stretch = stretch_get(self);
    return self->shields > stretch.shields ? TWILL_FOREVER : stretch.deadline;
}

NOINLINE bool stretch_has_expired(const struct twill_fiber *self)
{
    const twill_time deadline = stretch_deadline(self);
    return deadline != TWILL_FOREVER && deadline <= clock_now();
}

void twill_deadline_begin(twill_deadline *stretch, twill_time deadline)
{
    struct twill_fiber *const self = wait_self();
    const struct stretch outer = stretch_get(self);
    memcpy(stretch, &outer, sizeof outer);
    /* The first two moments would be taken for an option's "none", and for TWILL_NOWAIT. */
    deadline = MAX(MIN(deadline, stretch_deadline(self)), TWILL_NOWAIT + 1);
    stretch_set(self, (struct stretch){deadline, outer.depth + 1, self->shields});
}

int twill_deadline_end(twill_deadline *stretch, int result)
{
    struct twill_fiber *const self = wait_self();
    const struct stretch own = stretch_get(self);
    struct stretch outer;
    memcpy(&outer, stretch, sizeof outer);
    if (own.depth != outer.depth + 1)
        fatal("twill_deadline_end: that is not the caller's innermost stretch");
    stretch_set(self, outer);
    const bool has_timed_out =
        result == -ECANCELED && own.deadline <= clock_now() && !wait_is_cancelled(self);
    return has_timed_out ? -ETIMEDOUT : result;
}
