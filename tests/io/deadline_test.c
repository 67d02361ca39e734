/* Deadlines, cancellation and interrupts, and that none of them loses anything. */
#include "fixtures.h"
#include "support/usage.h"

enum { MORE_THAN_FITS = 32 << 20 };

static void timeouts_on(struct pair *pair)
{
    char byte;
    const twill_time deadline = twill_after(2 * TWILL_MS);
    CHECK_EQ(twill_read(pair->near, &byte, 1, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_read(pair->near, &byte, 1, -5), -ETIMEDOUT);
    CHECK_EQ(twill_read(pair->near, &byte, 1, deadline), -ETIMEDOUT);
    CHECK_GE(twill_now(), deadline);
}

static void a_read_of_nothing_times_out_and_not_early(void)
{
    for_each_stream(timeouts_on);
}

/* Without entering twill, so that on one worker no event is seen. */
static void send_unnoticed(const struct pair *pair, const char *text)
{
    CHECK_EQ(write(twill_io_fd(pair->far), text, strlen(text)), strlen(text));
    CHECK_EQ(poll(&(struct pollfd){.fd = twill_io_fd(pair->near), .events = POLLIN}, 1, -1), 1);
}

static void late_reads_on(struct pair *pair)
{
    const twill_time deadlines[] = {TWILL_FOREVER, TWILL_NOWAIT, 2, -1};
    char text[8];
    for (size_t i = 0; i < COUNT_OF(deadlines); i++) {
        send_unnoticed(pair, "x");
        CHECK_EQ(twill_read(pair->near, text, sizeof text, deadlines[i]), 1);
    }
    CHECK_EQ(twill_write(pair->far, "x", 1, 2), 1);
}

static void a_call_that_can_complete_does_however_late(void)
{
    for_each_stream(late_reads_on);
}

static int read_once_cancelled(void *arg)
{
    const struct pair *const pair = arg;
    char byte;
    CHECK_EQ(read_a_byte(pair->near), -ECANCELED);
    send_unnoticed(pair, "ab");
    CHECK_EQ(read_a_byte(pair->near), -ECANCELED);
    CHECK_EQ(twill_write(pair->far, "x", 1, TWILL_FOREVER), -ECANCELED);
    CHECK_EQ(twill_read(pair->near, &byte, 1, TWILL_NOWAIT), 1);
    twill_shield();
    hear(pair->near, "b");
    twill_unshield();
    return 0;
}

static void cancellation_on(struct pair *pair)
{
    twill_fiber *const reader = spawn_until_waiting(read_once_cancelled, pair);
    twill_cancel(reader);
    CHECK_OK(must_join(reader));
}

static void cancellation_ends_a_wait_and_refuses_later_calls(void)
{
    for_each_stream(cancellation_on);
}

static int read_with_interrupt_pending(void *arg)
{
    const struct pair *const pair = arg;
    char text[8];
    for (int round = 0; round < 2; round++) {
        send_unnoticed(pair, "x");
        CHECK_EQ(twill_read(pair->near, text, sizeof text, TWILL_FOREVER), 1);
    }
    CHECK_EQ(read_a_byte(pair->near), -EINTR);
    CHECK_EQ(twill_read(pair->near, text, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    return 0;
}

static void interrupt_on(struct pair *pair)
{
    twill_fiber *const reader = must_spawn(read_with_interrupt_pending, pair);
    twill_interrupt(reader);
    CHECK_OK(must_join(reader));
}

static void an_interrupt_is_kept_for_the_first_call_that_has_to_wait(void)
{
    for_each_stream(interrupt_on);
}

static void a_write_that_times_out_on(struct pair *pair)
{
    unsigned char *const bytes = new_pattern(MORE_THAN_FITS);
    const ssize_t count = twill_write(pair->far, bytes, MORE_THAN_FITS, twill_after(TWILL_MS));
    CHECK(count > 0 && count < MORE_THAN_FITS);
    close_end(&pair->far);
    CHECK_EQ(read_pattern(pair->near), count);
    free(bytes);
}

static void a_write_that_times_out_counts_exactly_what_it_sent(void)
{
    for_each_stream(a_write_that_times_out_on);
}

static void a_write_to_a_full_half_closed_socket_times_out(void)
{
    const struct pair pair = unix_pair();
    CHECK_GE(fill(pair.far), 1);
    CHECK_OK(twill_shutdown(pair.near, SHUT_WR, TWILL_FOREVER));
    const struct iovec two[] = {{&(char){'x'}, 1}, {&(char){'y'}, 1}};
    const int64_t threads = test_threads();
    for (twill_time patience = 0; patience < TWILL_MS; patience = 2 * patience + 1) {
        CHECK_EQ(twill_write(pair.far, "x", 1, twill_after(patience)), -ETIMEDOUT);
        CHECK_EQ(twill_writev(pair.far, two, 2, twill_after(patience)), -ETIMEDOUT);
    }
    /* Or each client that stops writing and does not read would cost a server a thread. */
    CHECK_LE(test_threads(), threads);
    close_pair(pair);
}

static void a_read_times_out_beside_an_error_queue(void)
{
    SKIP_WITHOUT_TIMESTAMPS();
    /* Of these, the uring backend leaves a message's receive on TCP waiting on a ring. */
    const struct pair udp = udp_pair_with_a_timestamp();
    const struct pair tcp = tcp_pair();
    queue_a_timestamp(tcp.near);
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1}, .msg_iovlen = 1};
    for (twill_time patience = 0; patience < TWILL_MS; patience = 2 * patience + 1) {
        CHECK_EQ(twill_read(udp.near, &(char){0}, 1, twill_after(patience)), -ETIMEDOUT);
        CHECK_EQ(twill_recvmsg(tcp.near, &message, 0, twill_after(patience)), -ETIMEDOUT);
    }
    close_pair(udp);
    close_pair(tcp);
}

/* Returns what the write after a short one gives. */
static int write_until_stopped(void *io)
{
    static char zeros[MORE_THAN_FITS];
    const ssize_t count = twill_write(io, zeros, sizeof zeros, TWILL_FOREVER);
    CHECK(count > 0 && count < MORE_THAN_FITS);
    return (int)twill_write(io, "x", 1, TWILL_FOREVER);
}

static void what_cuts_a_write_short_is_reported_by_the_next(void)
{
    const int causes[] = {-EINTR, -ECANCELED, -ECONNRESET};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        struct pair pair = tcp_pair();
        twill_fiber *const writer = must_spawn(write_until_stopped, pair.far);
        CHECK_EQ(read_a_byte(pair.near), 1);
        if (causes[i] == -EINTR)
            twill_interrupt(writer);
        else if (causes[i] == -ECANCELED)
            twill_cancel(writer);
        else
            close_end(&pair.near);
        CHECK_EQ(must_join(writer), causes[i]);
        close_pair(pair);
    }
}

struct harried {
    twill_io *io;
    size_t size;
    atomic_bool is_done;
};

static twill_time soon(struct test_rng *rng)
{
    return twill_after(test_rng_below(rng, 60) * TWILL_US);
}

static int read_impatiently(void *arg)
{
    struct harried *const self = arg;
    struct test_rng rng = test_rng_new(1);
    unsigned char buffer[64];
    size_t total = 0;
    for (ssize_t count; (count = twill_read(self->io, buffer, sizeof buffer, soon(&rng)));) {
        CHECK(count > 0 || count == -ETIMEDOUT || count == -EINTR);
        if (count > 0) {
            check_pattern(buffer, (size_t)count, total);
            total += (size_t)count;
        }
    }
    self->is_done = true;
    return (int)total;
}

static int write_impatiently(void *arg)
{
    struct harried *const self = arg;
    struct test_rng rng = test_rng_new(2);
    unsigned char *const bytes = new_pattern(self->size);
    for (size_t sent = 0; sent < self->size;) {
        const size_t piece = 1 + test_rng_below(&rng, 40);
        const ssize_t count =
            twill_write(self->io, bytes + sent, MIN(piece, self->size - sent), soon(&rng));
        CHECK(count > 0 || count == -ETIMEDOUT || count == -EINTR);
        sent += count > 0 ? (size_t)count : 0;
        (void)twill_sleep_until(soon(&rng));
    }
    free(bytes);
    return twill_close(self->io);
}

static void racing_on(struct pair *pair)
{
    struct harried reading = {.io = pair->near};
    struct harried writing = {.io = pair->far, .size = test_scaled(100000)};
    pair->far = NULL;
    twill_fiber *const fibers[] = {must_spawn(read_impatiently, &reading),
                                   must_spawn(write_impatiently, &writing)};
    struct test_rng rng = test_rng_new(3);
    while (!reading.is_done) {
        twill_interrupt(fibers[test_rng_below(&rng, 2)]);
        CHECK_OK(twill_sleep_until(soon(&rng)));
    }
    CHECK_EQ(must_join(fibers[0]), writing.size);
    CHECK_OK(must_join(fibers[1]));
}

static void no_byte_is_lost_when_timeouts_and_interrupts_race_with_data(void)
{
    for_each_stream(racing_on);
}

struct acceptance {
    twill_io *listener;
    twill_io *client;
};

static int accept_one(void *arg)
{
    struct acceptance *const acceptance = arg;
    return twill_accept(acceptance->listener, &acceptance->client, TWILL_FOREVER);
}

static void no_client_is_lost_when_an_accept_is_cancelled_as_it_connects(void)
{
    const struct server server = must_listen("127.0.0.1:0");
    for (size_t round = test_scaled(500); round > 0; round--) {
        struct acceptance acceptance = {server.listener, NULL};
        twill_fiber *const acceptor = spawn_until_waiting(accept_one, &acceptance);
        if (round % 2)
            twill_cancel(acceptor);
        struct pair pair;
        CHECK_OK(twill_connect(&pair.far, server.address, TWILL_FOREVER));
        twill_cancel(acceptor);
        const int result = must_join(acceptor);
        CHECK_EQ(result, acceptance.client ? 0 : -ECANCELED);
        if (result)
            CHECK_OK(accept_one(&acceptance));
        pair.near = acceptance.client;
        say(pair.far, "me");
        hear(pair.near, "me");
        close_pair(pair);
    }
    CHECK_OK(twill_close(server.listener));
}

static void cancelled_accepts_leak_no_descriptor(void)
{
    const int64_t before = test_open_descriptors();
    run_in_runtime(no_client_is_lost_when_an_accept_is_cancelled_as_it_connects,
                   TWILL_OPTIONS(.workers = 2));
    CHECK_EQ(test_open_descriptors(), before);
}

int main(void)
{
    const struct test tests[] = {
        TEST(cancelled_accepts_leak_no_descriptor),
        FIBER_TEST(no_client_is_lost_when_an_accept_is_cancelled_as_it_connects, 1),
        FIBER_TEST(a_read_of_nothing_times_out_and_not_early, 1),
        TEST(a_read_of_nothing_times_out_and_not_early),
        FIBER_TEST(a_call_that_can_complete_does_however_late, 1),
        TEST(a_call_that_can_complete_does_however_late),
        FIBER_TEST(cancellation_ends_a_wait_and_refuses_later_calls, 2),
        FIBER_TEST(an_interrupt_is_kept_for_the_first_call_that_has_to_wait, 1),
        FIBER_TEST(a_write_that_times_out_counts_exactly_what_it_sent, 1),
        FIBER_TEST(a_write_to_a_full_half_closed_socket_times_out, 1),
        FIBER_TEST(a_read_times_out_beside_an_error_queue, 1),
        FIBER_TEST(what_cuts_a_write_short_is_reported_by_the_next, 2),
        FIBER_TEST(no_byte_is_lost_when_timeouts_and_interrupts_race_with_data, 1),
        FIBER_TEST(no_byte_is_lost_when_timeouts_and_interrupts_race_with_data, 3),
    };
    return RUN_TESTS(tests);
}
