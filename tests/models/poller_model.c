/* The workers' duty to the poller, with a poller of one event: somebody always attends to it. */
#include <twill/fiber.h>
#include <twill/runtime.h>
#include <twill/time.h>

#include "model.h"
#include "runtime/runtime.h"
#include "wait/wait.h"

enum { STACK_SIZE = 32 * 1024 };

static struct {
    twill_runtime *runtime;
    struct parker doorbell;               /* what a waiting poll sleeps on */
    ATOMIC(struct twill_fiber *) waiter;  /* for the event */
    ATOMIC(struct twill_fiber *) arrived; /* the same, once the event has happened */
    ATOMIC(bool) was_served;
} shared;

static void poll_for_event(struct poller *poller, struct worker *worker, twill_time deadline)
{
    (void)poller;
    (void)worker;
    if (deadline != TWILL_NOWAIT)
        (void)parker_park(&shared.doorbell, deadline);
    struct twill_fiber *const fiber = exchange(&shared.arrived, NULL, ACQUIRE);
    if (fiber && wait_claim(fiber))
        wait_resume(fiber);
}

static void ring_doorbell(struct poller *poller)
{
    (void)poller;
    (void)parker_unpark(&shared.doorbell);
}

static void do_nothing(struct poller *poller, struct worker *worker)
{
    (void)poller;
    (void)worker;
}

static int await_event(void *arg)
{
    (void)arg;
    struct twill_fiber *const self = wait_self();
    scheduler_use_poller(&shared.runtime->scheduler);
    wait_prepare(self, WAIT_GUARDED, WAIT_READABLE, NULL);
    store_release(&shared.waiter, self);
    const int error = wait_block(self, WAIT_GUARDED, TWILL_FOREVER);
    store_relaxed(&shared.was_served, true);
    return error;
}

static void let_event_happen(void)
{
    struct twill_fiber *fiber;
    while (!(fiber = load_acquire(&shared.waiter)))
        model_spin();
    store_release(&shared.arrived, fiber);
    ring_doorbell(NULL);
}

static int hog_the_worker(void *arg)
{
    (void)arg;
    while (!load_relaxed(&shared.was_served))
        model_spin();
    return 0;
}

static twill_fiber *spawn(twill_fn fn)
{
    twill_fiber *fiber;
    EXPECT(twill_spawn_with(&fiber, fn, NULL, TWILL_FIBER_OPTIONS(.runtime = shared.runtime)) == 0);
    return fiber;
}

static void nap_a_while(void)
{
    for (unsigned naps = model_choose(16); naps > 0; naps--)
        (void)twill_sleep(TWILL_MS);
}

static void serve_an_event(unsigned workers, bool with_hog)
{
    static struct poller poller = {.flush = do_nothing,
                                   .poll = poll_for_event,
                                   .interrupt = ring_doorbell,
                                   .rescue = do_nothing,
                                   .retire = do_nothing};
    memset(&shared, 0, sizeof shared);
    EXPECT(twill_runtime_new(&shared.runtime, TWILL_OPTIONS(.workers = workers, .queue_capacity = 1,
                                                            .stack_size = STACK_SIZE)) == 0);
    shared.runtime->scheduler.poller = &poller;
    twill_fiber *const waiter = spawn(await_event);
    nap_a_while();
    if (with_hog)
        twill_detach(spawn(hog_the_worker));
    nap_a_while();
    let_event_happen();
    EXPECT(twill_join(waiter, NULL, TWILL_FOREVER) == 0);
    EXPECT(twill_runtime_free(shared.runtime) == 0);
}

static void an_idle_runtime_serves_an_event(void)
{
    serve_an_event(1 + model_choose(2), false);
}

static void an_event_is_served_while_a_worker_is_stuck(void)
{
    serve_an_event(2, true);
}

static void an_event_is_served_with_workers_to_spare(void)
{
    serve_an_event(3, true);
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(an_idle_runtime_serves_an_event, .threads = 2, .runs = 3000),
        MODEL(an_event_is_served_while_a_worker_is_stuck, .threads = 2, .runs = 5000),
        MODEL(an_event_is_served_with_workers_to_spare, .threads = 3, .runs = 3000),
    };
    return RUN_MODELS(models);
}
