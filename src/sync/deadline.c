/* Beginning and ending a stretch: see core/wait/stretch.h. */
#include <twill/deadline.h>

#include <string.h>

#include "base/log.h"
#include "os/clock.h"
#include "sync/scope.h"

/* A twill_deadline holds the stretch around it. */
static_assert(sizeof(struct stretch) <= sizeof(twill_deadline), "it has to fit");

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
    scopes_follow_stretch(self);
    const bool has_timed_out =
        result == -ECANCELED && own.deadline <= clock_now() && !wait_is_cancelled(self);
    return has_timed_out ? -ETIMEDOUT : result;
}
