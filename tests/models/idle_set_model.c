/*
 * The workers' sleep and wake. Each worker takes one job and keeps it for good, so every job needs
 * a worker of its own: if one waits while a worker sleeps, that is a deadlock.
 */
#include "lockfree/idle_set.h"

#include "model.h"
#include "os/parker.h"

enum { MAX_WORKERS = 3 };

struct sleeper {
    struct park_slot slot;
    struct verdict verdict;
    struct parker parker;
};

static struct {
    struct idle_set idle;
    struct sleeper sleepers[MAX_WORKERS];
    ATOMIC(uint32_t) jobs;
} shared;

static void rouse_each(struct park_slot *slot)
{
    while (slot) {
        struct sleeper *const sleeper = container_of(slot, struct sleeper, slot);
        slot = slot->next;
        (void)parker_unpark(&sleeper->parker);
    }
}

static void add_job(void)
{
    fetch_add(&shared.jobs, 1, RELAXED);
    fence_after_rmw();
    if (idle_set_needs_wake(&shared.idle))
        rouse_each(idle_set_wake_one(&shared.idle));
}

static bool take_job(void)
{
    uint32_t jobs = load_relaxed(&shared.jobs);
    while (jobs > 0) {
        if (cas(&shared.jobs, &jobs, jobs - 1, RELAXED))
            return true;
    }
    return false;
}

static void sleep_once(struct sleeper *self, twill_time deadline)
{
    idle_set_park(&shared.idle, &self->slot, &self->verdict);
    const bool was_chosen = load_relaxed(&shared.jobs) == 0 && parker_park(&self->parker, deadline);
    if (!was_chosen && !idle_set_choose(&shared.idle, &self->verdict))
        (void)parker_park(&self->parker, TWILL_FOREVER);
    for (;;) {
        struct park_wakes wakes;
        const bool left = park_stack_try_leave(&shared.idle.sleepers, &self->slot, &wakes);
        rouse_each(idle_set_settle(&shared.idle, wakes, false));
        if (left)
            return;
        model_spin();
    }
}

static void work(struct sleeper *self, twill_time first_deadline)
{
    idle_set_start_searching(&shared.idle);
    for (twill_time deadline = first_deadline; !take_job(); deadline = TWILL_FOREVER)
        sleep_once(self, deadline);
    if (idle_set_stop_searching(&shared.idle, 1) && load_relaxed(&shared.jobs) > 0)
        rouse_each(idle_set_wake_one(&shared.idle));
}

static void first_worker(void)
{
    work(&shared.sleepers[0], TWILL_FOREVER);
}

static void second_worker(void)
{
    work(&shared.sleepers[1], TWILL_FOREVER);
}

static void worker_with_a_timer(void)
{
    work(&shared.sleepers[2], model_deadline());
}

static void add_two_jobs(void)
{
    add_job();
    add_job();
}

static void begin(void)
{
    memset(&shared, 0, sizeof shared);
}

static void expect_at_rest(void)
{
    EXPECT(load_relaxed(&shared.idle.searching) == 0);
    EXPECT(park_stack_is_empty(&shared.idle.sleepers));
    for (unsigned i = 0; i < MAX_WORKERS; i++)
        EXPECT(!parker_take(&shared.sleepers[i].parker));
}

static void a_job_meets_the_last_worker_going_to_sleep(void)
{
    begin();
    RUN_THREADS(first_worker, add_job);
    expect_at_rest();
}

static void the_last_searcher_wakes_the_next(void)
{
    begin();
    RUN_THREADS(first_worker, second_worker, add_two_jobs);
    expect_at_rest();
}

static void a_wake_that_meets_a_timer_is_not_lost(void)
{
    begin();
    RUN_THREADS(first_worker, worker_with_a_timer, add_two_jobs);
    expect_at_rest();
}

static void two_threads_add_jobs_at_once(void)
{
    begin();
    RUN_THREADS(first_worker, worker_with_a_timer, add_job, add_job);
    expect_at_rest();
}

static void worker_that_comes_back(void)
{
    worker_with_a_timer();
    first_worker();
}

/* Meanwhile the second job's adder takes that waker for a searcher, and wakes nobody. */
static void a_wake_that_finds_nobody_looks_again(void)
{
    begin();
    RUN_THREADS(worker_that_comes_back, add_job, add_job);
    expect_at_rest();
}

static void add_three_jobs_and_call_a_worker(void)
{
    add_job();
    struct sleeper *const called = &shared.sleepers[0];
    if (idle_set_choose(&shared.idle, &called->verdict))
        (void)parker_unpark(&called->parker);
    add_two_jobs();
}

static void three_workers_share_a_burst(void)
{
    begin();
    RUN_THREADS(first_worker, second_worker, worker_with_a_timer, add_three_jobs_and_call_a_worker);
    expect_at_rest();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_job_meets_the_last_worker_going_to_sleep, .threads = 2, .preemptions = 5),
        MODEL(the_last_searcher_wakes_the_next, .threads = 3, .preemptions = 2),
        MODEL(a_wake_that_meets_a_timer_is_not_lost, .threads = 3, .preemptions = 2),
        MODEL(a_wake_that_finds_nobody_looks_again, .threads = 3, .preemptions = 2),
        MODEL(two_threads_add_jobs_at_once, .threads = 4, .runs = 30000),
        MODEL(three_workers_share_a_burst, .threads = 4, .runs = 30000),
    };
    return RUN_MODELS(models);
}
