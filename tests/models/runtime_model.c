/*
 * The whole runtime, through its public calls: real workers run real fibers on their own stacks.
 * An execution takes thousands of steps, so the search is random only.
 */
#include <twill/select.h>

#include "runtimes.h"

enum { JOBS = 3 };

static struct {
    twill_chan *chan;
    twill_mutex mutex;
    twill_sem go;
    twill_waitgroup finished;
    unsigned runs[JOBS];
    unsigned total;
} shared;

static void begin(unsigned workers, size_t queue_capacity)
{
    memset(&shared, 0, sizeof shared);
    start_runtime(workers, queue_capacity);
}

static int count_run(void *runs)
{
    return (int)++*(unsigned *)runs;
}

static int count_run_and_finish(void *runs)
{
    EXPECT(count_run(runs) == 1);
    twill_waitgroup_done(&shared.finished);
    return 0;
}

static void a_spawn_from_outside_always_finds_a_worker(void)
{
    begin(1 + model_choose(2), 1);
    for (unsigned i = 0; i < JOBS; i++)
        EXPECT(join(spawn(count_run, &shared.runs[i])) == 1);
    end_runtime();
}

static void posts_through_a_full_queue_all_run(void)
{
    begin(1 + model_choose(2), 1);
    twill_waitgroup_add(&shared.finished, JOBS);
    for (unsigned i = 0; i < JOBS; i++)
        EXPECT(twill_post(runtime, count_run_and_finish, &shared.runs[i], TWILL_FOREVER) == 0);
    EXPECT(twill_waitgroup_wait(&shared.finished, TWILL_FOREVER) == 0);
    end_runtime();
}

static int yield_and_count_run(void *runs)
{
    EXPECT(twill_yield() == 0);
    return count_run(runs);
}

static int fork_and_join(void *arg)
{
    (void)arg;
    twill_fiber *children[JOBS];
    for (unsigned i = 0; i < JOBS; i++)
        EXPECT(twill_spawn(&children[i], yield_and_count_run, &shared.runs[i]) == 0);
    for (unsigned i = 0; i < JOBS; i++)
        EXPECT(join(children[i]) == 1);
    return 0;
}

static void stolen_fibers_run_once(void)
{
    begin(2, 1);
    EXPECT(twill_call(runtime, fork_and_join, NULL) == 0);
    end_runtime();
}

static int send_jobs(void *arg)
{
    (void)arg;
    for (uint64_t i = 0; i < JOBS; i++)
        EXPECT(twill_chan_send(shared.chan, &i, TWILL_FOREVER) == 0);
    return 0;
}

static int receive_jobs_and_free(void *arg)
{
    (void)arg;
    for (uint64_t i = 0; i < JOBS; i++) {
        uint64_t item;
        if (twill_chan_recv(shared.chan, &item, model_deadline()) != 0)
            EXPECT(twill_chan_recv(shared.chan, &item, TWILL_FOREVER) == 0);
        EXPECT(item == i);
    }
    twill_chan_free(shared.chan);
    return 0;
}

/* A fiber is often woken here, by a waker or by its timer, before it is off its stack. */
static void fibers_wake_each_other_across_workers(void)
{
    begin(2, 1);
    EXPECT(twill_chan_new(&shared.chan, sizeof(uint64_t), model_choose(2)) == 0);
    twill_fiber *const receiver = spawn(receive_jobs_and_free, NULL);
    twill_fiber *const sender = model_choose(2) ? spawn(send_jobs, NULL) : NULL;
    EXPECT((sender ? join(sender) : send_jobs(NULL)) == 0);
    EXPECT(join(receiver) == 0);
    end_runtime();
}

static int receive_until_closed(void *arg)
{
    (void)arg;
    int received = 0;
    for (;;) {
        uint64_t item = JOBS;
        const int result = twill_chan_recv(shared.chan, &item, TWILL_FOREVER);
        if (result == -EPIPE || result == -ECANCELED)
            return received;
        EXPECT(result == 0 ? item == (uint64_t)received++ : result == -EINTR);
    }
}

static void a_waiting_receiver_is_served_signalled_or_closed_on(void)
{
    begin(1 + model_choose(2), 1);
    EXPECT(twill_chan_new(&shared.chan, sizeof(uint64_t), JOBS) == 0);
    twill_fiber *const receiver = spawn(receive_until_closed, NULL);
    twill_fiber *const sender = model_choose(2) ? spawn(send_jobs, NULL) : NULL;
    dawdle_up_to(200);
    if (model_choose(2))
        twill_interrupt(receiver);
    EXPECT((sender ? join(sender) : send_jobs(NULL)) == 0);
    dawdle_up_to(50);
    if (model_choose(2))
        twill_cancel(receiver);
    else
        EXPECT(twill_chan_close(shared.chan) == 0);
    const size_t received = (size_t)join(receiver);
    EXPECT(received + twill_chan_length(shared.chan) == JOBS);
    twill_chan_free(shared.chan);
    end_runtime();
}

static int await_go(void *arg)
{
    (void)arg;
    return twill_sem_acquire(&shared.go, 1, TWILL_FOREVER);
}

static int await_go_briefly(void *arg)
{
    (void)arg;
    return twill_sem_acquire(&shared.go, 1, twill_after(TWILL_MS));
}

static void a_timer_races_a_waker(void)
{
    begin(2, 1);
    twill_fiber *const fiber = spawn(await_go_briefly, NULL);
    dawdle_up_to(400);
    twill_sem_release(&shared.go, 1);
    const int result = join(fiber);
    EXPECT(twill_sem_acquire(&shared.go, 1, TWILL_NOWAIT) == (result == 0 ? -ETIMEDOUT : 0));
    end_runtime();
}

static int await_go_for_long(void *arg)
{
    (void)arg;
    return twill_sem_acquire(&shared.go, 1, model_deadline());
}

/* The first is joined last, so that the second has its stack but not its descriptor. */
static void a_stacks_next_fiber_has_its_own_timeout(void)
{
    begin(1, 1);
    twill_fiber *const first = spawn(await_go_for_long, NULL);
    dawdle_up_to(400);
    twill_sem_release(&shared.go, 1);
    nap_up_to(4);
    twill_fiber *const second = spawn(await_go_for_long, NULL);
    const int later = join(second);
    const int earlier = join(first);
    EXPECT(earlier == -ETIMEDOUT || later == -ETIMEDOUT);
    end_runtime();
}

static int await_go_and_count_run(void *runs)
{
    EXPECT(await_go(NULL) == 0);
    return count_run(runs);
}

static int wake_one_and_dawdle(void *arg)
{
    (void)arg;
    twill_fiber *const sleeper = spawn(await_go_and_count_run, &shared.total);
    nap_up_to(2);
    twill_sem_release(&shared.go, 1);
    dawdle_up_to(200);
    return join(sleeper);
}

static void a_run_next_fiber_is_stolen_or_run(void)
{
    begin(2, 1);
    EXPECT(join(spawn(wake_one_and_dawdle, NULL)) == 1);
    end_runtime();
}

static int pin_and_await_go(void *arg)
{
    EXPECT(twill_pin(1) == 0);
    EXPECT(await_go(arg) == 0);
    return twill_worker_index();
}

static void a_pinned_fiber_wakes_its_own_worker(void)
{
    begin(2, 1);
    twill_fiber *const fiber = spawn(pin_and_await_go, NULL);
    twill_sem_release(&shared.go, 1);
    EXPECT(join(fiber) == 1);
    end_runtime();
}

static void say_go(void)
{
    twill_sem_release(&shared.go, 1);
}

static void await_fiber_and_end(void)
{
    EXPECT(join(spawn(await_go, NULL)) == 0);
    EXPECT(twill_runtime_free(runtime) == 0);
}

static void a_runtime_is_freed_while_an_outside_waker_returns(void)
{
    begin(1, 1);
    RUN_THREADS(await_fiber_and_end, say_go);
    EXPECT(model_live_blocks() == 0);
}

static int await_cancel(void *runs)
{
    uint64_t item;
    EXPECT(twill_chan_recv(shared.chan, &item, TWILL_FOREVER) == -ECANCELED);
    return count_run(runs);
}

static int spawn_one_to_be_cancelled(void *runs)
{
    return twill_spawn(NULL, await_cancel, runs);
}

/* The first post leaves a stack at hand, so that no lock stands in for the fence of the second. */
static void freeing_a_runtime_cancels_fibers_as_they_start(void)
{
    const twill_fn second = model_choose(2) ? await_cancel : spawn_one_to_be_cancelled;
    begin(1 + model_choose(2), 2);
    EXPECT(twill_chan_new(&shared.chan, sizeof(uint64_t), 1) == 0);
    EXPECT(twill_post(runtime, count_run, &shared.runs[0], TWILL_FOREVER) == 0);
    EXPECT(twill_post(runtime, second, &shared.runs[1], TWILL_FOREVER) == 0);
    /* Long enough, at times, for the second to be starting. */
    nap_up_to(32);
    EXPECT(twill_runtime_free(runtime) == 0);
    EXPECT(shared.runs[0] == 1 && shared.runs[1] == 1);
}

static int add_under_the_mutex(void *arg)
{
    (void)arg;
    twill_mutex_lock(&shared.mutex);
    const unsigned before = shared.total;
    (void)twill_sleep(TWILL_MS);
    shared.total = before + 1;
    twill_mutex_unlock(&shared.mutex);
    return 0;
}

static void a_retiring_worker_hands_over_its_fibers_and_timers(void)
{
    begin(2, 1);
    twill_fiber *const first = spawn(add_under_the_mutex, NULL);
    twill_fiber *const second = spawn(add_under_the_mutex, NULL);
    (void)twill_sleep(TWILL_MS);
    EXPECT(twill_runtime_resize(runtime, 1) == 0);
    EXPECT(join(first) == 0 && join(second) == 0 && shared.total == 2);
    end_runtime();
}

static void no_fiber_runs_during_a_pause(void)
{
    begin(1 + model_choose(2), 1);
    /* Time for the workers to fall asleep, so that the pause meets one that is getting up. */
    nap_up_to(8);
    twill_fiber *const fiber = spawn(count_run, &shared.total);
    EXPECT(twill_runtime_pause(runtime, TWILL_FOREVER) == 0);
    shared.total += 2;
    EXPECT(twill_runtime_resume(runtime) == 0);
    (void)join(fiber);
    EXPECT(shared.total == 3);
    end_runtime();
}

static int fail(void *arg)
{
    (void)arg;
    return -EIO;
}

static int run_a_scope(void *arg)
{
    twill_scope *scope;
    EXPECT(twill_scope_open(&scope, NULL) == 0);
    EXPECT(twill_scope_spawn(scope, await_go, arg, TWILL_FOREVER) == 0);
    const int refusal = twill_scope_spawn(scope, fail, arg, TWILL_FOREVER);
    EXPECT(refusal == 0 || refusal == -ECANCELED);
    twill_case only = {.scope = scope, .op = TWILL_SCOPE_ENDS};
    EXPECT(model_choose(2) || (twill_select(&only, 1, TWILL_FOREVER) == 0 && only.result == -EIO));
    return twill_scope_close(scope);
}

static void a_childs_error_cancels_its_scope(void)
{
    begin(2, 1);
    EXPECT(join(spawn(run_a_scope, NULL)) == -EIO);
    end_runtime();
}

static int do_anything(void *runs)
{
    for (unsigned step = 0; step < 3; step++) {
        const unsigned choice = model_choose(4);
        if (choice == 0) {
            (void)twill_yield();
        } else if (choice == 1) {
            (void)twill_sleep(TWILL_MS);
        } else if (choice == 2) {
            (void)add_under_the_mutex(NULL);
        } else if (twill_pin((int)model_choose(2)) == 0) {
            const int worker = twill_worker_index();
            (void)twill_sleep(TWILL_MS);
            EXPECT(twill_worker_index() == worker);
            twill_unpin();
        }
    }
    return count_run(runs);
}

static void any_mix_of_fibers_survives_any_control(void)
{
    twill_fiber *fibers[JOBS];
    begin(2, 1);
    for (unsigned i = 0; i < JOBS; i++)
        fibers[i] = spawn(do_anything, &shared.runs[i]);
    for (unsigned step = 0; step < 4; step++) {
        nap_up_to(16);
        const unsigned choice = model_choose(4);
        if (choice == 0)
            twill_cancel(fibers[model_choose(JOBS)]);
        else if (choice == 1)
            twill_interrupt(fibers[model_choose(JOBS)]);
        else if (choice == 2)
            EXPECT(twill_runtime_resize(runtime, 1 + step % 2) == 0);
        else if (twill_runtime_pause(runtime, model_deadline()) == 0)
            EXPECT(twill_runtime_resume(runtime) == 0);
    }
    for (unsigned i = 0; i < JOBS; i++)
        EXPECT(join(fibers[i]) == 1);
    end_runtime();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_spawn_from_outside_always_finds_a_worker, .threads = 2, .runs = 3000),
        MODEL(posts_through_a_full_queue_all_run, .threads = 2, .runs = 3000),
        MODEL(stolen_fibers_run_once, .threads = 2, .runs = 3000),
        MODEL(fibers_wake_each_other_across_workers, .threads = 2, .runs = 3000),
        MODEL(a_timer_races_a_waker, .threads = 2, .runs = 10000),
        MODEL(a_stacks_next_fiber_has_its_own_timeout, .threads = 2, .runs = 2000),
        MODEL(a_waiting_receiver_is_served_signalled_or_closed_on, .threads = 2, .runs = 10000),
        MODEL(a_run_next_fiber_is_stolen_or_run, .threads = 2, .runs = 10000),
        MODEL(a_pinned_fiber_wakes_its_own_worker, .threads = 2, .runs = 3000),
        MODEL(a_runtime_is_freed_while_an_outside_waker_returns, .threads = 3, .runs = 10000),
        MODEL(freeing_a_runtime_cancels_fibers_as_they_start, .threads = 2, .runs = 10000),
        MODEL(a_retiring_worker_hands_over_its_fibers_and_timers, .threads = 2, .runs = 3000),
        MODEL(no_fiber_runs_during_a_pause, .threads = 2, .runs = 20000),
        MODEL(a_childs_error_cancels_its_scope, .threads = 2, .runs = 3000),
        MODEL(any_mix_of_fibers_survives_any_control, .threads = 4, .runs = 5000),
    };
    return RUN_MODELS(models);
}
