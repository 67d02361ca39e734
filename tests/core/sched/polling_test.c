/* When a busy worker polls, and how much it takes, with a clock and a poller of the test's own. */
#include "core/sched/polling.h"

#include <stdlib.h>

#include "base/memory.h"
#include "core/sched/worker.h"
#include "support/test.h"

#define ROUND (50 * TWILL_US)
#define LONG_TURN TWILL_MS

enum { FLOOD = 1000000, ROUND_TURNS = 256 };

struct rig {
    struct poller poller;
    struct worker *worker;
    twill_time now;
    size_t pending;     /* events in the kernel */
    size_t completions; /* what the next flush finds */
};

/* A reader waits again after its turn, and a yielder goes to the back of the queue. */
static struct twill_fiber reader, yielder;

static void queue_fibers(struct rig *rig, struct twill_fiber *fiber, size_t count)
{
    while (count-- > 0)
        CHECK(fiber_deque_push(&rig->worker->ready, fiber));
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

static void take_completions(struct poller *poller, struct worker *worker)
{
    (void)worker;
    struct rig *const rig = container_of(poller, struct rig, poller);
    queue_fibers(rig, &reader, rig->completions);
    rig->completions = 0;
}

/* The worker has been idle, and has just taken its first batch of the pending events. */
static void open_rig(struct rig *rig, size_t pending)
{
    struct scheduler *const scheduler = memory_lines(sizeof *scheduler);
    CHECK(scheduler != NULL);
    *rig = (struct rig){.poller = {.flush = take_completions, .poll = take_pending},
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
    return fiber_deque_length(&rig->worker->ready);
}

/* Makes a round of turns, and returns how many events are then taken. */
static size_t make_round(struct rig *rig, size_t turns, int64_t elapsed)
{
    owner_add(&rig->worker->turns, turns);
    while (turns-- > 0) {
        struct twill_fiber *const fiber = deque_shift(&rig->worker->ready.deque);
        CHECK(fiber != NULL);
        queue_fibers(rig, fiber, fiber == &yielder);
    }
    const size_t before = rig->pending;
    rig->now += elapsed;
    rig->worker->rounds_turn = load_relaxed(&rig->worker->turns) + ROUND_TURNS;
    polling_attend(rig->worker, rig->now, elapsed);
    return before - rig->pending;
}

static uint64_t turns_to_next_round(const struct rig *rig)
{
    return rig->worker->rounds_turn - load_relaxed(&rig->worker->turns);
}

/* Makes whole rounds of short turns, and returns how many events are taken in all. */
static size_t make_rounds(struct rig *rig, size_t turns)
{
    size_t taken = make_round(rig, 0, 0);
    for (size_t made = 0; made < turns;) {
        const size_t length = (size_t)MIN(turns_to_next_round(rig), turns - made);
        taken += make_round(rig, length, ROUND);
        made += length;
    }
    return taken;
}

static void a_backlog_is_taken_just_as_the_last_batch_has_been_served(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    CHECK_EQ(queued(&rig), FEWEST_EVENTS);
    CHECK_EQ(make_round(&rig, FEWEST_EVENTS - 3, ROUND), 0);
    CHECK_EQ(turns_to_next_round(&rig), 3);
    CHECK_EQ(make_round(&rig, 3, ROUND), FEWEST_EVENTS);
    close_rig(&rig);
}

static void light_io_is_polled_for_at_intervals_however_long_the_queue(void)
{
    struct rig rig;
    open_rig(&rig, 0);
    queue_fibers(&rig, &yielder, 1000);
    for (int round = 1; round <= 20; round++) {
        rig.pending = 1;
        CHECK_EQ(make_round(&rig, 1, ROUND), round % 5 == 0);
    }
    CHECK_EQ(turns_to_next_round(&rig), ROUND_TURNS);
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
    CHECK_EQ(make_round(&rig, 1, TWILL_MS), 0);
    CHECK_EQ(make_round(&rig, 1, TWILL_MS), FEWEST_EVENTS);
    close_rig(&rig);
}

static void a_backlog_keeps_its_share_beside_long_turns_that_recur(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    CHECK_EQ(make_round(&rig, queued(&rig), LONG_TURN), FEWEST_EVENTS);
    CHECK_EQ(make_round(&rig, queued(&rig), LONG_TURN), 500);
    CHECK_EQ(make_round(&rig, queued(&rig), ROUND), FEWEST_EVENTS);
    CHECK_EQ(make_round(&rig, queued(&rig), LONG_TURN), 250);
    close_rig(&rig);
}

static void a_backlog_gets_most_turns_beside_fibers_that_yield(void)
{
    enum { TURNS = 200000 };
    struct rig rig;
    open_rig(&rig, FLOOD);
    queue_fibers(&rig, &yielder, 100);
    CHECK_LE(TURNS * 9 / 10, make_rounds(&rig, TURNS));
    CHECK_LE(queued(&rig), 100 * 2 * (EVENTS_FOR_A_SPARE_TURN + 1));
    close_rig(&rig);
}

static void a_long_queue_of_events_shrinks_to_one_batch(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    queue_fibers(&rig, &reader, 1000);
    (void)make_rounds(&rig, 100000);
    CHECK_LE(queued(&rig), FEWEST_EVENTS);
    close_rig(&rig);
}

static void replies_on_a_ring_put_off_a_poll_only_once(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    rig.completions = FEWEST_EVENTS;
    CHECK_EQ(make_round(&rig, FEWEST_EVENTS, ROUND), 0);
    rig.completions = FEWEST_EVENTS;
    CHECK_EQ(make_round(&rig, FEWEST_EVENTS, ROUND), FEWEST_EVENTS);
    close_rig(&rig);
}

static void a_stolen_batch_puts_off_no_poll(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    void *loot[DEQUE_BATCH];
    while (deque_steal(&rig.worker->ready.deque, loot) > 0)
        continue;
    CHECK_EQ(make_round(&rig, 0, ROUND), FEWEST_EVENTS);
    close_rig(&rig);
}

static void a_backlog_is_left_to_an_idle_worker_that_attends_to_the_poller(void)
{
    struct rig rig;
    open_rig(&rig, FLOOD);
    store_relaxed(&rig.worker->scheduler->poller_attended, true);
    CHECK_EQ(make_round(&rig, FEWEST_EVENTS, 10 * TWILL_MS), 0);
    CHECK_EQ(turns_to_next_round(&rig), ROUND_TURNS);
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
        TEST(replies_on_a_ring_put_off_a_poll_only_once),
        TEST(a_stolen_batch_puts_off_no_poll),
        TEST(a_backlog_is_left_to_an_idle_worker_that_attends_to_the_poller),
    };
    return RUN_TESTS(tests);
}
