/*
 * Idle workers' duties: one attends to the poller, here a poller of one event, and one takes over
 * the fibers and timers of a worker that is stuck.
 */
#include "core/wait/wait.h"
#include "runtime/runtime.h"
#include "runtimes.h"

static struct {
    struct parker doorbell;               /* what a waiting poll sleeps on */
    ATOMIC(struct twill_fiber *) waiter;  /* for the event */
    ATOMIC(struct twill_fiber *) arrived; /* the same, once the event has happened */
    ATOMIC(bool) was_served;
} shared;

static bool poll_for_event(struct poller *poller, struct worker *worker, twill_time deadline,
                           size_t room)
{
    (void)poller;
    (void)worker;
    (void)room;
    if (deadline != TWILL_NOWAIT)
        (void)parker_park(&shared.doorbell, deadline);
    struct twill_fiber *const fiber = exchange(&shared.arrived, NULL, ACQUIRE);
    if (fiber && wait_claim(fiber))
        wait_resume(fiber);
    /* As if there might be more, which brings the next rounds forward. */
    return fiber != NULL;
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
    scheduler_use_poller(&runtime->scheduler);
    wait_prepare(self, WAIT_GUARDED, WAIT_READABLE, NULL);
    store_release(&shared.waiter, self);
    const int error = wait_block(self, WAIT_GUARDED, TWILL_FOREVER);
    store_release(&shared.was_served, true);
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
    while (!load_acquire(&shared.was_served))
        model_spin();
    return 0;
}

static void serve_an_event(unsigned workers, bool with_hog)
{
    static struct poller poller = {.flush = do_nothing,
                                   .poll = poll_for_event,
                                   .interrupt = ring_doorbell,
                                   .rescue = do_nothing,
                                   .retire = do_nothing};
    memset(&shared, 0, sizeof shared);
    start_runtime(workers, 1);
    runtime->scheduler.hooks.poller = &poller;
    twill_fiber *const waiter = spawn(await_event, NULL);
    nap_up_to(16);
    if (with_hog)
        twill_detach(spawn(hog_the_worker, NULL));
    nap_up_to(16);
    let_event_happen();
    EXPECT(join(waiter) == 0);
    end_runtime();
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

static int be_served(void *arg)
{
    (void)arg;
    store_release(&shared.was_served, true);
    return 0;
}

static int spawn_and_hog_the_worker(void *arg)
{
    EXPECT(twill_spawn(NULL, be_served, arg) == 0);
    return hog_the_worker(arg);
}

static int wait_and_be_served(void *go)
{
    EXPECT(twill_sem_acquire(go, 1, TWILL_FOREVER) == 0);
    return be_served(NULL);
}

static int wake_and_hog_the_worker(void *arg)
{
    twill_sem go = {0};
    EXPECT(twill_spawn(NULL, wait_and_be_served, &go) == 0);
    EXPECT(twill_yield() == 0);
    twill_sem_release(&go, 1);
    return hog_the_worker(arg);
}

static int spawn_a_hog_and_sleep(void *arg)
{
    EXPECT(twill_spawn(NULL, hog_the_worker, arg) == 0);
    EXPECT(twill_sleep(5 * TWILL_MS) == 0);
    return be_served(arg);
}

static void a_stuck_workers_fibers_and_timers_are_rescued(void)
{
    const twill_fn ways[] = {spawn_and_hog_the_worker, wake_and_hog_the_worker,
                             spawn_a_hog_and_sleep};
    memset(&shared, 0, sizeof shared);
    start_runtime(2 + model_choose(2), 1);
    nap_up_to(32);
    EXPECT(join(spawn(ways[model_choose(ARRAY_LENGTH(ways))], NULL)) == 0);
    end_runtime();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(an_idle_runtime_serves_an_event, .threads = 2, .runs = 3000),
        MODEL(an_event_is_served_while_a_worker_is_stuck, .threads = 2, .runs = 5000),
        MODEL(an_event_is_served_with_workers_to_spare, .threads = 3, .runs = 3000),
        MODEL(a_stuck_workers_fibers_and_timers_are_rescued, .threads = 3, .runs = 5000),
    };
    return RUN_MODELS(models);
}
