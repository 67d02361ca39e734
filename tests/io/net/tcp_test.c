/* Reads and writes on a TCP connection that is in use, which take a path of their own. */
#include <signal.h>

#include "io/fixtures.h"
#include "io/handle.h"
#include "io/reactor/poller.h"
#include "runtime/runtime.h"

/* Several times what one poll takes. */
enum { CROWD = 300 };

static int read_a_word(void *io)
{
    char text[16];
    return (int)twill_read(io, text, sizeof text, TWILL_FOREVER);
}

struct detour {
    twill_io *io;
    atomic_bool has_given_up;
};

static int give_up_and_sleep(void *arg)
{
    struct detour *const detour = arg;
    CHECK_EQ(read_a_word(detour->io), -EINTR);
    detour->has_given_up = true;
    return twill_sleep(3600 * TWILL_SEC);
}

static void data_for_a_read_that_gave_up_does_not_end_the_fibers_next_wait(void)
{
    const struct pair pair = used_tcp_pair();
    struct detour detour = {.io = pair.near};
    twill_fiber *const reader = spawn_until_waiting(give_up_and_sleep, &detour);
    twill_interrupt(reader);
    YIELD_UNTIL(detour.has_given_up);
    await_waiting(reader);
    const struct readiness *const readiness = pair.near->readiness;
    const uint64_t edges = readiness_edges(readiness, SIDE_READ);
    say(pair.far, "late");
    YIELD_UNTIL(readiness_edges(readiness, SIDE_READ) != edges);
    twill_cancel(reader);
    CHECK_EQ(must_join(reader), -ECANCELED);
    hear(pair.near, "late");
    close_pair(pair);
}

static int await_readable(void *io)
{
    twill_case readable = {.op = TWILL_READABLE, .io = io};
    return twill_select(&readable, 1, TWILL_FOREVER);
}

static void one_event_wakes_both_a_reader_and_a_select(void)
{
    const struct pair pair = used_tcp_pair();
    twill_fiber *const reader = spawn_until_waiting(read_a_byte, pair.near);
    twill_fiber *const selector = spawn_until_waiting(await_readable, pair.near);
    say(pair.far, "xy");
    CHECK_EQ(must_join(reader), 1);
    CHECK_EQ(must_join(selector), 0);
    close_pair(pair);
}

static void two_handles_on_one_descriptor_both_hear_of_it(void)
{
    const struct pair pair = used_tcp_pair();
    twill_io twin;
    io_init(&twin, pair.near->fd, IO_TCP, pair.near->readiness);
    twill_fiber *const first = spawn_until_waiting(read_a_byte, pair.near);
    twill_fiber *const quitter = spawn_until_waiting(read_a_byte, &twin);
    twill_cancel(quitter);
    CHECK_EQ(must_join(quitter), -ECANCELED);
    twill_fiber *const second = spawn_until_waiting(read_a_byte, &twin);
    say(pair.far, "xy");
    CHECK_EQ(must_join(first), 1);
    CHECK_EQ(must_join(second), 1);
    close_pair(pair);
}

static int echo_words(void *io)
{
    char text[16];
    ssize_t count;
    while ((count = twill_read(io, text, sizeof text, TWILL_FOREVER)) > 0)
        CHECK_EQ(twill_write(io, text, (size_t)count, TWILL_FOREVER), count);
    return (int)count;
}

/* Each word is the last until it is answered, so one edge missed is a hang. */
static void no_edge_is_missed_as_a_reader_goes_to_sleep(void)
{
    const struct pair pair = tcp_pair();
    twill_fiber *const echoer = must_spawn(echo_words, pair.near);
    for (size_t round = test_scaled(20000); round > 0; round--) {
        say(pair.far, "p");
        CHECK_EQ(read_a_word(pair.far), 1);
    }
    twill_io_abort(pair.near);
    CHECK_EQ(must_join(echoer), -EBADF);
    close_pair(pair);
}

static void a_crowd_is_served_by_a_worker_that_never_idles(void)
{
    static struct pair pairs[CROWD];
    static twill_fiber *readers[CROWD];
    for (size_t i = 0; i < CROWD; i++) {
        pairs[i] = used_tcp_pair();
        readers[i] = spawn_until_waiting(read_a_word, pairs[i].near);
    }
    for (size_t i = 0; i < CROWD; i++)
        CHECK_EQ(write(twill_io_fd(pairs[i].far), "word", 4), 4);
    for (size_t i = 0; i < CROWD; i++)
        YIELD_UNTIL(!verdict_is_open(&readers[i]->verdict));
    for (size_t i = 0; i < CROWD; i++) {
        CHECK_EQ(must_join(readers[i]), 4);
        close_pair(pairs[i]);
    }
}

static int say_a_word(void *io)
{
    say(io, "word");
    return 0;
}

/* Fibers that are always ready, so that a send looks like the first of a batch. */
struct company {
    twill_fiber *fibers[4];
    atomic_uint started;
    atomic_bool is_dismissed;
};

static int keep_yielding(void *arg)
{
    struct company *const company = arg;
    company->started++;
    YIELD_UNTIL(company->is_dismissed);
    return 0;
}

static void gather(struct company *company)
{
    for (size_t i = 0; i < COUNT_OF(company->fibers); i++)
        company->fibers[i] = must_spawn(keep_yielding, company);
    YIELD_UNTIL(company->started == COUNT_OF(company->fibers));
}

static void dismiss(struct company *company)
{
    company->is_dismissed = true;
    for (size_t i = 0; i < COUNT_OF(company->fibers); i++)
        CHECK_OK(must_join(company->fibers[i]));
}

static uint64_t submissions_for_a_write(const struct pair *pair)
{
    const struct scheduler *const scheduler = &twill_runtime_self()->scheduler;
    const uint64_t before = io_poller_counts(scheduler).submissions;
    say(pair->far, "word");
    hear(pair->near, "word");
    return io_poller_counts(scheduler).submissions - before;
}

static void only_the_uring_backend_batches_writes_and_only_among_ready_fibers(void)
{
    const int asked = twill_runtime_backend(twill_runtime_self(), NULL);
    const struct pair pair = used_tcp_pair();
    struct company company = {0};
    CHECK_EQ(submissions_for_a_write(&pair), 0);
    gather(&company);
    CHECK_EQ(submissions_for_a_write(&pair), asked == TWILL_BACKEND_URING);
    dismiss(&company);
    close_pair(pair);
}

static void a_write_that_finds_no_room_keeps_its_deadline(void)
{
    const struct pair pair = used_tcp_pair();
    struct company company = {0};
    gather(&company);
    ssize_t result;
    do
        (void)fill(pair.far);
    while ((result = twill_write(pair.far, "x", 1, twill_after(TWILL_MS))) == 1);
    CHECK_EQ(result, -ETIMEDOUT);
    dismiss(&company);
    close_pair(pair);
}

static void a_batched_write_goes_on_after_a_short_send_and_raises_no_sigpipe(void)
{
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    struct pair pair = used_tcp_pair();
    struct company company = {0};
    gather(&company);
    const size_t size = 16 << 20;
    unsigned char *const bytes = new_pattern(size);
    twill_fiber *const reader = must_spawn(read_pattern, pair.near);
    CHECK_EQ(twill_write(pair.far, bytes, size, TWILL_FOREVER), size);
    CHECK_OK(twill_shutdown(pair.far, SHUT_WR, TWILL_FOREVER));
    CHECK_EQ(twill_write(pair.far, "x", 1, TWILL_FOREVER), -EPIPE);
    dismiss(&company);
    CHECK_EQ(must_join(reader), size);
    free(bytes);
    close_pair(pair);
}

/* The writer tends to queue its send on this worker just before it gets stuck. */
static void another_worker_sends_what_a_stuck_one_has_queued(void)
{
    const struct pair pair = used_tcp_pair();
    struct pollfd arrival = {.fd = twill_io_fd(pair.near), .events = POLLIN};
    for (size_t round = test_scaled(60); round > 0; round--) {
        struct company company = {0};
        gather(&company);
        twill_fiber *const writer = must_spawn(say_a_word, pair.far);
        CHECK_OK(twill_yield());
        company.is_dismissed = true;
        SPIN_UNTIL(poll(&arrival, 1, 0) == 1);
        dismiss(&company);
        CHECK_OK(must_join(writer));
        hear(pair.near, "word");
    }
    close_pair(pair);
}

static void bad_buffers_are_refused_and_empty_ones_do_nothing(void)
{
    const struct pair pair = used_tcp_pair();
    char byte = 0;
    CHECK_EQ(twill_read(pair.near, NULL, 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_write(pair.near, NULL, 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_read(pair.near, &byte, SIZE_MAX, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_write(pair.near, &byte, SIZE_MAX, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_read(pair.near, &byte, 0, TWILL_FOREVER), 0);
    CHECK_EQ(twill_write(pair.near, &byte, 0, TWILL_FOREVER), 0);
    close_pair(pair);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(data_for_a_read_that_gave_up_does_not_end_the_fibers_next_wait, 1),
        FIBER_TEST(one_event_wakes_both_a_reader_and_a_select, 1),
        FIBER_TEST(two_handles_on_one_descriptor_both_hear_of_it, 1),
        FIBER_TEST(no_edge_is_missed_as_a_reader_goes_to_sleep, 1),
        FIBER_TEST(no_edge_is_missed_as_a_reader_goes_to_sleep, 3),
        FIBER_TEST(a_crowd_is_served_by_a_worker_that_never_idles, 1),
        FIBER_TEST(only_the_uring_backend_batches_writes_and_only_among_ready_fibers, 1),
        FIBER_TEST(a_write_that_finds_no_room_keeps_its_deadline, 1),
        FIBER_TEST(a_batched_write_goes_on_after_a_short_send_and_raises_no_sigpipe, 1),
        FIBER_TEST(another_worker_sends_what_a_stuck_one_has_queued, 2),
        FIBER_TEST(bad_buffers_are_refused_and_empty_ones_do_nothing, 1),
    };
    return RUN_TESTS(tests);
}
