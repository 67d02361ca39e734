/* How a worker fits its maintenance to the length of its turns. */
#include "core/sched/worker.h"
#include "support/bodies.h"

static void flush_nothing(struct poller *poller, struct worker *worker)
{
    (void)poller;
    (void)worker;
}

/* As a flood for pinned fibers looks: there is always more, and the ready queue gets none of it. */
static bool claim_a_backlog(struct poller *poller, struct worker *worker, twill_time deadline,
                            size_t room)
{
    (void)poller;
    (void)worker;
    (void)deadline;
    (void)room;
    return true;
}

static void take_long_turns(int count)
{
    while (count-- > 0) {
        compute_for(10 * TWILL_US);
        CHECK_OK(twill_yield());
    }
}

static void a_slice_that_a_backlog_cuts_short_does_not_lengthen_the_next(void)
{
    enum { TURNS_IN_A_SLICE = 5 };
    struct worker *const worker = this_worker();
    struct poller *const real = worker->scheduler->hooks.poller;
    struct poller flooded = {.flush = flush_nothing, .poll = claim_a_backlog};
    take_long_turns(300);
    worker->scheduler->hooks.poller = &flooded;
    scheduler_use_poller(worker->scheduler);
    uint32_t longest = 0;
    for (int turn = 0; turn < 300; turn++) {
        take_long_turns(1);
        longest = MAX(longest, worker->maintenance.turns_in_slice);
    }
    store_relaxed(&worker->scheduler->poller_in_use, false);
    worker->scheduler->hooks.poller = real;
    CHECK(worker->pace.has_backlog);
    CHECK_LE(longest, TURNS_IN_A_SLICE);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_slice_that_a_backlog_cuts_short_does_not_lengthen_the_next, 1),
    };
    return RUN_TESTS(tests);
}
