#include "core/sched/pin.h"

#include <twill/fiber.h>

#include "base/log.h"
#include "core/sched/index_lease.h"
#include "core/sched/race_order.h"
#include "core/sched/switch.h"

/* Keeps another worker from retiring. False if there is none of that index. */
static bool reserve_worker(struct scheduler *scheduler, unsigned index)
{
    pthread_mutex_lock(&scheduler->control);
    const bool exists = index < load_relaxed(&scheduler->worker_count);
    if (exists)
        fetch_add(&scheduler->workers[index]->pinned_fibers, 1, RELAXED);
    pthread_mutex_unlock(&scheduler->control);
    return exists;
}

/* A fiber that names its worker may use that worker's state without asking for the index. */
static int pin_again(struct worker *here, struct twill_fiber *self, int worker)
{
    if (worker != TWILL_HERE && worker + 1 != self->kept_index) {
        if ((unsigned)worker != here->index)
            return (unsigned)worker < load_relaxed(&here->scheduler->worker_count) ? -EBUSY
                                                                                   : -EINVAL;
        if (self->kept_index)
            return -EBUSY;
        self->kept_index = (uint16_t)(worker + 1);
        index_lease_take(here, here->index);
    }
    if (++self->pins == 0)
        fatal("twill_pin: nested more than 65535 deep");
    return 0;
}

int twill_pin(int worker)
{
    struct worker *const here = this_worker();
    if (!calling_fiber())
        return -EPERM;
    if (worker < TWILL_HERE || worker >= TWILL_MAX_WORKERS)
        return -EINVAL;
    if (!here)
        return worker == TWILL_HERE ? 0 : -EBUSY;
    /* A spare that borrows indexes has none by which to name it. */
    if (worker == (int)here->index && here->scheduler->spares.borrow_indexes &&
        worker_duty(here) != DUTY_REGULAR)
        return -EINVAL;
    struct twill_fiber *const self = here->current;
    if (self->pins > 0)
        return pin_again(here, self, worker);
    /* twill_pin(twill_worker_index()) stays put. A borrowed index is likely a stuck worker's. */
    const int held = index_lease_held(here);
    if (worker == held)
        worker = TWILL_HERE;
    const unsigned index = worker == TWILL_HERE ? here->index : (unsigned)worker;
    if (index != here->index && here->switching.ties)
        return index < load_relaxed(&here->scheduler->worker_count) ? -EBUSY : -EINVAL;
    /* A worker cannot be retiring while it runs us. */
    if (index == here->index)
        fetch_add(&here->pinned_fibers, 1, RELAXED);
    else if (!reserve_worker(here->scheduler, index))
        return -EINVAL;
    self->pins = 1;
    self->needs_cleanup = true;
    self->pinned_to = (uint16_t)index;
    self->kept_index = (uint16_t)((worker == TWILL_HERE ? held : worker) + 1);
    /* Two turns that each held one index and waited for another could deadlock. */
    if (worker != TWILL_HERE && (index != here->index || held >= 0)) {
        fiber_inject(self);
        switch_away(here, self);
    } else if (worker != TWILL_HERE) {
        index_lease_take(here, index);
    }
    race_take_worker(this_worker());
    return 0;
}

void pin_end(struct worker *worker, struct twill_fiber *self)
{
    race_give_worker(worker);
    self->pins = 0;
    self->kept_index = 0;
    fetch_sub(&worker->pinned_fibers, 1, RELAXED);
}

void twill_unpin(void)
{
    struct worker *const worker = this_worker();
    if (!worker && own_thread_fiber())
        return;
    if (!worker || worker->current->pins == 0)
        fatal("twill_unpin: the caller is not pinned");
    if (--worker->current->pins == 0)
        pin_end(worker, worker->current);
}
