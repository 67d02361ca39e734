/* Once a call that gave up has returned, neither the kernel nor twill touches its buffer or frame.
 */
#include <sys/socket.h>

#include "fixtures.h"

enum { ROUNDS = 100, EXIT_SKIPPED = 77, UNTOUCHED = '-' };

struct round {
    struct pair pair;
    atomic_int reader_worker;
    atomic_bool hog_runs;
    atomic_bool is_over;
};

/* Whatever still points into the frames that have returned now meets nonsense. */
static __attribute__((noinline)) void spoil_dead_frames(void)
{
    volatile unsigned char junk[4096];
    for (size_t i = 0; i < sizeof junk; i++)
        junk[i] = 0xa5;
}

static void give_up_a_read(const struct pair *pair, twill_time deadline, int expected)
{
    char given_up = UNTOUCHED;
    CHECK_EQ(twill_read(pair->near, &given_up, 1, deadline), expected);
    spoil_dead_frames();
    CHECK_EQ(send(twill_io_fd(pair->far), "x", 1, 0), 1);
    hear(pair->near, "x");
    CHECK_EQ(given_up, UNTOUCHED);
}

static void a_read_that_times_out_leaves_its_buffer_alone(void)
{
    const struct pair pair = unix_pair();
    for (unsigned i = 0; i < ROUNDS; i++)
        give_up_a_read(&pair, twill_after(200 * TWILL_US), -ETIMEDOUT);
    close_pair(pair);
}

static int read_until_interrupted(void *arg)
{
    struct round *const round = arg;
    round->reader_worker = twill_worker_index();
    give_up_a_read(&round->pair, TWILL_FOREVER, -EINTR);
    round->is_over = true;
    return 0;
}

static int hog_the_readers_worker(void *arg)
{
    struct round *const round = arg;
    CHECK_OK(twill_pin(round->reader_worker));
    round->hog_runs = true;
    SPIN_UNTIL(round->is_over);
    return 0;
}

/* A ring's completion comes by way of the thread that submitted, and so here it comes late. */
static void a_read_that_ends_on_another_worker_awaits_its_completion(void)
{
    const struct pair pair = unix_pair();
    for (unsigned i = 0; i < ROUNDS; i++) {
        struct round round = {.pair = pair};
        twill_fiber *const reader = spawn_until_waiting(read_until_interrupted, &round);
        CHECK_OK(twill_pin(1 - round.reader_worker));
        twill_fiber *const hog = must_spawn(hog_the_readers_worker, &round);
        YIELD_UNTIL(round.hog_runs);
        twill_interrupt(reader);
        CHECK_OK(must_join(reader));
        CHECK_OK(must_join(hog));
        twill_unpin();
    }
    close_pair(pair);
}

int main(void)
{
    twill_runtime *runtime;
    const int refusal = twill_runtime_new(&runtime, NULL);
    if (refusal == -ENOSYS || refusal == -EPERM || refusal == -EOPNOTSUPP)
        return EXIT_SKIPPED;
    CHECK_OK(refusal);
    CHECK_OK(twill_runtime_free(runtime));

    const struct test tests[] = {
        FIBER_TEST(a_read_that_times_out_leaves_its_buffer_alone, 1),
        FIBER_TEST(a_read_that_ends_on_another_worker_awaits_its_completion, 2),
    };
    return RUN_TESTS(tests);
}
