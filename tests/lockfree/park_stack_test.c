/* The park stack and the idle set on one thread, which plays each part in turn. */
#include <string.h>

#include "lockfree/idle_set.h"
#include "lockfree/park_stack.h"
#include "support/test.h"

enum { CROWD = 100000 };

static struct idle_set idle;
static struct park_stack *const stack = &idle.sleepers;
static struct park_slot slots[CROWD];
static struct verdict verdicts[CROWD];

static void publish(size_t index)
{
    verdict_open(&verdicts[index], 0);
    park_stack_publish(stack, &slots[index], &verdicts[index]);
}

static void begin_with_sleepers(size_t count, struct park_slot *(*choose)(struct park_stack *))
{
    memset(&idle, 0, sizeof idle);
    stack->choose = choose;
    for (size_t i = 0; i < count; i++)
        publish(i);
}

/* `indexes` has a digit for each slot. */
static void check_woken(const struct park_slot *slot, const char *indexes)
{
    for (; *indexes; indexes++, slot = slot->next) {
        CHECK(slot == &slots[*indexes - '0']);
        CHECK(park_slot_is_gone(slot) && !verdict_is_open(slot->verdict));
    }
    CHECK(!slot);
}

static void time_out(size_t index)
{
    struct park_wakes wakes;
    CHECK(verdict_claim(&verdicts[index]));
    CHECK(park_stack_try_leave(stack, &slots[index], &wakes));
    CHECK(!wakes.first);
}

static void sleepers_wake_in_the_stacks_order(void)
{
    begin_with_sleepers(4, NULL);
    check_woken(park_stack_wake(stack, 1).first, "3");
    publish(4);
    check_woken(park_stack_wake(stack, 1).first, "4");

    begin_with_sleepers(4, park_stack_oldest);
    check_woken(park_stack_wake(stack, 1).first, "0");
    publish(4);
    check_woken(park_stack_wake(stack, PARK_EVERYONE).first, "1234");
    CHECK(park_stack_is_empty(stack));
}

static void come_back_as_loser(size_t index)
{
    verdict_open(&verdicts[index], 0);
    park_stack_publish_as(stack, &slots[index], &verdicts[index], true);
}

static void losers_go_first_in_the_order_of_their_return(void)
{
    begin_with_sleepers(5, NULL);
    check_woken(park_stack_wake(stack, 3).first, "432");
    come_back_as_loser(3);
    come_back_as_loser(4);
    come_back_as_loser(2);
    publish(5);
    time_out(3);
    check_woken(park_stack_wake(stack, PARK_EVERYONE).first, "42510");
    CHECK(park_stack_is_empty(stack));
}

static void wakes_beyond_the_sleepers_are_unspent(void)
{
    for (size_t count = 0; count <= 3; count++) {
        begin_with_sleepers(count, NULL);
        CHECK_EQ(park_stack_wake(stack, 5).unspent, 5 - count);
        CHECK(park_stack_is_empty(stack));
    }
}

static void a_wake_passes_over_a_sleeper_whose_wait_has_ended(void)
{
    begin_with_sleepers(3, park_stack_oldest);
    CHECK(verdict_claim(&verdicts[0]));
    check_woken(park_stack_wake(stack, 1).first, "1");
    CHECK(park_slot_is_gone(&slots[0]));
}

/* It would take minutes if leaving cost time in proportion to the sleepers. */
static void a_crowd_leaves_from_the_middle_and_leaves_nothing_behind(void)
{
    begin_with_sleepers(CROWD, NULL);
    for (size_t i = 0; i < CROWD; i++)
        time_out((CROWD / 2 + i * 7) % CROWD);
    CHECK(park_stack_is_empty(stack));
}

static void the_holder_relays_wakes_and_keeps_leavers_out(void)
{
    begin_with_sleepers(3, park_stack_oldest);
    uintptr_t top = load_relaxed(&stack->top);
    CHECK(park_stack_try_lock(stack, &top));
    publish(3);
    const struct park_wakes left_to_holder = park_stack_wake(stack, 3);
    CHECK(!left_to_holder.first && left_to_holder.unspent == 0);
    struct park_wakes wakes;
    CHECK(!park_stack_try_leave(stack, &slots[1], &wakes));
    check_woken(park_stack_serve(stack, 1).first, "0123");
    CHECK(park_stack_is_empty(stack));
}

static void a_burst_of_work_wakes_one_worker_at_a_time(void)
{
    begin_with_sleepers(0, NULL);
    for (size_t i = 0; i < 2; i++) {
        idle_set_start_searching(&idle);
        CHECK(!idle_set_needs_wake(&idle));
        idle_set_park(&idle, &slots[i], &verdicts[i]);
    }
    CHECK(idle_set_needs_wake(&idle));
    check_woken(idle_set_wake_one(&idle), "1");
    check_woken(idle_set_wake_one(&idle), "");
    CHECK(idle_set_stop_searching(&idle, 1));
    check_woken(idle_set_wake_one(&idle), "0");
}

int main(void)
{
    const struct test tests[] = {
        TEST(sleepers_wake_in_the_stacks_order),
        TEST(losers_go_first_in_the_order_of_their_return),
        TEST(wakes_beyond_the_sleepers_are_unspent),
        TEST(a_wake_passes_over_a_sleeper_whose_wait_has_ended),
        TEST(a_crowd_leaves_from_the_middle_and_leaves_nothing_behind),
        TEST(the_holder_relays_wakes_and_keeps_leavers_out),
        TEST(a_burst_of_work_wakes_one_worker_at_a_time),
    };
    return RUN_TESTS(tests);
}
