/* Fibers that hold their workers, so that spares come and go, and use state by worker index. */
#include <unistd.h>

#include "activity.h"

struct indexed {
    struct {
        _Atomic(twill_runtime *) runtime;
        atomic_int users[MAX_SOAK_WORKERS];
    } runtimes[MAX_ACTORS];
};

static atomic_int *users_of_own_index(struct indexed *indexed)
{
    const int index = twill_worker_index();
    CHECK(index >= 0 && index < (int)MAX_SOAK_WORKERS);
    for (size_t i = 0;; i++) {
        twill_runtime *found = NULL;
        if (atomic_compare_exchange_strong(&indexed->runtimes[i].runtime, &found,
                                           twill_runtime_self()) ||
            found == twill_runtime_self())
            return &indexed->runtimes[i].users[index];
    }
}

static void hold_worker(struct actor *actor, void *indexed)
{
    atomic_int *const users = actor_one_in(actor, 2) ? users_of_own_index(indexed) : NULL;
    CHECK(!users || tally(users, 1) == 1);
    const pid_t thread = gettid();
    const uint32_t microseconds = actor_below(actor, 4000);
    if (actor_one_in(actor, 4)) {
        for (const twill_time end = twill_after(microseconds * TWILL_US); twill_now() < end;)
            continue;
    } else {
        usleep(microseconds);
    }
    CHECK_EQ(gettid(), thread);
    CHECK(!users || tally(users, -1) == 0);
    (void)twill_yield();
    actor->progress += ACTOR_STEPS / 5;
}

static void check_unused(void *state, unsigned actors)
{
    const struct indexed *const indexed = state;
    for (size_t i = 0; i < (size_t)actors * MAX_SOAK_WORKERS; i++)
        CHECK_EQ(indexed->runtimes[i / MAX_SOAK_WORKERS].users[i % MAX_SOAK_WORKERS], 0);
}

const struct activity stall_activity = {
    "stall", sizeof(struct indexed), true, NULL, hold_worker, check_unused};
