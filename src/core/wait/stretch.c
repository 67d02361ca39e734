#include "core/wait/stretch.h"

#include "fiber/stack.h"
#include "os/clock.h"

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
    if (stretch.depth == 0) {
        fiber_end_stretches(self);
    } else if (!fiber_is_in_stretch(self)) {
        fetch_or(&self->verdict.signals, IN_STRETCH, RELAXED);
        self->needs_cleanup = true;
    }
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
