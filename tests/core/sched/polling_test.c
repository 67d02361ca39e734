/* When a busy worker polls, and how much it takes, with a clock and a poller of the test's own. */
#include "core/sched/polling.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/sched/worker.h"
#include "support/test.h"

#define SLICE (50 * TWILL_US)
#define LONG_TURN TWILL_MS

enum { FLOOD = 1000000, SLICE_TURNS = 256 };

struct rig {
    struct poller poller;
    struct worker *worker;
    twill_time now;
    uint64_t turns_due; /* before the next maintenance */
    size_t pending;     /* events in the kernel */
};

/* A reader waits again after its turn, and a yielder goes to the back of the queue. */
static struct twill_fiber reader, yielder;

static void queue_fibers(struct rig *rig, struct twill_fiber *fiber, size_t count)
{
    while (count-- > 0)
        run_queue_push_back(&rig->worker->queue, fiber);
}

static bool take_pending(struct poller *poller, struct worker *worker, twill_time deadline,
                         size_t room)
{
    (void)worker;
    (void)deadline;
    struct rig *const rig = container_of(poller, struct rig, poller);
    const size_t count = MIN(rig->pending, room);
    rig->pending -= count;
    queue_fibers(rig, &reader, count);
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

static uint32_t queued(const struct rig *rig)
{
    return worker_ready_count(rig->worker);
}

/* Makes a slice of turns, and returns how many events are then taken. */
static size_t make_slice(struct rig *rig, size_t turns, int64_t elapsed)
{
    owner_add(&rig->worker->queue.turns, turns);
    while (turns-- > 0) {
        struct twill_fiber *const fiber = run_queue_pop(&rig->worker->queue);
        CHECK(fiber != NULL);
        queue_fibers(rig, fiber, fiber == &yielder);
    }
    const size_t before = rig->pending;
    rig->now += elapsed;
    const uint64_t allowed = polling_maintain(rig->worker, rig->now, elapsed);
    rig->turns_due = MIN(allowed, SLICE_TURNS);
    return before - rig->pending;
}

static uint64_t turns_to_next_slice(const struct rig *rig)
{
    return rig->turns_due;
}

/* Makes whole slices of short turns, and returns how many events are taken in all. */
static size_t make_slices(struct rig *rig, size_t turns)
{
    size_t taken = make_slice(rig, 0, 0);
    for (size_t made = 0; made < turns;) {
        const size_t length = (size_t)MIN(turns_to_next_slice(rig), turns - made);
        taken += make_slice(rig, length, SLICE);
        made += length;
    }
    return taken;
}

static void a_backlog_is_taken_just_as_the_last_batch_has_been_served(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    CHECK_EQ(queued(&rig), FEWEST_EVENTS);
    CHECK_EQ(make_slice(&rig, FEWEST_EVENTS - 3, SLICE), 0);
    CHECK_EQ(turns_to_next_slice(&rig), 3);
    CHECK_EQ(make_slice(&rig, 3, SLICE), FEWEST_EVENTS);
    close_rig(&rig);
}

static void light_io_is_polled_for_at_intervals_however_long_the_queue(void)
{
    struct rig rig;
    open_rig(&rig, 0);
    queue_fibers(&rig, &yielder, 1000);
    for (int slice = 1; slice <= 20; slice++) {
        rig.pending = 1;
        CHECK_EQ(make_slice(&rig, 1, SLICE), slice % 5 == 0);
    }
    CHECK_EQ(turns_to_next_slice(&rig), SLICE_TURNS);
    close_rig(&rig);
}

static void events_that_arrive_behind_a_batch_stay_in_the_kernel(void)
{
    struct rig rig;
    open_rig(&rig, FEWEST_EVENTS - 1);
    rig.pending = FLOOD;
    while (queued(&rig) > 1)
        CHECK_EQ(make_slice(&rig, 1, SLICE), 0);
    CHECK_EQ(make_slice(&rig, 1, SLICE), FEWEST_EVENTS);
    close_rig(&rig);
}

static void a_slow_batch_holds_events_back_for_two_milliseconds_at_most(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    CHECK_EQ(make_slice(&rig, 1, TWILL_MS), 0);
    CHECK_EQ(make_slice(&rig, 1, TWILL_MS), FEWEST_EVENTS);
    close_rig(&rig);
}

static void a_backlog_keeps_its_share_beside_long_turns_that_recur(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    CHECK_EQ(make_slice(&rig, queued(&rig), LONG_TURN), FEWEST_EVENTS);
    CHECK_EQ(make_slice(&rig, queued(&rig), LONG_TURN), 500);
    CHECK_EQ(make_slice(&rig, queued(&rig), SLICE), FEWEST_EVENTS);
    CHECK_EQ(make_slice(&rig, queued(&rig), LONG_TURN), 250);
    close_rig(&rig);
}

static void a_backlog_gets_most_turns_beside_fibers_that_yield(void)
{
    enum { TURNS = 200000 };
    struct rig rig;
    open_rig(&rig, FLOOD);
    queue_fibers(&rig, &yielder, 100);
    CHECK_LE(TURNS * 9 / 10, make_slices(&rig, TURNS));
    CHECK_LE(queued(&rig), 100 * 2 * (EVENTS_FOR_A_SPARE_TURN + 1));
    close_rig(&rig);
}

static void a_long_queue_of_events_shrinks_to_one_batch(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    queue_fibers(&rig, &reader, 1000);
    (void)make_slices(&rig, 100000);
    CHECK_LE(queued(&rig), FEWEST_EVENTS);
    close_rig(&rig);
}

static void a_stolen_batch_puts_off_no_poll(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    void *stolen[DEQUE_BATCH];
    while (deque_steal(&rig.worker->queue.ready.deque, stolen) > 0)
        continue;
    CHECK_EQ(make_slice(&rig, 0, SLICE), FEWEST_EVENTS);
    close_rig(&rig);
}

static void a_backlog_is_left_to_an_idle_worker_that_attends_to_the_poller(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    store_relaxed(&rig.worker->scheduler->poller_attended, true);
    CHECK_EQ(make_slice(&rig, FEWEST_EVENTS, 10 * TWILL_MS), 0);
    CHECK_EQ(turns_to_next_slice(&rig), SLICE_TURNS);
    close_rig(&rig);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_backlog_is_taken_just_as_the_last_batch_has_been_served),
        TEST(light_io_is_polled_for_at_intervals_however_long_the_queue),
        TEST(events_that_arrive_behind_a_batch_stay_in_the_kernel),
        TEST(a_slow_batch_holds_events_back_for_two_milliseconds_at_most),
        TEST(a_backlog_keeps_its_share_beside_long_turns_that_recur),
        TEST(a_backlog_gets_most_turns_beside_fibers_that_yield),
        TEST(a_long_queue_of_events_shrinks_to_one_batch),
        TEST(a_stolen_batch_puts_off_no_poll),
        TEST(a_backlog_is_left_to_an_idle_worker_that_attends_to_the_poller),
    };
    return RUN_TESTS(tests);
}
