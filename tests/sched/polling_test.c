/* When a busy worker polls, and how much it takes, with a clock and a poller of the test's own. */
#include "sched/polling.h"

#include <stdlib.h>

#include "base/memory.h"
#include "sched/worker.h"
#include "support/test.h"

#define ROUND (50 * TWILL_US)
#define LONG_TURN TWILL_MS

enum { FLOOD = 1000000, ROUND_TURNS = 256 };

struct rig {
    struct poller poller;
    struct worker *worker;
    twill_time now;
    size_t pending; /* events in the kernel */
    size_t polls;
};

static void queue_fibers(struct rig *rig, size_t count)
{
    static struct twill_fiber never_run;
    while (count-- > 0)
        CHECK(run_queue_push(&rig->worker->ready, &never_run));
}

static bool take_pending(struct poller *poller, struct worker *worker, twill_time deadline,
                         size_t room)
{
    (void)worker;
    (void)deadline;
    struct rig *const rig = container_of(poller, struct rig, poller);
    const size_t count = MIN(rig->pending, room);
    rig->polls++;
    rig->pending -= count;
    queue_fibers(rig, count);
    return count == room;
}

static void flush_nothing(struct poller *poller, struct worker *worker)
{
    (void)poller;
    (void)worker;
}

/* The worker has been idle, and has just taken its first batch of the pending events. */
static void open_rig(struct rig *rig, size_t pending)
{
    struct scheduler *const scheduler = memory_lines(sizeof *scheduler);
    CHECK(scheduler != NULL);
    *rig = (struct rig){.poller = {.flush = flush_nothing, .poll = take_pending},
                        .worker = worker_new(scheduler, 0),
                        .now = TWILL_SEC,
                        .pending = pending};
    CHECK(rig->worker != NULL);
    scheduler->poller = &rig->poller;
    scheduler_use_poller(scheduler);
    polling_wait(rig->worker, &rig->poller, rig->now, TWILL_FOREVER);
}

static void close_rig(struct rig *rig)
{
    struct scheduler *const scheduler = rig->worker->scheduler;
    worker_delete(rig->worker);
    free(scheduler);
}

static uint32_t queued(const struct rig *rig)
{
    return run_queue_length(&rig->worker->ready);
}

/* Serves fibers in a round of the given length, and returns how many events are then taken. */
static size_t make_round(struct rig *rig, size_t served, int64_t elapsed)
{
    while (served-- > 0)
        CHECK(deque_shift(&rig->worker->ready.deque) != NULL);
    const size_t before = rig->pending;
    rig->now += elapsed;
    rig->worker->rounds_turn = ROUND_TURNS;
    polling_attend(rig->worker, rig->now, elapsed);
    return before - rig->pending;
}

static void a_backlog_is_taken_just_as_the_last_batch_has_been_served(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    CHECK_EQ(queued(&rig), FEWEST_EVENTS);
    CHECK_EQ(make_round(&rig, FEWEST_EVENTS - 3, ROUND), 0);
    CHECK_EQ(rig.worker->rounds_turn, 3);
    CHECK_EQ(make_round(&rig, 3, ROUND), FEWEST_EVENTS);
    close_rig(&rig);
}

static void a_worker_with_no_events_polls_at_intervals_however_long_its_queue(void)
{
    struct rig rig;
    open_rig(&rig, 0);
    queue_fibers(&rig, 1000);
    for (int round = 0; round < 20; round++)
        CHECK_EQ(make_round(&rig, 1, ROUND), 0);
    CHECK_EQ(rig.polls, 1 + 4);
    CHECK_EQ(rig.worker->rounds_turn, ROUND_TURNS);
    close_rig(&rig);
}

static void events_that_arrive_behind_a_batch_stay_in_the_kernel(void)
{
    struct rig rig;
    open_rig(&rig, FEWEST_EVENTS - 1);
    rig.pending = FLOOD;
    while (queued(&rig) > 1)
        CHECK_EQ(make_round(&rig, 1, ROUND), 0);
    CHECK_EQ(make_round(&rig, 1, ROUND), FEWEST_EVENTS);
    close_rig(&rig);
}

static void a_slow_batch_holds_events_back_for_two_milliseconds_at_most(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    for (int periods = 0; periods < 3; periods++) {
        CHECK_EQ(make_round(&rig, 1, TWILL_MS), 0);
        CHECK_EQ(make_round(&rig, 1, TWILL_MS), FEWEST_EVENTS);
    }
    CHECK_EQ(rig.worker->rounds_turn, FEWEST_EVENTS - 6);
    close_rig(&rig);
}

static void a_backlog_keeps_its_share_beside_long_turns_that_recur(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    CHECK_EQ(make_round(&rig, queued(&rig), LONG_TURN), FEWEST_EVENTS);
    CHECK_EQ(make_round(&rig, queued(&rig), LONG_TURN), 500);
    CHECK_EQ(make_round(&rig, queued(&rig), ROUND), FEWEST_EVENTS);
    close_rig(&rig);
}

static void a_backlog_keeps_its_share_beside_a_long_queue(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    queue_fibers(&rig, 1000);
    CHECK_EQ(make_round(&rig, FEWEST_EVENTS, ROUND), 500);
    close_rig(&rig);
}

static void a_backlog_is_left_to_an_idle_worker_that_attends_to_the_poller(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    store_relaxed(&rig.worker->scheduler->poller_attended, true);
    CHECK_EQ(make_round(&rig, FEWEST_EVENTS, 10 * TWILL_MS), 0);
    CHECK_EQ(rig.worker->rounds_turn, ROUND_TURNS);
    close_rig(&rig);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_backlog_is_taken_just_as_the_last_batch_has_been_served),
        TEST(a_worker_with_no_events_polls_at_intervals_however_long_its_queue),
        TEST(events_that_arrive_behind_a_batch_stay_in_the_kernel),
        TEST(a_slow_batch_holds_events_back_for_two_milliseconds_at_most),
        TEST(a_backlog_keeps_its_share_beside_long_turns_that_recur),
        TEST(a_backlog_keeps_its_share_beside_a_long_queue),
        TEST(a_backlog_is_left_to_an_idle_worker_that_attends_to_the_poller),
    };
    return RUN_TESTS(tests);
}
