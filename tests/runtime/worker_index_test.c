/* State that is indexed by twill_worker_index stays in bounds, and has one user at a time. */
#include "inspect/logged.h"
#include "runtime/stuck.h"

enum { WORKERS = 2 };

static struct {
    atomic_bool is_in_use;
    long uses; /* plain, so that ThreadSanitizer checks the order between users */
} states[WORKERS];

static atomic_long all_uses;

static void use_state(int index, unsigned blocked_us)
{
    CHECK(index >= 0 && index < WORKERS);
    CHECK(!atomic_exchange_explicit(&states[index].is_in_use, true, memory_order_relaxed));
    states[index].uses++;
    if (blocked_us > 0)
        usleep(blocked_us);
    atomic_store_explicit(&states[index].is_in_use, false, memory_order_relaxed);
    atomic_fetch_add_explicit(&all_uses, 1, memory_order_relaxed);
}

static int use_state_in_every_way(void *stream)
{
    struct test_rng rng = test_rng_new(*(const unsigned *)stream);
    for (size_t left = test_scaled(60); left > 0; left--) {
        const unsigned blocked_us = test_rng_one_in(&rng, 4) ? test_rng_below(&rng, 2500) : 0;
        const int named = (int)test_rng_below(&rng, WORKERS);
        switch (test_rng_below(&rng, 5)) {
        case 0:
            usleep(blocked_us);
            use_state(twill_worker_index(), 0);
            break;
        case 1:
            CHECK_OK(twill_pin(named));
            use_state(named, blocked_us);
            twill_unpin();
            break;
        case 2: {
            const int before = named ? twill_worker_index() : -1;
            CHECK_OK(twill_pin(TWILL_HERE));
            const int kept = named ? before : twill_worker_index();
            CHECK_OK(twill_sleep(100 * TWILL_US));
            use_state(kept, blocked_us);
            CHECK_EQ(twill_worker_index(), kept);
            twill_unpin();
            break;
        }
        default:
            use_state(twill_worker_index(), blocked_us);
        }
        CHECK_OK(twill_yield());
    }
    return 0;
}

static void fibers_that_block_with_and_without_their_index_never_share_one(void)
{
    twill_fiber *fibers[12];
    unsigned streams[COUNT_OF(fibers)];
    for (unsigned i = 0; i < COUNT_OF(fibers); i++) {
        streams[i] = i;
        fibers[i] = must_spawn(use_state_in_every_way, &streams[i]);
    }
    for (unsigned i = 0; i < COUNT_OF(fibers); i++)
        CHECK_OK(must_join(fibers[i]));
    CHECK_EQ(states[0].uses + states[1].uses, all_uses);
}

static int report_index(void *unused)
{
    (void)unused;
    const pid_t thread = gettid();
    const int index = twill_worker_index();
    CHECK_EQ(gettid(), thread);
    return index;
}

static atomic_int held_index;

static int block_with_index(void *unused)
{
    held_index = twill_worker_index();
    return block_in_kernel(unused);
}

static void a_spare_borrows_the_index_of_a_stuck_fiber_that_never_asked(void)
{
    twill_runtime *const runtime = must_start_runtime(WORKERS);
    get_stuck(runtime, block_with_index, 1, 1);
    get_stuck(runtime, block_in_kernel, 1, 2);
    CHECK_EQ(twill_call(runtime, report_index, NULL), 1 - held_index);
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
}

static void with_every_index_held_only_those_who_ask_wait_and_that_is_reported(void)
{
    twill_runtime *const runtime = must_start_runtime(WORKERS);
    start_logging();
    get_stuck(runtime, block_with_index, WORKERS, WORKERS);
    twill_fiber *const askers[] = {must_spawn_on(runtime, report_index, NULL),
                                   must_spawn_on(runtime, report_index, NULL)};
    while (reports == 0)
        CHECK_OK(twill_sleep(5 * TWILL_MS));
    CHECK_OK(twill_call(runtime, do_nothing, NULL));
    CHECK_EQ(twill_join(askers[0], NULL, TWILL_NOWAIT), -ETIMEDOUT);
    release_stuck();
    for (size_t i = 0; i < COUNT_OF(askers); i++)
        CHECK_LE(must_join(askers[i]), WORKERS - 1);
    CHECK_OK(twill_runtime_free(runtime));
    twill_set_log_hook(NULL, NULL);
    CHECK_EQ(reports, 1);
    CHECK_CONTAINS(logged, "worker index");
    CHECK_CONTAINS(logged, has_backtraces() ? "block_with_index" : "running");
}

static int pin_to_own_index(void *unused)
{
    const pid_t thread = gettid();
    const int index = twill_worker_index();
    CHECK_OK(twill_pin(index));
    CHECK_OK(twill_yield());
    CHECK(gettid() == thread && twill_worker_index() == index);
    CHECK_EQ(twill_pin(1 - index), -EBUSY);
    return unused != NULL;
}

static void a_pin_to_a_borrowed_index_stays_on_the_spare(void)
{
    twill_runtime *const runtime = must_start_runtime(WORKERS);
    get_stuck(runtime, block_in_kernel, WORKERS, WORKERS);
    CHECK_OK(twill_call(runtime, pin_to_own_index, NULL));
    release_stuck();
    CHECK_OK(twill_runtime_free(runtime));
}

static int use_state_until_set(void *flag)
{
    while (!*(atomic_bool *)flag) {
        use_state(twill_worker_index(), 0);
        compute_for(20 * TWILL_US);
        CHECK_OK(twill_yield());
    }
    return 0;
}

static void a_line_for_an_index_that_keeps_moving_calls_up_no_crowd(void)
{
    SKIP_IF(test_is_slowed(), "the tool's own locks make threads that compute look blocked");
    twill_runtime *const runtime = must_start_runtime(WORKERS);
    atomic_bool stop = false;
    twill_fiber *users[300];
    get_stuck(runtime, block_in_kernel, 16, 16);
    for (size_t i = 0; i < COUNT_OF(users); i++)
        users[i] = must_spawn_on(runtime, use_state_until_set, &stop);
    release_stuck();
    CHECK_OK(twill_sleep(300 * TWILL_MS));
    while (test_threads() > 32)
        CHECK_OK(twill_sleep(5 * TWILL_MS));
    stop = true;
    for (size_t i = 0; i < COUNT_OF(users); i++)
        CHECK_OK(must_join(users[i]));
    CHECK_OK(twill_runtime_free(runtime));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(fibers_that_block_with_and_without_their_index_never_share_one, WORKERS),
        TEST(a_spare_borrows_the_index_of_a_stuck_fiber_that_never_asked),
        TEST(with_every_index_held_only_those_who_ask_wait_and_that_is_reported),
        TEST(a_pin_to_a_borrowed_index_stays_on_the_spare),
        TEST(a_line_for_an_index_that_keeps_moving_calls_up_no_crowd),
    };
    return RUN_TESTS(tests);
}
