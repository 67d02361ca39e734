/* When a busy worker polls, and how much it takes, with a clock and a poller of the test's own. */
#include "core/sched/polling.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/sched/worker.h"
#include "support/test.h"

#define SLICE (50 * TWILL_US)

enum { FLOOD = 1000000 };

struct rig {
    struct poller poller;
    struct worker *worker;
    twill_time now;
    size_t pending; /* events in the kernel */
};

static struct twill_fiber reader;

static void queue_fibers(struct rig *rig, enum source source, size_t count)
{
    while (count-- > 0)
        run_queue_push(&rig->worker->queue, source, &reader);
}

static bool take_pending(struct poller *poller, struct worker *worker, twill_time deadline,
                         size_t room)
{
    (void)worker;
    (void)deadline;
    struct rig *const rig = container_of(poller, struct rig, poller);
    const size_t count = MIN(rig->pending, room);
    rig->pending -= count;
    queue_fibers(rig, SOURCE_EVENTS, count);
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
    scheduler->hooks.poller = &rig->poller;
    scheduler_use_poller(scheduler);
    polling_wait(rig->worker, &rig->poller, rig->now, TWILL_FOREVER);
}

static void close_rig(struct rig *rig)
{
    struct scheduler *const scheduler = rig->worker->scheduler;
    worker_delete(rig->worker);
    free(scheduler);
}

static struct deque *events(const struct rig *rig)
{
    return tier_deque(&rig->worker->queue.normal, SOURCE_EVENTS);
}

/* Serves that many events, and returns how many the maintenance then takes. */
static size_t make_slice(struct rig *rig, size_t served, int64_t elapsed)
{
    while (served-- > 0)
        CHECK(deque_shift(events(rig)) != NULL);
    const size_t before = rig->pending;
    rig->now += elapsed;
    polling_maintain(rig->worker, rig->now);
    return before - rig->pending;
}

static void a_backlog_is_taken_just_as_the_last_batch_has_been_served(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    CHECK_EQ(deque_length(events(&rig)), EVENTS_IN_A_BATCH);
    CHECK_EQ(make_slice(&rig, EVENTS_IN_A_BATCH - 1, SLICE), 0);
    CHECK(!polling_wants_more(rig.worker));
    CHECK(deque_shift(events(&rig)) != NULL);
    CHECK(polling_wants_more(rig.worker));
    CHECK_EQ(make_slice(&rig, 0, 0), EVENTS_IN_A_BATCH);
    close_rig(&rig);
}

static void light_io_is_polled_for_at_intervals_however_long_the_other_queues(void)
{
    struct rig rig;
    open_rig(&rig, 0);
    queue_fibers(&rig, SOURCE_YIELDED, 1000);
    queue_fibers(&rig, SOURCE_WOKEN, 1000);
    for (int slice = 1; slice <= 20; slice++) {
        rig.pending = 1;
        CHECK_EQ(make_slice(&rig, deque_length(events(&rig)), SLICE), slice % 5 == 0);
        CHECK(!polling_wants_more(rig.worker));
    }
    close_rig(&rig);
}

static void events_that_arrive_behind_a_batch_stay_in_the_kernel(void)
{
    struct rig rig;
    open_rig(&rig, EVENTS_IN_A_BATCH - 1);
    rig.pending = FLOOD;
    while (deque_length(events(&rig)) > 1)
        CHECK_EQ(make_slice(&rig, 1, SLICE), 0);
    CHECK_EQ(make_slice(&rig, 1, SLICE), EVENTS_IN_A_BATCH);
    close_rig(&rig);
}

static void a_slow_batch_holds_events_back_for_two_milliseconds_at_most(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    CHECK_EQ(make_slice(&rig, 1, TWILL_MS), 0);
    CHECK_EQ(make_slice(&rig, 1, TWILL_MS), EVENTS_IN_A_BATCH);
    close_rig(&rig);
}

static void wakes_from_outside_put_off_no_poll(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    queue_fibers(&rig, SOURCE_EVENTS, 100);
    CHECK_EQ(make_slice(&rig, EVENTS_IN_A_BATCH, SLICE), EVENTS_IN_A_BATCH);
    close_rig(&rig);
}

static void a_stolen_batch_puts_off_no_poll(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    void *stolen[DEQUE_BATCH];
    while (deque_steal(events(&rig), stolen, DEQUE_BATCH) > 0)
        continue;
    CHECK_EQ(make_slice(&rig, 0, SLICE), EVENTS_IN_A_BATCH);
    close_rig(&rig);
}

static void with_priorities_no_event_is_left_behind_a_batch(void)
{
    struct rig rig;
    open_rig(&rig, EVENTS_IN_A_BATCH + 500);
    CHECK_EQ(run_queue_rank_for(&rig.worker->queue, 1), RANK_HIGH);
    CHECK_EQ(make_slice(&rig, 0, 0), 500);
    close_rig(&rig);
}

static void a_backlog_is_left_to_an_idle_worker_that_attends_to_the_poller(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    store_relaxed(&rig.worker->scheduler->poller_attended, true);
    CHECK_EQ(make_slice(&rig, EVENTS_IN_A_BATCH, 10 * TWILL_MS), 0);
    CHECK(!polling_wants_more(rig.worker));
    close_rig(&rig);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_backlog_is_taken_just_as_the_last_batch_has_been_served),
        TEST(light_io_is_polled_for_at_intervals_however_long_the_other_queues),
        TEST(events_that_arrive_behind_a_batch_stay_in_the_kernel),
        TEST(a_slow_batch_holds_events_back_for_two_milliseconds_at_most),
        TEST(wakes_from_outside_put_off_no_poll),
        TEST(a_stolen_batch_puts_off_no_poll),
        TEST(with_priorities_no_event_is_left_behind_a_batch),
        TEST(a_backlog_is_left_to_an_idle_worker_that_attends_to_the_poller),
    };
    return RUN_TESTS(tests);
}
