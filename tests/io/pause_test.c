/* A fiber of a paused runtime that only waits in a call on a handle holds up nobody. */
#include "fixtures.h"
#include "support/pausing.h"

static twill_runtime *paused;

static void with_a_runtime_to_pause(const struct test *test)
{
    paused = must_start_runtime(1);
    test_wrap_in_runtime(test);
    CHECK_OK(twill_runtime_free(paused));
}

#define PAUSE_TEST(fn) \
    ((struct test){.name = #fn, .body = (fn), .wrapper = with_a_runtime_to_pause, .parameter = 1})

static void pause_it(void)
{
    CHECK_OK(twill_runtime_pause(paused, TWILL_FOREVER));
}

static void resume_it(void)
{
    CHECK_OK(twill_runtime_resume(paused));
}

static int accept_one(void *listener)
{
    twill_io *connection;
    const int error = twill_accept(listener, &connection, TWILL_FOREVER);
    return error ? error : twill_close(connection);
}

static void connect_once(const struct server *server)
{
    twill_io *client;
    CHECK_OK(twill_connect(&client, server->address, TWILL_FOREVER));
    CHECK_OK(twill_close(client));
}

static void check_accepts(bool client_comes_first)
{
    struct plug plug;
    const struct server server = must_listen("127.0.0.1:0");
    twill_fiber *first = spawn_waiter_on(paused, accept_one, server.listener);
    twill_fiber *in_line = spawn_waiter_on(paused, accept_one, server.listener);
    twill_fiber *outsider = spawn_until_waiting(accept_one, server.listener);
    plug_insert(&plug, paused);
    if (client_comes_first)
        connect_once(&server);
    pause_it();
    if (!client_comes_first) {
        CHECK_EQ(fibers_waiting_in(paused), 2);
        connect_once(&server);
    }
    CHECK_OK(must_join(outsider));
    resume_it();
    plug_remove(&plug);
    connect_once(&server);
    CHECK_OK(must_join(first));
    connect_once(&server);
    CHECK_OK(must_join(in_line));
    CHECK_OK(twill_close(server.listener));
}

static void others_accept_in_place_of_a_paused_runtime(void)
{
    check_accepts(false);
    check_accepts(true);
}

struct reading {
    twill_io *io;
    atomic_bool is_warm;
};

/* Once its runtime has waited for a TCP socket, a read finds it in the epoll set. */
static int warm_up_and_read_a_byte(void *arg)
{
    struct reading *const reading = arg;
    char byte;
    CHECK_EQ(twill_read(reading->io, &byte, 1, twill_after(TWILL_US)), -ETIMEDOUT);
    reading->is_warm = true;
    const ssize_t count = twill_read(reading->io, &byte, 1, TWILL_FOREVER);
    return count == 1 ? byte : (int)count;
}

static void check_reads(struct pair *pair)
{
    char byte;
    struct reading reading = {.io = pair->near};
    twill_fiber *reader = must_spawn_on(paused, warm_up_and_read_a_byte, &reading);
    YIELD_UNTIL(reading.is_warm && fibers_waiting_in(paused) == 1);
    pause_it();
    say(pair->far, "a");
    CHECK_EQ(twill_read(pair->near, &byte, 1, TWILL_FOREVER), 1);
    CHECK_EQ(byte, 'a');
    resume_it();
    say(pair->far, "b");
    CHECK_EQ(must_join(reader), 'b');
}

static void others_read_in_place_of_a_paused_reader(void)
{
    for_each_stream(check_reads);
}

/* A ring may have taken the first byte for it already. Either way each reader gets one. */
static void check_data_before_the_pause(struct pair *pair)
{
    struct plug plug;
    twill_fiber *reader = spawn_waiter_on(paused, read_a_byte, pair->near);
    plug_insert(&plug, paused);
    say(pair->far, "ab");
    pause_it();
    CHECK_EQ(read_a_byte(pair->near), 1);
    resume_it();
    plug_remove(&plug);
    CHECK_EQ(must_join(reader), 1);
    CHECK_EQ(twill_read(pair->near, &(char){0}, 1, TWILL_NOWAIT), -ETIMEDOUT);
}

static void a_reader_whose_data_came_just_before_the_pause_keeps_no_lock(void)
{
    for_each_stream(check_data_before_the_pause);
}

static void check_close(struct pair *pair)
{
    twill_fiber *reader = spawn_waiter_on(paused, read_a_byte, pair->near);
    twill_fiber *in_line = spawn_waiter_on(paused, read_a_byte, pair->near);
    pause_it();
    close_end(&pair->near);
    resume_it();
    CHECK_EQ(must_join(reader), -EBADF);
    CHECK_EQ(must_join(in_line), -EBADF);
}

static void a_close_does_not_wait_for_paused_readers(void)
{
    for_each_stream(check_close);
}

static int await_readable(void *io)
{
    twill_case readable = {.io = io, .op = TWILL_READABLE};
    CHECK_EQ(twill_select(&readable, 1, TWILL_FOREVER), 0);
    return readable.result;
}

static void a_close_does_not_wait_for_a_paused_select(void)
{
    static const twill_io_ops ops = {.size = sizeof ops};
    const struct pair pair = unix_pair();
    twill_io *handles[] = {pair.near, NULL};
    twill_io *bare;
    CHECK_OK(twill_io_new(&bare, &ops, NULL, NULL));
    CHECK_OK(twill_io_new(&handles[1], &ops, NULL, bare));
    for (size_t i = 0; i < COUNT_OF(handles); i++) {
        twill_fiber *selector = spawn_waiter_on(paused, await_readable, handles[i]);
        pause_it();
        CHECK_OK(twill_close(handles[i]));
        resume_it();
        CHECK_EQ(must_join(selector), -EBADF);
    }
    CHECK_OK(twill_close(pair.far));
}

/* It never waits, so it leaves its worker only as a call begins. */
static int read_nothing_until_refused(void *arg)
{
    struct reading *const reading = arg;
    ssize_t result;
    while ((result = twill_read(reading->io, &(char){0}, 0, TWILL_FOREVER)) == 0)
        reading->is_warm = true;
    return (int)result;
}

static void a_close_does_not_wait_for_a_call_that_was_made_to_yield(void)
{
    const struct pair pair = unix_pair();
    struct reading reading = {.io = pair.near};
    twill_fiber *reader = must_spawn_on(paused, read_nothing_until_refused, &reading);
    YIELD_UNTIL(reading.is_warm);
    pause_it();
    close_pair(pair);
    resume_it();
    CHECK_EQ(must_join(reader), -EBADF);
}

static void check_interrupt(struct pair *pair)
{
    struct plug plug;
    twill_fiber *reader = spawn_waiter_on(paused, read_a_byte, pair->near);
    plug_insert(&plug, paused);
    twill_interrupt(reader);
    pause_it();
    resume_it();
    plug_remove(&plug);
    CHECK_EQ(must_join(reader), -EINTR);
}

static void a_pause_loses_no_interrupt(void)
{
    for_each_stream(check_interrupt);
}

static int write_a_byte(void *io)
{
    return (int)twill_write(io, "w", 1, TWILL_FOREVER);
}

static void discard(twill_io *io, size_t count)
{
    static char bytes[1 << 16];
    while (count > 0) {
        const ssize_t got = twill_read(io, bytes, MIN(count, sizeof bytes), TWILL_FOREVER);
        CHECK(got > 0);
        count -= (size_t)got;
    }
}

static void expect_text(twill_io *io, const char *text)
{
    for (char byte; *text; text++) {
        CHECK_EQ(twill_read(io, &byte, 1, TWILL_FOREVER), 1);
        CHECK_EQ(byte, *text);
    }
}

/* Not on TCP, whose buffers may grow once they seem full. */
static void others_write_ahead_of_a_paused_writer_that_has_sent_nothing(void)
{
    const struct pair pairs[] = {unix_pair(), pipe_pair()};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        const size_t filled = fill(pairs[i].far);
        twill_fiber *writer = spawn_waiter_on(paused, write_a_byte, pairs[i].far);
        pause_it();
        discard(pairs[i].near, filled);
        say(pairs[i].far, "o");
        resume_it();
        CHECK_EQ(must_join(writer), 1);
        expect_text(pairs[i].near, "ow");
        close_pair(pairs[i]);
    }
}

static int end_writing(void *io)
{
    return twill_shutdown(io, SHUT_WR, TWILL_FOREVER);
}

static void a_shutdown_waits_for_a_write_that_a_pause_took_the_lock_from(void)
{
    const struct pair pair = unix_pair();
    const size_t filled = fill(pair.far);
    twill_fiber *writer = spawn_waiter_on(paused, write_a_byte, pair.far);
    twill_fiber *ender = spawn_until_blocked(end_writing, pair.far);
    pause_it();
    discard(pair.near, filled);
    CHECK_EQ(twill_join(ender, NULL, twill_after(5 * TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(twill_shutdown(pair.far, SHUT_WR, TWILL_NOWAIT), -ETIMEDOUT);
    resume_it();
    CHECK_EQ(must_join(writer), 1);
    CHECK_OK(must_join(ender));
    expect_text(pair.near, "w");
    CHECK_OK(read_a_byte(pair.near));
    close_pair(pair);
}

enum { LONG_WRITE = 16 << 20 };

static int write_pattern_and_end(void *io)
{
    unsigned char *const bytes = new_pattern(LONG_WRITE);
    CHECK_EQ(twill_write(io, bytes, LONG_WRITE, TWILL_FOREVER), LONG_WRITE);
    free(bytes);
    return twill_close(io);
}

static void check_half_done_write(struct pair *pair)
{
    twill_fiber *writer = must_spawn_on(paused, write_pattern_and_end, pair->far);
    twill_case readable = {.io = pair->near, .op = TWILL_READABLE};
    CHECK_EQ(twill_select(&readable, 1, TWILL_FOREVER), 0);
    pause_it();
    twill_fiber *reader = spawn_until_waiting(read_pattern, pair->near);
    CHECK_EQ(twill_write(pair->far, "o", 1, TWILL_NOWAIT), -ETIMEDOUT);
    pair->far = NULL;
    resume_it();
    CHECK_OK(must_join(writer));
    CHECK_EQ(must_join(reader), LONG_WRITE);
}

static void a_write_that_is_half_done_keeps_its_lock(void)
{
    for_each_stream(check_half_done_write);
}

struct route {
    twill_io *to;
    twill_io *from;
};

static int transfer_a_byte(void *arg)
{
    const struct route *const route = arg;
    return (int)twill_transfer(route->to, route->from, 1, TWILL_FOREVER);
}

static void a_paused_transfer_gives_up_both_handles(void)
{
    const struct pair source = unix_pair();
    const struct pair sink = unix_pair();
    const size_t filled = fill(sink.far);
    say(source.far, "ab");
    twill_fiber *fiber =
        spawn_waiter_on(paused, transfer_a_byte, &(struct route){sink.far, source.near});
    pause_it();
    expect_text(source.near, "a");
    discard(sink.near, filled);
    say(sink.far, "o");
    resume_it();
    CHECK_EQ(must_join(fiber), 1);
    expect_text(sink.near, "ob");
    close_pair(source);
    close_pair(sink);
}

static int write_until_cancelled(void *io)
{
    while (write_a_byte(io) == 1)
        continue;
    return 0;
}

static int read_until_cancelled(void *io)
{
    for (char bytes[4096]; twill_read(io, bytes, sizeof bytes, TWILL_FOREVER) > 0;)
        continue;
    return 0;
}

/* Several writers, so that a ring batches their sends. Writes of one byte are never half done. */
static void check_writes_amid_pauses(twill_io *const *handles, size_t count)
{
    twill_fiber *writers[8];
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        writers[i] = must_spawn_on(paused, write_until_cancelled, handles[i % count]);
    for (size_t round = test_scaled(30); round > 0; round--) {
        CHECK_OK(twill_sleep(100 * TWILL_US));
        pause_it();
        for (size_t i = 0; i < count; i++)
            CHECK_EQ(write_a_byte(handles[i]), 1);
        resume_it();
    }
    for (size_t i = 0; i < COUNT_OF(writers); i++) {
        twill_cancel(writers[i]);
        CHECK_OK(must_join(writers[i]));
    }
}

static void a_file_can_be_written_during_any_pause(void)
{
    twill_io *const file = pattern_file(1);
    check_writes_amid_pauses(&file, 1);
    CHECK_OK(twill_close(file));
}

static void a_socket_can_be_written_during_any_pause(void)
{
    struct pair pairs[4];
    twill_io *ends[COUNT_OF(pairs)];
    twill_fiber *readers[COUNT_OF(pairs)];
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        pairs[i] = tcp_pair();
        ends[i] = pairs[i].far;
        readers[i] = must_spawn(read_until_cancelled, pairs[i].near);
    }
    check_writes_amid_pauses(ends, COUNT_OF(ends));
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        twill_cancel(readers[i]);
        CHECK_OK(must_join(readers[i]));
        close_pair(pairs[i]);
    }
}

int main(void)
{
    const struct test tests[] = {
        PAUSE_TEST(others_accept_in_place_of_a_paused_runtime),
        PAUSE_TEST(others_read_in_place_of_a_paused_reader),
        PAUSE_TEST(a_reader_whose_data_came_just_before_the_pause_keeps_no_lock),
        PAUSE_TEST(a_close_does_not_wait_for_paused_readers),
        PAUSE_TEST(a_close_does_not_wait_for_a_paused_select),
        PAUSE_TEST(a_close_does_not_wait_for_a_call_that_was_made_to_yield),
        PAUSE_TEST(a_pause_loses_no_interrupt),
        PAUSE_TEST(others_write_ahead_of_a_paused_writer_that_has_sent_nothing),
        PAUSE_TEST(a_shutdown_waits_for_a_write_that_a_pause_took_the_lock_from),
        PAUSE_TEST(a_write_that_is_half_done_keeps_its_lock),
        PAUSE_TEST(a_paused_transfer_gives_up_both_handles),
        PAUSE_TEST(a_file_can_be_written_during_any_pause),
        PAUSE_TEST(a_socket_can_be_written_during_any_pause),
    };
    return RUN_TESTS(tests);
}
