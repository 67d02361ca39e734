/*
 * The park stack, as the sleepers of a count of tokens. A lost wake-up is a deadlock, and a waker
 * that touches a slot too late meets a frame that has returned.
 */
#include "lockfree/park_stack.h"

#include "core/wait/wait.h"
#include "model.h"

static struct {
    struct park_stack stack;
    ATOMIC(uint32_t) tokens;
} shared;

static void resume_each(struct park_slot *slot)
{
    while (slot) {
        struct twill_fiber *const sleeper = fiber_of_verdict(slot->verdict);
        slot = slot->next;
        wait_resume(sleeper);
    }
}

static void give(uint32_t count)
{
    fetch_add(&shared.tokens, count, RELAXED);
    fence_after_rmw();
    resume_each(park_stack_wake(&shared.stack, count).first);
}

static bool try_take(void)
{
    uint32_t tokens = load_relaxed(&shared.tokens);
    while (tokens > 0) {
        if (cas(&shared.tokens, &tokens, tokens - 1, RELAXED))
            return true;
    }
    return false;
}

static int sleep_once(twill_time deadline, bool is_loser)
{
    struct twill_fiber *const self = wait_self();
    struct park_slot slot;
    wait_prepare(self, WAIT_GUARDED, WAIT_RECV, &shared);
    park_stack_publish_as(&shared.stack, &slot, &self->verdict, is_loser);
    const bool sleeps = load_relaxed(&shared.tokens) == 0 || !wait_withdraw(self);
    const int error = sleeps ? wait_block_fenced(NULL, self, WAIT_GUARDED, deadline) : 0;
    for (;;) {
        struct park_wakes wakes;
        const bool left = park_stack_try_leave(&shared.stack, &slot, &wakes);
        resume_each(wakes.first);
        if (left)
            return error;
        model_spin();
    }
}

static bool take_until(twill_time deadline)
{
    for (bool is_loser = false; !try_take(); is_loser = true) {
        if (sleep_once(deadline, is_loser) != 0)
            return false;
    }
    return true;
}

static void take(void)
{
    EXPECT(take_until(TWILL_FOREVER));
}

static void give_one(void)
{
    give(1);
}

static void give_two_at_once(void)
{
    give(2);
}

static void borrow_or_time_out(void)
{
    if (take_until(model_deadline()))
        give(1);
}

static void begin(struct park_slot *(*choose)(struct park_stack *))
{
    memset(&shared, 0, sizeof shared);
    shared.stack.choose = choose;
}

static void begin_in_either_order(void)
{
    begin(model_choose(2) ? park_stack_oldest : NULL);
}

static void expect_nothing_left(uint32_t tokens)
{
    EXPECT(park_stack_is_empty(&shared.stack));
    EXPECT(!park_stack_has_listed(&shared.stack));
    EXPECT(load_relaxed(&shared.stack.owed) == 0);
    EXPECT(load_relaxed(&shared.tokens) == tokens);
}

static void a_sleeper_and_a_waker_never_miss_each_other(void)
{
    begin(NULL);
    RUN_THREADS(take, give_one);
    expect_nothing_left(0);
}

static void a_slot_outlives_its_wakers_last_touch(void)
{
    begin(NULL);
    RUN_THREADS(borrow_or_time_out, give_one);
    expect_nothing_left(1);
}

static void one_waker_wakes_two(void)
{
    begin_in_either_order();
    RUN_THREADS(take, take, give_two_at_once);
    expect_nothing_left(0);
}

static void a_sleeper_that_times_out_strands_nobody(void)
{
    begin_in_either_order();
    RUN_THREADS(take, borrow_or_time_out, give_one);
    expect_nothing_left(0);
}

static void borrow_or_time_out_as_a_loser(void)
{
    if (sleep_once(model_deadline(), true) == 0)
        borrow_or_time_out();
}

static void a_loser_that_times_out_strands_nobody(void)
{
    begin(NULL);
    RUN_THREADS(take, borrow_or_time_out_as_a_loser, give_one);
    expect_nothing_left(0);
}

static void the_holder_relays_another_wakers_wake(void)
{
    begin(NULL);
    RUN_THREADS(take, take, give_one, give_one);
    expect_nothing_left(0);
}

static void finish_holding(void)
{
    resume_each(park_stack_serve(&shared.stack, 0).first);
}

/* The holder collects the new wake along with the old, though it has not yet met the sleeper. */
static void a_wake_that_is_collected_early_reaches_a_late_arrival(void)
{
    uintptr_t top = 0;
    begin(NULL);
    EXPECT(park_stack_try_lock(&shared.stack, &top));
    EXPECT(!park_stack_wake(&shared.stack, 1).first);
    RUN_THREADS(finish_holding, take, give_one);
    expect_nothing_left(0);
}

static void pass_a_token_around(void)
{
    for (unsigned round = 0; round < 2; round++) {
        if (take_until(model_choose(2) ? model_deadline() : TWILL_FOREVER))
            give(1);
    }
}

static void give_and_pass_around(void)
{
    give(1);
    pass_a_token_around();
}

static void any_mix_of_sleepers_keeps_the_tokens_moving(void)
{
    begin_in_either_order();
    RUN_THREADS(pass_a_token_around, pass_a_token_around, give_and_pass_around,
                give_and_pass_around);
    expect_nothing_left(2);
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_sleeper_and_a_waker_never_miss_each_other, .threads = 2, .preemptions = 6),
        MODEL(a_slot_outlives_its_wakers_last_touch, .threads = 2, .preemptions = 5),
        MODEL(one_waker_wakes_two, .threads = 3, .preemptions = 2),
        MODEL(a_sleeper_that_times_out_strands_nobody, .threads = 3, .preemptions = 2),
        MODEL(a_loser_that_times_out_strands_nobody, .threads = 3, .preemptions = 1),
        MODEL(the_holder_relays_another_wakers_wake, .threads = 4, .preemptions = 1),
        MODEL(a_wake_that_is_collected_early_reaches_a_late_arrival, .threads = 3,
              .preemptions = 2),
        MODEL(any_mix_of_sleepers_keeps_the_tokens_moving, .threads = 4, .runs = 30000),
    };
    return RUN_MODELS(models);
}
