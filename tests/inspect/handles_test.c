/* What dumps say of the handles that fibers wait on. */
#include <sys/stat.h>

#include "inspect/dumped.h"
#include "io/fixtures.h"

#define CHECK_SAYS(text, ...)                                     \
    do {                                                          \
        char expected_[512];                                      \
        (void)snprintf(expected_, sizeof expected_, __VA_ARGS__); \
        CHECK_CONTAINS(text, expected_);                          \
    } while (0)

static const char *dump_while_waiting(twill_fn fn, void *arg)
{
    twill_runtime *const runtime = twill_runtime_self();
    twill_fiber *const fiber = must_spawn(fn, arg);
    YIELD_UNTIL(stats_of(runtime).fibers_waiting == 1);
    const char *const text = dump_of(runtime);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), -ECANCELED);
    return text;
}

static int accept_one(void *listener)
{
    return twill_accept(listener, &(twill_io *){NULL}, TWILL_FOREVER);
}

static void an_accept_shows_its_listener(void)
{
    const struct server server = must_listen("127.0.0.1:0");
    const char *const text = dump_while_waiting(accept_one, server.listener);
    CHECK_SAYS(text, "waits to accept on handle %p (fd %d, local %s), for ",
               (void *)server.listener, twill_io_fd(server.listener), server.address);
    twill_fiber *const acceptor = must_spawn(accept_one, server.listener);
    YIELD_UNTIL(stats_of(twill_runtime_self()).fibers_in_io == 1);
    CHECK_OK(twill_close(server.listener));
    CHECK_EQ(must_join(acceptor), -EBADF);
}

static int write_a_byte(void *io)
{
    (void)fill(io);
    ssize_t count;
    while ((count = twill_write(io, "", 1, TWILL_FOREVER)) == 1) {
    }
    return (int)count;
}

static int select_readable(void *io)
{
    return twill_select(&(twill_case){.io = io, .op = TWILL_READABLE}, 1, TWILL_FOREVER);
}

static void a_connection_shows_both_addresses(void)
{
    const struct pair pair = tcp_pair();
    char near[TWILL_ADDRESS_SIZE];
    char far[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_io_local_address(pair.near, near, sizeof near));
    CHECK_OK(twill_io_local_address(pair.far, far, sizeof far));
    const char *const read = dump_while_waiting(read_a_byte, pair.near);
    CHECK_SAYS(read, "waits to read from handle %p (fd %d, local %s, peer %s), for ",
               (void *)pair.near, twill_io_fd(pair.near), near, far);
    const char *const select = dump_while_waiting(select_readable, pair.far);
    CHECK_SAYS(select, "in a select to read from %p (fd %d, local %s, peer %s), for ",
               (void *)pair.far, twill_io_fd(pair.far), far, near);
    close_pair(pair);
}

static int connect_for_ever(void *address)
{
    return twill_connect(&(twill_io *){NULL}, address, TWILL_FOREVER);
}

static void a_connect_shows_where_it_goes(void)
{
    struct server server = must_listen("127.0.0.1:0");
    /* With a full backlog, the kernel ignores the next client. */
    CHECK_OK(listen(twill_io_fd(server.listener), 0));
    twill_io *first;
    CHECK_OK(twill_connect(&first, server.address, TWILL_FOREVER));
    CHECK_EQ(
        twill_select(&(twill_case){.io = server.listener, .op = TWILL_READABLE}, 1, TWILL_FOREVER),
        0);
    const char *const text = dump_while_waiting(connect_for_ever, server.address);
    CHECK_SAYS(text, "waits to connect to %s, for ", server.address);
    close_pair((struct pair){first, server.listener});
}

static void a_pipe_shows_its_inode(void)
{
    const struct pair pair = pipe_pair();
    struct stat status;
    CHECK_OK(fstat(twill_io_fd(pair.far), &status));
    const char *const text = dump_while_waiting(write_a_byte, pair.far);
    CHECK_SAYS(text, "waits to write to handle %p (fd %d, \"pipe:[%ju]\"), for ", (void *)pair.far,
               twill_io_fd(pair.far), (uintmax_t)status.st_ino);
    close_pair(pair);
}

static void a_path_is_harmless_text(void)
{
    char folder[] = "/tmp/twill-XXXXXX";
    char path[64];
    CHECK(mkdtemp(folder));
    (void)snprintf(path, sizeof path, "%s/%%s\n\x1b\"", folder);
    CHECK_OK(mkfifo(path, 0600));
    twill_io *const fifo = must_adopt(open(path, O_RDWR | O_CLOEXEC));
    CHECK_OK(unlink(path));
    CHECK_OK(rmdir(folder));
    CHECK_CONTAINS(dump_while_waiting(read_a_byte, fifo), "/%s\\n\\u001b\\\" (deleted)\"), for ");
    CHECK_OK(twill_close(fifo));
}

static void a_unix_name_is_harmless_text(void)
{
    char name[64];
    (void)snprintf(name, sizeof name, "unix:@twill-%d%%n\n\x1b\xff", getpid());
    const struct server server = must_listen(name);
    const struct pair pair = pair_through(&server);
    const char *const text = dump_while_waiting(read_a_byte, pair.far);
    CHECK_SAYS(text, "(fd %d, peer \"unix:@twill-%d%%n\\n\\u001b\xef\xbf\xbd\"), for ",
               twill_io_fd(pair.far), getpid());
    close_pair(pair);
    CHECK_OK(twill_close(server.listener));
}

static int run_a_sleeper(void *pid_file)
{
    const char *const argv[] = {"sh", "-c", "echo $$; exec sleep 1000", NULL};
    twill_process_result result;
    const int error =
        twill_process_run(&result, argv, TWILL_PROCESS_OPTIONS(.output = pid_file), TWILL_FOREVER);
    free(result.output);
    free(result.errors);
    return error;
}

static void a_run_of_a_program_shows_its_process(void)
{
    const struct pair pair = pipe_pair();
    twill_fiber *const runner = must_spawn(run_a_sleeper, pair.far);
    char line[32] = {0};
    CHECK_GE(twill_read(pair.near, line, sizeof line - 1, TWILL_FOREVER), 2);
    YIELD_UNTIL(strstr(dump_of(twill_runtime_self()), "in a select"));
    const char *const text = dump_of(twill_runtime_self());
    CHECK_SAYS(text, "in a select for child process %ld to read from ", strtol(line, NULL, 10));
    twill_cancel(runner);
    CHECK_EQ(must_join(runner), -ECANCELED);
    close_pair(pair);
}

static void only_the_named_fibers_of_a_crowd_show_their_handles(void)
{
    enum { CROWD = 100 };
    struct pair pairs[CROWD];
    twill_fiber *readers[CROWD];
    for (size_t i = 0; i < CROWD; i++) {
        pairs[i] = unix_pair();
        readers[i] = must_spawn(read_a_byte, pairs[i].near);
    }
    YIELD_UNTIL(stats_of(twill_runtime_self()).fibers_in_io == CROWD);
    const char *const text = dump_of(twill_runtime_self());
    CHECK_EQ(count_of(text, ", \"socket:["), 20);
    CHECK_CONTAINS(text, "\nand 80 more\n");
    for (size_t i = 0; i < CROWD; i++) {
        close_pair(pairs[i]);
        CHECK_EQ(must_join(readers[i]), -EBADF);
    }
}

static void a_closed_handle_does_not_show_its_numbers_next_owner(void)
{
    twill_runtime *const runtime = must_start_runtime(1);
    const struct pair pair = unix_pair();
    const int fd = twill_io_fd(pair.near);
    twill_fiber *const reader = must_spawn_on(runtime, read_a_byte, pair.near);
    SPIN_UNTIL(stats_of(runtime).fibers_in_io == 1);
    /* The pause keeps the reader in its wait, and lets the handle close. */
    CHECK_OK(twill_runtime_pause(runtime, TWILL_FOREVER));
    close_pair(pair);
    const struct pair next = pipe_pair();
    const char *const text = dump_of(runtime);
    CHECK_SAYS(text, "waits to read from handle %p (was fd %d), for ", (void *)pair.near, fd);
    CHECK_OK(twill_runtime_resume(runtime));
    CHECK_EQ(must_join(reader), -EBADF);
    CHECK_OK(twill_runtime_free(runtime));
    close_pair(next);
}

/* Only sockets are waited on, but pipes take turns with them at the same numbers. */
static int open_wait_and_close(void *unused)
{
    while (!twill_cancelled()) {
        const struct pair pair = unix_pair();
        (void)twill_read(pair.near, &(char){0}, 1, twill_now() + 200 * TWILL_US);
        close_pair(pair);
        close_pair(pipe_pair());
    }
    return unused != NULL;
}

static void handles_may_close_during_a_dump(void)
{
    twill_runtime *const runtime = must_start_runtime(2);
    for (int i = 0; i < 20; i++)
        CHECK_OK(twill_post(runtime, open_wait_and_close, NULL, TWILL_FOREVER));
    for (int i = 0; i < 8; i++)
        CHECK_EQ(count_of(dump_of(runtime), "pipe:["), 0);
    CHECK_OK(twill_runtime_free(runtime));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(an_accept_shows_its_listener, 1),
        FIBER_TEST(a_connection_shows_both_addresses, 1),
        FIBER_TEST(a_connect_shows_where_it_goes, 1),
        FIBER_TEST(a_pipe_shows_its_inode, 1),
        FIBER_TEST(a_path_is_harmless_text, 1),
        FIBER_TEST(a_unix_name_is_harmless_text, 1),
        FIBER_TEST(a_run_of_a_program_shows_its_process, 1),
        FIBER_TEST(only_the_named_fibers_of_a_crowd_show_their_handles, 1),
        TEST(a_closed_handle_does_not_show_its_numbers_next_owner),
        TEST(handles_may_close_during_a_dump),
    };
    return RUN_TESTS(tests);
}
