/* I/O while workers are busy, stuck, leaving or idle. */
#include "fixtures.h"

enum { CROWD = 200 };

struct errand {
    struct pair pair;
    atomic_bool is_done;
};

static int receive_and_say_so(void *arg)
{
    struct errand *const errand = arg;
    hear(errand->pair.near, "x");
    errand->is_done = true;
    return 0;
}

static int bounce(void *chans)
{
    twill_chan **const both = chans;
    char token;
    while (twill_chan_recv(both[0], &token, TWILL_FOREVER) == 0 &&
           twill_chan_send(both[1], &token, TWILL_FOREVER) == 0) {
    }
    return 0;
}

static void io_goes_on_beside_two_fibers_that_wake_each_other(void)
{
    twill_chan *chans[] = {must_make_chan(1, 1), must_make_chan(1, 1)};
    struct errand errand = {.pair = tcp_pair()};
    twill_fiber *const reader = spawn_until_waiting(receive_and_say_so, &errand);
    twill_fiber *const partner = must_spawn(bounce, (void *)chans);
    CHECK_EQ(write(twill_io_fd(errand.pair.far), "x", 1), 1);
    for (char token = 0; !errand.is_done;) {
        CHECK_OK(twill_chan_send(chans[0], &token, TWILL_FOREVER));
        CHECK_OK(twill_chan_recv(chans[1], &token, TWILL_FOREVER));
    }
    twill_cancel(partner);
    CHECK_OK(must_join(partner));
    CHECK_OK(must_join(reader));
    close_pair(errand.pair);
    twill_chan_free(chans[0]);
    twill_chan_free(chans[1]);
}

/* The reader tends to begin its wait on this worker just before it gets stuck, with no rounds
 * between. */
static void serve_a_stuck_worker(bool blocks)
{
    for (size_t round = test_scaled(60); round > 0; round--) {
        struct errand errand = {.pair = round % 2 ? used_tcp_pair() : unix_pair()};
        twill_fiber *const reader = spawn_until_waiting(receive_and_say_so, &errand);
        CHECK_EQ(write(twill_io_fd(errand.pair.far), "x", 1), 1);
        while (!errand.is_done)
            blocks ? usleep(1000) : sched_yield();
        CHECK_OK(must_join(reader));
        close_pair(errand.pair);
    }
}

static void another_worker_serves_the_sockets_of_one_that_computes(void)
{
    serve_a_stuck_worker(false);
}

static void another_worker_serves_the_sockets_of_one_that_blocks(void)
{
    serve_a_stuck_worker(true);
}

struct crowd {
    struct pair pairs[CROWD];
    twill_fiber *readers[CROWD];
};

static int read_from_last_worker(void *io)
{
    CHECK_OK(twill_pin((int)twill_runtime_workers(twill_runtime_self()) - 1));
    twill_unpin();
    return read_a_byte(io);
}

static void gather(struct crowd *crowd)
{
    for (size_t i = 0; i < CROWD; i++) {
        crowd->pairs[i] = unix_pair();
        crowd->readers[i] = must_spawn(read_from_last_worker, crowd->pairs[i].near);
    }
    for (size_t i = 0; i < CROWD; i++)
        await_waiting(crowd->readers[i]);
}

/* Feeds some readers, cancels some and aborts the rest. */
static void disperse(struct crowd *crowd)
{
    static const int results[] = {1, -ECANCELED, -EBADF};
    for (size_t i = 0; i < CROWD; i++) {
        if (results[i % 3] == 1)
            say(crowd->pairs[i].far, "x");
        else if (results[i % 3] == -ECANCELED)
            twill_cancel(crowd->readers[i]);
        else
            twill_io_abort(crowd->pairs[i].near);
    }
    for (size_t i = 0; i < CROWD; i++) {
        CHECK_EQ(must_join(crowd->readers[i]), results[i % 3]);
        close_pair(crowd->pairs[i]);
    }
}

static void gather_and_disperse(void)
{
    static struct crowd crowd;
    gather(&crowd);
    disperse(&crowd);
}

static void more_operations_than_the_ring_holds_all_complete(void)
{
    run_in_runtime(gather_and_disperse, TWILL_OPTIONS(.workers = 1, .ring_depth = 1));
    run_in_runtime(gather_and_disperse, TWILL_OPTIONS(.workers = 2, .ring_depth = 8));
}

static void operations_survive_the_exit_of_the_thread_that_began_them(void)
{
    static struct crowd crowd;
    twill_runtime *const rt = twill_runtime_self();
    gather(&crowd);
    CHECK_OK(twill_pin((int)twill_runtime_workers(rt) - 1));
    const pid_t last_worker = gettid();
    twill_unpin();
    CHECK_OK(twill_runtime_resize(rt, 1));
    while (tgkill(getpid(), last_worker, 0) == 0)
        CHECK_OK(twill_sleep(TWILL_MS));
    disperse(&crowd);
}

static int read_and_hop(void *io)
{
    char byte;
    for (int hop = 0;; hop++) {
        CHECK_OK(twill_pin(hop % 3));
        twill_unpin();
        const ssize_t result = twill_read(io, &byte, 1, twill_after(hop % 50 * TWILL_US));
        if (result != -ETIMEDOUT)
            return (int)result;
    }
}

static void cancel_hopping_readers(struct pair pair)
{
    for (size_t round = test_scaled(300); round > 0; round--) {
        twill_fiber *const reader = must_spawn(read_and_hop, pair.near);
        CHECK_OK(twill_sleep((int64_t)round * TWILL_US));
        twill_cancel(reader);
        CHECK_EQ(must_join(reader), -ECANCELED);
    }
    say(pair.far, "nobody took this");
    hear(pair.near, "nobody took this");
    close_pair(pair);
}

static void a_fiber_that_moves_between_workers_can_be_cancelled(void)
{
    cancel_hopping_readers(tcp_pair());
    cancel_hopping_readers(unix_pair());
}

static int converse(void *stop)
{
    static atomic_uint talkers;
    const struct pair pair = talkers++ % 2 ? tcp_pair() : unix_pair();
    twill_io *const file = pattern_file(1);
    twill_fiber *const reader = must_spawn(read_pattern, pair.near);
    size_t sent = 0;
    for (; !*(atomic_bool *)stop; sent++) {
        const unsigned char byte = pattern_at(sent);
        CHECK_EQ(twill_write(pair.far, &byte, 1, TWILL_FOREVER), 1);
        CHECK_EQ(twill_pwrite(file, &byte, 1, 0, TWILL_FOREVER), 1);
    }
    CHECK_OK(twill_shutdown(pair.far, SHUT_WR, TWILL_FOREVER));
    CHECK_EQ(must_join(reader), sent);
    close_pair(pair);
    return twill_close(file);
}

static void resizing_under_load_disturbs_no_operation(void)
{
    atomic_bool stop = false;
    twill_fiber *talkers[8];
    for (size_t i = 0; i < COUNT_OF(talkers); i++)
        talkers[i] = must_spawn(converse, &stop);
    struct test_rng rng = test_rng_new(0);
    for (size_t round = test_scaled(300); round > 0; round--) {
        CHECK_OK(twill_runtime_resize(twill_runtime_self(), 1 + test_rng_below(&rng, 4)));
        CHECK_OK(twill_sleep(test_rng_below(&rng, 1000) * TWILL_US));
    }
    stop = true;
    for (size_t i = 0; i < COUNT_OF(talkers); i++)
        CHECK_OK(must_join(talkers[i]));
}

static void a_runtime_that_only_waits_for_io_stops_waking(void)
{
    SKIP_IF(test_is_slowed(), "the tool has threads of its own");
    const struct pair pair = unix_pair();
    twill_runtime *const rt = must_start_runtime(3);
    twill_fiber *const reader = must_spawn_on(rt, read_a_byte, pair.near);
    await_waiting(reader);
    for (int64_t before = -1, now; (now = test_switches_of_other_threads()) != before; before = now)
        CHECK_OK(twill_sleep(300 * TWILL_MS));
    say(pair.far, "x");
    CHECK_EQ(must_join(reader), 1);
    CHECK_OK(twill_runtime_free(rt));
    close_pair(pair);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_runtime_that_only_waits_for_io_stops_waking),
        FIBER_TEST(io_goes_on_beside_two_fibers_that_wake_each_other, 1),
        FIBER_TEST(another_worker_serves_the_sockets_of_one_that_computes, 2),
        FIBER_TEST(another_worker_serves_the_sockets_of_one_that_blocks, 2),
        TEST(more_operations_than_the_ring_holds_all_complete),
        FIBER_TEST(operations_survive_the_exit_of_the_thread_that_began_them, 4),
        FIBER_TEST(a_fiber_that_moves_between_workers_can_be_cancelled, 3),
        FIBER_TEST(resizing_under_load_disturbs_no_operation, 2),
    };
    return RUN_TESTS(tests);
}
