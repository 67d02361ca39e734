/* The mutex word, through the mutex's public calls. Two holders at once are a data race. */
#include <twill/locks.h>

#include "base/memory.h"
#include "model.h"
#include "sync/contention.h"

struct guarded {
    twill_mutex mutex;
    unsigned users_left;
};

static struct guarded *shared;

/* With the slow clock, a waiter starves once it has lost the mutex after a wake. */
static void begin_with_users(unsigned users)
{
    shared = memory_zeroed(1, sizeof *shared);
    shared->users_left = users;
    if (model_choose(2))
        model_set_tick(STARVING_AFTER + 1);
}

static void use_and_unlock(void)
{
    const bool is_last = --shared->users_left == 0;
    twill_mutex_unlock(&shared->mutex);
    if (is_last)
        free(shared);
}

static void use(void)
{
    twill_mutex_lock(&shared->mutex);
    use_and_unlock();
}

static void use_twice(void)
{
    use();
    use();
}

static void the_last_user_frees_while_an_unlock_returns(void)
{
    begin_with_users(3);
    RUN_THREADS(use_twice, use);
    EXPECT(model_live_blocks() == 0);
}

static void two_waiters_both_get_their_turn(void)
{
    begin_with_users(3);
    twill_mutex_lock(&shared->mutex);
    RUN_THREADS(use_and_unlock, use, use);
    EXPECT(model_live_blocks() == 0);
}

static void use_or_give_up(twill_time deadline)
{
    const int error = twill_mutex_lock_until(&shared->mutex, deadline);
    EXPECT(error == 0 || error == -ETIMEDOUT || error == -ECANCELED);
    if (!error)
        use_and_unlock();
}

static void use_or_time_out(void)
{
    use_or_give_up(model_deadline());
}

static void use_unless_cancelled(void)
{
    use_or_give_up(TWILL_FOREVER);
}

static void cancel_and_unlock(void)
{
    wait_signal(model_descriptor(0), SIGNAL_CANCEL);
    use_and_unlock();
}

static void expect_at_rest(void)
{
    EXPECT(shared->mutex.private_[0] == 0);
}

static void a_waiter_that_times_out_strands_nobody(void)
{
    begin_with_users(UINT32_MAX);
    twill_mutex_lock(&shared->mutex);
    RUN_THREADS(use_or_time_out, use, use_and_unlock);
    expect_at_rest();
}

static void a_cancelled_waiter_strands_nobody(void)
{
    begin_with_users(UINT32_MAX);
    twill_mutex_lock(&shared->mutex);
    RUN_THREADS(use_unless_cancelled, use, cancel_and_unlock);
    expect_at_rest();
}

static void use_anyhow(void)
{
    for (unsigned round = 0; round < 3; round++) {
        const twill_time deadlines[] = {TWILL_NOWAIT, model_deadline(), TWILL_FOREVER,
                                        TWILL_FOREVER};
        use_or_give_up(deadlines[model_choose(ARRAY_LENGTH(deadlines))]);
    }
}

static void any_mix_of_users_takes_turns(void)
{
    begin_with_users(UINT32_MAX);
    RUN_THREADS(use_anyhow, use_anyhow, use_anyhow, use_anyhow);
    expect_at_rest();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(the_last_user_frees_while_an_unlock_returns, .threads = 2, .preemptions = 4),
        MODEL(two_waiters_both_get_their_turn, .threads = 3, .preemptions = 2),
        MODEL(a_waiter_that_times_out_strands_nobody, .threads = 3, .preemptions = 2),
        MODEL(a_cancelled_waiter_strands_nobody, .threads = 3, .preemptions = 2),
        MODEL(any_mix_of_users_takes_turns, .threads = 4, .runs = 30000),
    };
    return RUN_MODELS(models);
}
