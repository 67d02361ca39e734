/* What one busy worker takes from another, with no threads and a clock of the test's own. */
#include <stdlib.h>

#include "base/memory.h"
#include "core/sched/rescue.h"
#include "support/test.h"

#define NOW TWILL_SEC

static struct twill_fiber normal, low = {.priority = -1}, high = {.priority = 1};
static struct scheduler *scheduler;
static struct worker *thief, *peer;

static void open_rig(int64_t peer_held_for)
{
    CHECK((scheduler = memory_lines(sizeof *scheduler)) != NULL);
    for (uint32_t i = 0; i < 2; i++) {
        CHECK((scheduler->workers[i] = worker_new(scheduler, i)) != NULL);
        awake_set_add(&scheduler->awake_set, i);
    }
    store_relaxed(&scheduler->worker_slots, 2);
    thief = scheduler->workers[0];
    peer = scheduler->workers[1];
    thief->balanced_at = NOW;
    store_relaxed(&peer->heartbeat, NOW - peer_held_for);
}

static void close_rig(void)
{
    worker_delete(thief);
    worker_delete(peer);
    free(scheduler);
}

static void queue_fibers(struct worker *worker, enum source source, struct twill_fiber *fiber,
                         int count)
{
    while (count-- > 0)
        run_queue_push(&worker->queue, source, fiber);
}

/* Returns how many fibers the thief takes. */
static uint64_t maintain(void)
{
    const uint64_t before = run_queue_length(&peer->queue);
    rescue_and_balance(thief, NOW, TIME_SLICE);
    return before - run_queue_length(&peer->queue);
}

static uint64_t taken_by(struct twill_fiber *own, struct twill_fiber *theirs, int count)
{
    open_rig(0);
    queue_fibers(thief, SOURCE_YIELDED, own, 8);
    queue_fibers(peer, SOURCE_WOKEN, theirs, count);
    const uint64_t taken = maintain();
    close_rig();
    return taken;
}

static void a_worker_takes_work_that_outranks_its_own(void)
{
    CHECK_EQ(taken_by(&low, &normal, 1), 1);
    CHECK_EQ(taken_by(&normal, &high, 1), 1);
    CHECK_EQ(taken_by(&normal, &normal, 1), 0);
    CHECK_EQ(taken_by(&high, &normal, 1), 0);
}

static void a_worker_takes_half_from_one_that_has_far_more(void)
{
    CHECK_EQ(taken_by(&normal, &normal, 18), 0);
    CHECK_EQ(taken_by(&normal, &normal, 20), 10);
}

static void a_rescue_takes_another_batch_only_when_the_last_has_been_served(void)
{
    open_rig(2 * STUCK_AFTER);
    queue_fibers(thief, SOURCE_YIELDED, &normal, 1000);
    queue_fibers(peer, SOURCE_YIELDED, &normal, 8);
    CHECK_EQ(maintain(), 4);
    CHECK(rescue_is_under_way(thief));
    CHECK_EQ(maintain(), 0);
    while (deque_shift(tier_deque(&thief->queue.normal, SOURCE_RESCUED)))
        continue;
    CHECK_EQ(maintain(), 2);
    close_rig();
}

static void a_rescue_takes_a_stack_of_new_fibers_whole(void)
{
    open_rig(2 * STUCK_AFTER);
    queue_fibers(peer, SOURCE_FRESH, &normal, 100);
    CHECK_EQ(maintain(), 100);
    CHECK(!rescue_is_under_way(thief));
    close_rig();
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_worker_takes_work_that_outranks_its_own),
        TEST(a_worker_takes_half_from_one_that_has_far_more),
        TEST(a_rescue_takes_another_batch_only_when_the_last_has_been_served),
        TEST(a_rescue_takes_a_stack_of_new_fibers_whole),
    };
    return RUN_TESTS(tests);
}
