/* The feed, and that every example server stops when its listener fails. */
#include <stdlib.h>
#include <sys/syscall.h>

#include "support/program.h"

static struct program server;
static char address[TWILL_ADDRESS_SIZE];

static void start(const char *name, const char *arguments)
{
    program_start(&server, "'%s/%s' 127.0.0.1:0 %s", TWILL_EXAMPLES_DIR, name, arguments);
    program_await_address(&server, "listening on ", address);
}

/* Shuts down our own child's listener, through a copy. False if a sandbox gives no copies. */
static bool break_listener(void)
{
    const int pidfd = (int)syscall(SYS_pidfd_open, server.pid, 0);
    bool is_broken = false;
    for (int fd = 3; fd < 32 && !is_broken; fd++) {
        const int copy = (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
        int listens = 0;
        (void)getsockopt(copy, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        is_broken = listens && shutdown(copy, SHUT_RDWR) == 0;
        (void)close(copy);
    }
    (void)close(pidfd);
    return is_broken;
}

static void a_server_whose_listener_fails_says_so_and_stops(void)
{
    SKIP_UNDER_QEMU();
    static const char *const servers[][2] = {
        {"kv", ""}, {"proxy", "127.0.0.1:1"}, {"feed", "sleep 600"}};
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        test_set_detail(servers[i][0]);
        start(servers[i][0], servers[i][1]);
        if (!break_listener()) {
            CHECK_OK(kill(server.pid, SIGTERM));
            program_finish(&server, 0);
            SKIP_IF(true, "pidfd_getfd is not allowed");
        }
        CHECK_CONTAINS(program_finish(&server, 1), "127.0.0.1:0: Invalid argument");
    }
}

static void each_client_gets_the_latest_lines_and_then_every_new_one(void)
{
    SKIP_UNDER_QEMU();
    start("feed", "sh -c 'cat; exit 3'");
    twill_io *const early = dial(address);
    say(server.io, "warp\r\n");
    hear(early, "warp\n");
    twill_io *const late = dial(address);
    hear(late, "warp\n");
    say(server.io, "weft");
    CHECK_OK(twill_shutdown(server.io, SHUT_WR, TWILL_FOREVER));
    hear(early, "weft\n");
    hear(late, "weft\n");
    CHECK_OK(hear_end(late));
    CHECK_OK(twill_close(early));
    CHECK_OK(twill_close(late));
    program_finish(&server, 3);
}

static void a_slow_client_is_told_what_it_missed_and_a_signal_ends_the_program(void)
{
    SKIP_UNDER_QEMU();
    start("feed", "sh -c 'read go; seq -f %0900.0f 30000; echo printed >&2; exec sleep 600'");
    twill_io *const client = dial(address);
    twill_stream *stream;
    CHECK_OK(twill_stream_new(&stream, client));
    say(server.io, "\n");
    program_await(&server, "printed");
    char *line = NULL;
    for (long next = 0; next <= 30000;) {
        CHECK_GE(twill_stream_read_line(stream, &line, 1000, TWILL_FOREVER), 1);
        const bool is_notice = line[0] == '[';
        const long number = strtol(line + (is_notice ? strlen("[missed ") : 0), NULL, 10);
        CHECK(is_notice || next == 0 || number == next);
        next = !is_notice ? number + 1 : next ? next + number : 0;
    }
    CHECK_OK(kill(server.pid, SIGTERM));
    /* The end of its output shows that the program has gone too. */
    program_finish(&server, 0);
    twill_stream_free(stream);
    CHECK_OK(twill_close(client));
}

static void a_missing_program_and_a_long_line_are_named(void)
{
    SKIP_UNDER_QEMU();
    program_start(&server, "'%s/feed' 127.0.0.1:0 no-such-program", TWILL_EXAMPLES_DIR);
    CHECK_TEXT(program_finish(&server, 1), "feed: no-such-program: No such file or directory\n");
    start("feed", "cat /dev/zero");
    CHECK_TEXT(program_finish(&server, 1), "feed: cat: a line is longer than 1000 bytes\n");
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_server_whose_listener_fails_says_so_and_stops, 1),
        FIBER_TEST(each_client_gets_the_latest_lines_and_then_every_new_one, 1),
        FIBER_TEST(a_slow_client_is_told_what_it_missed_and_a_signal_ends_the_program, 1),
        FIBER_TEST(a_missing_program_and_a_long_line_are_named, 1),
    };
    return RUN_TESTS(tests);
}
