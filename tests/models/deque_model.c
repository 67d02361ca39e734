/* Every item of the deque is taken exactly once, by someone who sees what its pusher wrote. */
#define DEQUE_BATCH 2U
#include "lockfree/deque.h"

#include "model.h"

enum { SMALL_ORDER = 2, LARGE_ORDER = 3, MAX_TASKS = 12 };

struct task {
    bool is_ready;
    unsigned runs;
};

static struct {
    struct deque deque;
    alignas(32) deque_slot small[1 << SMALL_ORDER];
    alignas(32) deque_slot large[1 << LARGE_ORDER];
    struct task tasks[MAX_TASKS];
    unsigned pushed;
} shared;

static bool run(struct task *task)
{
    if (!task)
        return false;
    EXPECT(task->is_ready);
    EXPECT(task->runs++ == 0);
    return true;
}

static bool push(void)
{
    shared.tasks[shared.pushed].is_ready = true;
    const bool fits = deque_push(&shared.deque, &shared.tasks[shared.pushed]);
    shared.pushed += fits;
    return fits;
}

static bool pop(void)
{
    return run(deque_pop(&shared.deque));
}

static void pop_all(void)
{
    while (pop()) {
    }
}

static void steal(void)
{
    void *loot[DEQUE_BATCH];
    const uint32_t count = deque_steal(&shared.deque, loot, DEQUE_BATCH);
    for (uint32_t i = 0; i < count; i++)
        EXPECT(run(loot[i]));
}

static void steal_twice(void)
{
    steal();
    steal();
}

/* The indexes start just short of 2^32, so that they wrap. */
static void begin_with(unsigned tasks)
{
    const uint32_t first = UINT32_MAX - 1;
    memset(&shared, 0, sizeof shared);
    store_relaxed(&shared.deque.top, first);
    store_relaxed(&shared.deque.bottom, first);
    shared.deque.peak = first;
    deque_set_buffer(&shared.deque, shared.small, SMALL_ORDER);
    while (shared.pushed < tasks)
        EXPECT(push());
}

static void expect_each_ran_once(void)
{
    pop_all();
    EXPECT(deque_length(&shared.deque) == 0);
    for (unsigned i = 0; i < shared.pushed; i++)
        EXPECT(shared.tasks[i].runs == 1);
}

static void the_owner_pops_into_a_batch(void)
{
    begin_with(1 + model_choose(4));
    RUN_THREADS(pop_all, steal_twice);
    expect_each_ran_once();
}

static void two_thieves_race_the_owner(void)
{
    begin_with(4);
    RUN_THREADS(pop_all, steal, steal);
    expect_each_ran_once();
}

static void pop_and_push_again(void)
{
    (void)pop();
    (void)pop();
    (void)push();
    (void)push();
    (void)pop();
}

static void a_popped_slot_is_filled_again(void)
{
    begin_with(2 + model_choose(2));
    RUN_THREADS(pop_and_push_again, steal_twice);
    expect_each_ran_once();
}

static void push_and_shift(void)
{
    (void)push();
    (void)run(deque_shift(&shared.deque));
    (void)push();
    (void)push();
}

static void a_stolen_slot_is_filled_again(void)
{
    begin_with(3);
    RUN_THREADS(push_and_shift, steal_twice);
    expect_each_ran_once();
}

static void rotate(void)
{
    shared.tasks[shared.pushed].is_ready = true;
    shared.pushed += run(deque_rotate(&shared.deque, &shared.tasks[shared.pushed]));
}

static void rotate_twice_and_pop(void)
{
    rotate();
    rotate();
    (void)pop();
}

static void the_owner_rotates_under_a_thief(void)
{
    begin_with(model_choose(2) ? 1 : 1 << SMALL_ORDER);
    RUN_THREADS(rotate_twice_and_pop, steal_twice);
    expect_each_ran_once();
}

static void push_or_grow(void)
{
    if (push())
        return;
    deque_set_buffer(&shared.deque, shared.large, LARGE_ORDER);
    EXPECT(push());
}

static void grow_empty_and_shrink(void)
{
    push_or_grow();
    pop_all();
    deque_set_buffer(&shared.deque, shared.small, SMALL_ORDER);
    EXPECT(push());
}

static void the_buffer_is_replaced_under_a_thief(void)
{
    begin_with(4);
    RUN_THREADS(grow_empty_and_shrink, steal_twice);
    expect_each_ran_once();
}

static void do_anything(void)
{
    for (unsigned step = 0; step < 14; step++) {
        const unsigned choice = model_choose(4);
        if (choice == 0)
            (void)pop();
        else if (choice == 1)
            (void)run(deque_shift(&shared.deque));
        else if (shared.pushed < 1 << LARGE_ORDER)
            push_or_grow();
    }
    pop_all();
}

static void any_mix_of_operations_loses_nothing(void)
{
    begin_with(model_choose(5));
    RUN_THREADS(do_anything, steal_twice, steal_twice, steal_twice);
    expect_each_ran_once();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(the_owner_pops_into_a_batch, .threads = 2, .preemptions = 4),
        MODEL(two_thieves_race_the_owner, .threads = 3, .preemptions = 3),
        MODEL(a_popped_slot_is_filled_again, .threads = 2, .preemptions = 4),
        MODEL(a_stolen_slot_is_filled_again, .threads = 2, .preemptions = 4),
        MODEL(the_owner_rotates_under_a_thief, .threads = 2, .preemptions = 4),
        MODEL(the_buffer_is_replaced_under_a_thief, .threads = 2, .preemptions = 3),
        MODEL(any_mix_of_operations_loses_nothing, .threads = 4, .runs = 50000),
    };
    return RUN_MODELS(models);
}
