/* twill_poll, and select's cases on handles and descriptors. */
#include "fixtures.h"

static int poll_for_input(void *fd)
{
    struct pollfd entry = {.fd = *(int *)fd, .events = POLLIN};
    CHECK_EQ(twill_poll(&entry, 1, TWILL_FOREVER), 1);
    return entry.revents;
}

static void poll_keeps_no_state_when_a_number_is_reused(void)
{
    for (size_t round = test_scaled(200); round > 0; round--) {
        int ends[2];
        CHECK_OK(pipe(ends));
        twill_fiber *const quitter = spawn_until_waiting(poll_for_input, &ends[0]);
        twill_fiber *const stayer = spawn_until_waiting(poll_for_input, &ends[0]);
        struct pollfd entry = {.fd = ends[0], .events = POLLIN};
        CHECK_EQ(twill_poll(&entry, 1, twill_after(10 * TWILL_US)), -ETIMEDOUT);
        CHECK_EQ(write(ends[1], "x", 1), 1);
        CHECK_EQ(must_join(quitter), POLLIN);
        CHECK_EQ(must_join(stayer), POLLIN);
        CHECK_EQ(poll_for_input(&ends[0]), POLLIN);
        CHECK_OK(close(ends[0]));
        CHECK_OK(close(ends[1]));
    }
}

static int close_descriptor(void *fd)
{
    return close(*(int *)fd);
}

static void poll_takes_what_poll_takes(void)
{
    int ends[2];
    CHECK_OK(pipe(ends));
    twill_io *const file = pattern_file(1);
    struct pollfd entries[9] = {{.fd = -1, .events = POLLIN}, {.fd = twill_io_fd(file)}};
    for (size_t i = 2; i < COUNT_OF(entries); i++)
        entries[i] = (struct pollfd){.fd = ends[0]};
    CHECK_EQ(twill_poll(NULL, 0, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_EQ(twill_poll(NULL, 1, TWILL_FOREVER), -EINVAL);
    CHECK_EQ(twill_poll(entries, COUNT_OF(entries), TWILL_NOWAIT), -ETIMEDOUT);
    twill_fiber *const closer = must_spawn(close_descriptor, &ends[1]);
    CHECK_EQ(twill_poll(entries, COUNT_OF(entries), TWILL_FOREVER), 7);
    CHECK_EQ(entries[8].revents, POLLHUP);
    CHECK_OK(must_join(closer));
    CHECK_OK(close(ends[0]));
    CHECK_EQ(poll_for_input(&ends[0]), POLLNVAL);
    CHECK_OK(twill_close(file));
}

static void polling_a_handles_descriptor_does_not_disturb_the_handle(void)
{
    const struct pair pair = tcp_pair();
    twill_fiber *const reader = spawn_until_waiting(read_a_byte, pair.near);
    struct pollfd entry = {.fd = twill_io_fd(pair.near), .events = POLLIN};
    CHECK_EQ(twill_poll(&entry, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    say(pair.far, "x");
    CHECK_EQ(must_join(reader), 1);
    close_pair(pair);
}

struct sources {
    twill_chan *chan;
    struct pair socket;
    int pipe[2];
    twill_chan *next; /* a rendezvous by which the selector asks for one of the three */
};

static int supply(void *arg)
{
    const struct sources *const sources = arg;
    for (char which; twill_chan_recv(sources->next, &which, TWILL_FOREVER) == 0;) {
        if (which == 0)
            CHECK_OK(twill_chan_send(sources->chan, "x", TWILL_FOREVER));
        else if (which == 1)
            say(sources->socket.far, "x");
        else
            CHECK_EQ(write(sources->pipe[1], "x", 1), 1);
    }
    return 0;
}

static void select_finds_whichever_of_a_channel_a_handle_and_a_descriptor_is_ready(void)
{
    struct sources sources = {must_make_chan(1, 1), tcp_pair(), .next = must_make_chan(1, 0)};
    CHECK_OK(pipe(sources.pipe));
    struct test_thread supplier;
    must_start_thread(&supplier, supply, &sources);
    char byte;
    struct pollfd entry = {.fd = sources.pipe[0], .events = POLLIN};
    twill_case cases[] = {{.chan = sources.chan, .op = TWILL_RECV, .item = &byte},
                          {.io = sources.socket.near, .op = TWILL_READABLE},
                          {.pollfd = &entry, .op = TWILL_POLLFD},
                          {.pollfd = &(struct pollfd){.fd = -1}, .op = TWILL_POLLFD}};
    CHECK_EQ(twill_select(cases, COUNT_OF(cases), twill_after(TWILL_MS)), -ETIMEDOUT);
    for (size_t round = test_scaled(1500); round > 0; round--) {
        const char which = (char)(round % 3);
        CHECK_OK(twill_chan_send(sources.next, &which, TWILL_FOREVER));
        CHECK_EQ(twill_select(cases, COUNT_OF(cases), TWILL_FOREVER), which);
        CHECK_OK(cases[round % 3].result);
        if (which == 1)
            CHECK_EQ(twill_read(sources.socket.near, &byte, 1, TWILL_NOWAIT), 1);
        else if (which == 2)
            CHECK(entry.revents == POLLIN && read(entry.fd, &byte, 1) == 1);
    }
    CHECK_OK(twill_chan_close(sources.next));
    CHECK_OK(must_join_thread(&supplier));
    twill_chan_free(sources.chan);
    twill_chan_free(sources.next);
    close_pair(sources.socket);
    CHECK_OK(close(sources.pipe[0]) | close(sources.pipe[1]));
}

static int select_one(void *selected)
{
    CHECK_EQ(twill_select(selected, 1, TWILL_FOREVER), 0);
    return ((twill_case *)selected)->result;
}

static void select_waits_for_room_to_write(void)
{
    const struct pair pair = unix_pair();
    const size_t sent = fill(pair.far);
    twill_fiber *const selector =
        spawn_until_waiting(select_one, &(twill_case){.io = pair.far, .op = TWILL_WRITABLE});
    char *const received = malloc(sent);
    hear_bytes(pair.near, received, sent);
    free(received);
    CHECK_OK(must_join(selector));
    close_pair(pair);
}

static void closing_a_handle_under_a_select_gives_that_case_ebadf(void)
{
    for (size_t round = test_scaled(1000); round > 0; round--) {
        const struct pair pair = unix_pair();
        twill_fiber *const selector =
            spawn_until_waiting(select_one, &(twill_case){.io = pair.near, .op = TWILL_READABLE});
        close_pair(pair);
        CHECK_EQ(must_join(selector), -EBADF);
    }
}

static void select_ignores_a_negative_descriptor_as_poll_does(void)
{
    twill_case ignored = {.pollfd = &(struct pollfd){.fd = -1, .events = POLLIN},
                          .op = TWILL_POLLFD};
    CHECK_EQ(twill_select(&ignored, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(poll_keeps_no_state_when_a_number_is_reused, 2),
        FIBER_TEST(poll_takes_what_poll_takes, 1),
        FIBER_TEST(polling_a_handles_descriptor_does_not_disturb_the_handle, 1),
        FIBER_TEST(select_finds_whichever_of_a_channel_a_handle_and_a_descriptor_is_ready, 2),
        TEST(select_finds_whichever_of_a_channel_a_handle_and_a_descriptor_is_ready),
        FIBER_TEST(select_waits_for_room_to_write, 1),
        FIBER_TEST(closing_a_handle_under_a_select_gives_that_case_ebadf, 1),
        FIBER_TEST(closing_a_handle_under_a_select_gives_that_case_ebadf, 2),
        FIBER_TEST(select_ignores_a_negative_descriptor_as_poll_does, 1),
    };
    return RUN_TESTS(tests);
}
