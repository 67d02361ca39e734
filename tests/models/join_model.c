/* A fiber's end against its join or detach. The descriptor is freed once, after its last use. */
#include "sync/join.h"

#include <twill/select.h>

#include "base/memory.h"
#include "core/wait/wait.h"
#include "model.h"

enum { RESULT = 42 };

static struct twill_fiber *fiber;

static void begin(void)
{
    fiber = memory_lines(sizeof *fiber);
    store_relaxed(&fiber->join.state, JOIN_RUNNING);
}

static void end(void)
{
    fiber->result = RESULT;
    const struct join_ending ending = join_end(&fiber->join);
    if (ending.detached)
        free(fiber);
    else if (ending.joiner)
        wait_resume(fiber_of_verdict(ending.joiner));
}

static bool join_until(twill_time deadline)
{
    if (!join_has_ended(&fiber->join) && join_await(fiber, deadline) != 0)
        return false;
    EXPECT(fiber->result == RESULT);
    free(fiber);
    return true;
}

static void join(void)
{
    EXPECT(join_until(TWILL_FOREVER));
}

static void detach(void)
{
    const uintptr_t met = join_detach(&fiber->join);
    EXPECT(met == JOIN_ENDED || met == JOIN_RUNNING);
    if (met == JOIN_ENDED)
        free(fiber);
}

static void a_joiner_resumes_once(void)
{
    begin();
    RUN_THREADS(end, join);
    EXPECT(model_live_blocks() == 0);
}

static void join_briefly_then_again_or_detach(void)
{
    if (!join_until(model_deadline()))
        (model_choose(2) ? join : detach)();
    /* A late claim from the fiber's end would win this wait. */
    struct twill_fiber *const self = wait_self();
    wait_prepare(self, WAIT_GUARDED, WAIT_SLEEP, NULL);
    EXPECT(wait_withdraw(self));
}

static void a_timeout_races_the_end(void)
{
    begin();
    RUN_THREADS(end, join_briefly_then_again_or_detach);
    EXPECT(model_live_blocks() == 0);
}

static void select_briefly_then_join(void)
{
    twill_case only = {.fiber = fiber, .op = TWILL_FIBER_ENDS};
    const int chosen = twill_select(&only, 1, model_choose(2) ? model_deadline() : TWILL_FOREVER);
    EXPECT(chosen == -ETIMEDOUT || (chosen == 0 && only.result == RESULT));
    join_briefly_then_again_or_detach();
}

static void a_select_races_the_end(void)
{
    begin();
    RUN_THREADS(end, select_briefly_then_join);
    EXPECT(model_live_blocks() == 0);
}

static void whoever_comes_second_frees(void)
{
    begin();
    RUN_THREADS(end, detach);
    EXPECT(model_live_blocks() == 0);
}

static void end_once_cancelled(void)
{
    while (!verdict_pending(&fiber->verdict, SIGNAL_CANCEL))
        model_spin();
    end();
}

static void cancel_the_joiner(void)
{
    wait_signal(model_descriptor(0), SIGNAL_CANCEL);
}

static void a_cancelled_joiner_cancels_the_fiber(void)
{
    begin();
    RUN_THREADS(join, end_once_cancelled, cancel_the_joiner);
    EXPECT(model_live_blocks() == 0);
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_joiner_resumes_once, .threads = 2, .preemptions = 8),
        MODEL(a_timeout_races_the_end, .threads = 2, .preemptions = 5),
        MODEL(a_select_races_the_end, .threads = 2, .preemptions = 3),
        MODEL(whoever_comes_second_frees, .threads = 2, .preemptions = 8),
        MODEL(a_cancelled_joiner_cancels_the_fiber, .threads = 3, .preemptions = 2),
    };
    return RUN_MODELS(models);
}
