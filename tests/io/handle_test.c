/* A handle's life: closing it under its users, sharing it, and keeping it beyond a runtime. */
#include "fixtures.h"

static int write_a_lot(void *io)
{
    ssize_t result;
    while ((result = twill_write(io, "x", 1, TWILL_FOREVER)) == 1) {
    }
    return (int)result;
}

static void abort_on(struct pair *pair)
{
    twill_fiber *const first = spawn_until_waiting(read_a_byte, pair->near);
    twill_fiber *const in_line = spawn_until_waiting(read_a_byte, pair->near);
    twill_io_abort(pair->near);
    CHECK_EQ(must_join(first), -EBADF);
    CHECK_EQ(must_join(in_line), -EBADF);

    (void)fill(pair->far);
    twill_fiber *const writer = spawn_until_waiting(write_a_lot, pair->far);
    twill_io_abort(pair->far);
    twill_io_abort(pair->far);
    CHECK_EQ(must_join(writer), -EBADF);
    CHECK_EQ(read_a_byte(pair->near), -EBADF);
    CHECK_EQ(twill_io_fd(pair->near), -EBADF);
}

static void abort_fails_current_and_later_calls(void)
{
    for_each_stream(abort_on);
}

static void a_waiter_gets_ebadf_and_the_numbers_next_owner_is_untouched(void)
{
    for (size_t round = test_scaled(500); round > 0; round--) {
        const struct pair old = unix_pair();
        const struct pair fresh = unix_pair();
        const int number = twill_io_fd(old.near);
        /* The copy keeps the old socket alive, so that it can go on to make events. */
        const int copy = dup(number);
        twill_fiber *const waiter = spawn_until_waiting(read_a_byte, old.near);
        CHECK_OK(twill_close(old.near));
        /* It is a higher one if a worker has just taken that number for a ring. */
        twill_io *const heir = must_adopt(fcntl(twill_io_fd(fresh.near), F_DUPFD, number));
        twill_fiber *const reader = must_spawn(read_a_byte, heir);
        say(old.far, "stale");
        CHECK_OK(twill_close(old.far));
        CHECK_EQ(must_join(waiter), -EBADF);
        say(fresh.far, "12");
        CHECK_EQ(must_join(reader), 1);
        hear(heir, "2");
        CHECK_OK(twill_close(heir));
        CHECK_OK(close(copy));
        close_pair(fresh);
    }
}

static int read_and_then_close(void *io)
{
    CHECK_EQ(read_a_byte(io), -EBADF);
    return twill_close(io);
}

static void the_aborted_user_may_close_while_abort_is_still_returning(void)
{
    for (size_t round = test_scaled(2000); round > 0; round--) {
        const struct pair pair = unix_pair();
        twill_fiber *const user = must_spawn(read_and_then_close, pair.near);
        if (round % 2)
            await_waiting(user);
        twill_io_abort(pair.near);
        CHECK_OK(must_join(user));
        CHECK_OK(twill_close(pair.far));
    }
}

static void close_does_not_wait_for_the_peer_even_if_told_to_linger(void)
{
    const struct pair pair = tcp_pair();
    const struct linger for_an_hour = {.l_onoff = 1, .l_linger = 3600};
    CHECK_OK(
        setsockopt(twill_io_fd(pair.far), SOL_SOCKET, SO_LINGER, &for_an_hour, sizeof for_an_hour));
    const size_t sent = fill(pair.far);
    CHECK_OK(twill_close(pair.far));
    char *const received = malloc(sent);
    hear_bytes(pair.near, received, sent);
    free(received);
    CHECK_OK(twill_close(pair.near));
}

static int make_tcp_pair(void *out)
{
    *(struct pair *)out = tcp_pair();
    return 0;
}

static int read_a_short_word(void *io)
{
    char text[16];
    return (int)twill_read(io, text, sizeof text, TWILL_FOREVER);
}

static void read_on(twill_runtime *rt, const struct pair *pair)
{
    twill_fiber *const reader = must_spawn_on(rt, read_a_short_word, pair->near);
    await_waiting(reader);
    say(pair->far, "word");
    CHECK_EQ(must_join(reader), 4);
}

static void a_handle_outlives_one_runtime_and_serves_the_next(void)
{
    struct pair pair;
    CHECK_OK(twill_run(make_tcp_pair, &pair, TWILL_OPTIONS(.workers = 1)));
    for (int generation = 0; generation < 3; generation++) {
        twill_runtime *const rt = must_start_runtime(2);
        read_on(rt, &pair);
        CHECK_OK(twill_runtime_free(rt));
        say(pair.far, "plain");
        hear(pair.near, "plain");
    }
    close_pair(pair);
}

static void runtimes_that_share_a_handle_do_not_rely_on_each_other(void)
{
    twill_runtime *const runtimes[] = {must_start_runtime(1), must_start_runtime(2)};
    const struct pair pair = tcp_pair();
    for (size_t round = 0; round < test_scaled(200); round++) {
        twill_runtime *const resting = runtimes[(round + 1) % 2];
        CHECK_OK(twill_runtime_pause(resting, TWILL_FOREVER));
        read_on(runtimes[round % 2], &pair);
        CHECK_OK(twill_runtime_resume(resting));
    }
    close_pair(pair);
    CHECK_OK(twill_runtime_free(runtimes[0]));
    CHECK_OK(twill_runtime_free(runtimes[1]));
}

static int echo_bytes(void *io)
{
    char byte;
    ssize_t count;
    while ((count = twill_read(io, &byte, 1, TWILL_FOREVER)) == 1)
        CHECK_EQ(twill_write(io, &byte, 1, TWILL_FOREVER), 1);
    return (int)count;
}

static void plain_threads_converse_with_no_runtime_and_can_be_aborted(void)
{
    const struct pair pair = tcp_pair();
    struct test_thread echoer;
    must_start_thread(&echoer, echo_bytes, pair.near);
    for (size_t round = test_scaled(2000); round > 0; round--) {
        say(pair.far, "p");
        hear(pair.far, "p");
    }
    twill_io_abort(pair.near);
    CHECK_EQ(must_join_thread(&echoer), -EBADF);
    close_pair(pair);
}

static void the_thread_that_polls_for_plain_threads_goes_away(void)
{
    const int64_t before = test_open_descriptors();
    const struct pair pair = pipe_pair();
    char byte;
    /* Long enough for it to fall dormant. */
    CHECK_EQ(twill_read(pair.near, &byte, 1, twill_after(250 * TWILL_MS)), -ETIMEDOUT);
    close_pair(pair);
    while (test_open_descriptors() != before)
        CHECK_OK(twill_sleep(10 * TWILL_MS));
}

int main(void)
{
    const struct test tests[] = {
        TEST(the_thread_that_polls_for_plain_threads_goes_away),
        FIBER_TEST(abort_fails_current_and_later_calls, 1),
        FIBER_TEST(abort_fails_current_and_later_calls, 3),
        FIBER_TEST(a_waiter_gets_ebadf_and_the_numbers_next_owner_is_untouched, 1),
        FIBER_TEST(a_waiter_gets_ebadf_and_the_numbers_next_owner_is_untouched, 2),
        FIBER_TEST(the_aborted_user_may_close_while_abort_is_still_returning, 2),
        FIBER_TEST(close_does_not_wait_for_the_peer_even_if_told_to_linger, 1),
        TEST(a_handle_outlives_one_runtime_and_serves_the_next),
        TEST(runtimes_that_share_a_handle_do_not_rely_on_each_other),
        TEST(plain_threads_converse_with_no_runtime_and_can_be_aborted),
    };
    return RUN_TESTS(tests);
}
