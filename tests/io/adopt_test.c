/* A descriptor that others share may be in blocking mode. It stays so, and holds no worker. */
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <termios.h>

#include "fixtures.h"
#include "io/blocking_mode.h"
#include "os/system.h"

enum { PLENTY = 1 << 20 };

/* Each of these gives the end that reads, and then the end that writes. */
static void make_pipe(int fds[2])
{
    CHECK_OK(pipe2(fds, O_CLOEXEC));
}

static void make_fifo(int fds[2])
{
    const struct scratch scratch = new_scratch();
    CHECK_OK(mkfifo(scratch.path, 0600));
    fds[0] = open(scratch.path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    fds[1] = open(scratch.path, O_WRONLY | O_CLOEXEC);
    CHECK_OK(fcntl(fds[0], F_SETFL, 0));
    delete_scratch(&scratch);
}

static void make_terminal(int fds[2])
{
    fds[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    CHECK_OK(unlockpt(fds[0]));
    fds[1] = open(ptsname(fds[0]), O_RDWR | O_NOCTTY | O_CLOEXEC);
    struct termios modes;
    CHECK_OK(tcgetattr(fds[1], &modes));
    cfmakeraw(&modes);
    CHECK_OK(tcsetattr(fds[1], TCSANOW, &modes));
}

static void make_unix(int fds[2])
{
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds));
}

static int take_in_blocking_mode(twill_io *io)
{
    const int fd = fcntl(twill_io_fd(io), F_DUPFD_CLOEXEC, 0);
    CHECK_OK(fcntl(fd, F_SETFL, 0));
    CHECK_OK(twill_close(io));
    return fd;
}

static void make_tcp(int fds[2])
{
    const struct pair pair = tcp_pair();
    fds[0] = take_in_blocking_mode(pair.near);
    fds[1] = take_in_blocking_mode(pair.far);
    CHECK_OK(setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &(int){1 << 16}, sizeof(int)));
}

static void for_each_blocking_pair(void (*body)(struct pair))
{
    void (*const makers[])(int[2]) = {make_pipe, make_fifo, make_terminal, make_unix, make_tcp};
    static const char *const names[] = {"pipe", "fifo", "terminal", "unix", "tcp"};
    for (size_t i = 0; i < COUNT_OF(makers); i++) {
        test_set_detail(names[i]);
        int fds[2];
        makers[i](fds);
        const int flags[] = {fcntl(fds[0], F_GETFL), fcntl(fds[1], F_GETFL)};
        const struct pair pair = {must_adopt(fds[0]), must_adopt(fds[1])};
        body(pair);
        CHECK_EQ(fcntl(fds[0], F_GETFL), flags[0]);
        CHECK_EQ(fcntl(fds[1], F_GETFL), flags[1]);
        close_pair(pair);
    }
}

static int read_plenty(void *io)
{
    unsigned char *const bytes = malloc(PLENTY);
    hear_bytes(io, bytes, PLENTY);
    check_pattern(bytes, PLENTY, 0);
    free(bytes);
    return 0;
}

/* With one worker, a call that blocked would never be answered. */
static void pass_plenty(struct pair pair)
{
    CHECK_EQ(twill_read(pair.near, &(char){0}, 1, TWILL_NOWAIT), -ETIMEDOUT);
    twill_fiber *const reader = spawn_until_waiting(read_plenty, pair.near);
    unsigned char *const bytes = new_pattern(PLENTY);
    CHECK_EQ(twill_write(pair.far, bytes, PLENTY, TWILL_FOREVER), PLENTY);
    free(bytes);
    CHECK_OK(must_join(reader));
    CHECK_GE(fill(pair.far), 1);
}

static void reads_and_writes_leave_the_mode_alone_and_the_worker_free(void)
{
    for_each_blocking_pair(pass_plenty);
}

static int transfer_plenty(void *arg)
{
    const struct pair *const ends = arg;
    for (size_t left = PLENTY; left > 0;) {
        const ssize_t moved = twill_transfer(ends->far, ends->near, left, TWILL_FOREVER);
        CHECK_GE(moved, 1);
        left -= (size_t)moved;
    }
    return 0;
}

static void transfer_until_timeout(twill_io *sink, twill_io *file)
{
    ssize_t moved;
    while ((moved = twill_transfer(sink, file, PLENTY, twill_after(20 * TWILL_MS))) >= 0)
        CHECK_OK(lseek(twill_io_fd(file), 0, SEEK_SET));
    CHECK_EQ(moved, -ETIMEDOUT);
}

/* From a file into the pair, and from there into a second one. */
static void relay_plenty(struct pair pair)
{
    if (isatty(twill_io_fd(pair.far)))
        return;
    const struct pair second = unix_pair();
    twill_io *const file = pattern_file(PLENTY);
    struct pair middle = {pair.near, second.far};
    twill_fiber *const relay = spawn_until_waiting(transfer_plenty, &middle);
    twill_fiber *const reader = must_spawn(read_plenty, second.near);
    CHECK_OK(transfer_plenty(&(struct pair){file, pair.far}));
    CHECK_OK(must_join(relay));
    CHECK_OK(must_join(reader));

    transfer_until_timeout(pair.far, file);
    CHECK_OK(twill_close(file));
    close_pair(second);
}

static void transfers_leave_the_mode_alone_and_the_worker_free(void)
{
    for_each_blocking_pair(relay_plenty);
}

static int accept_one(void *listener)
{
    twill_io *client = NULL;
    const int error = twill_accept(listener, &client, TWILL_FOREVER);
    return error ? error : twill_close(client);
}

static void a_listener_in_blocking_mode_accepts(void)
{
    struct server server = must_listen("127.0.0.1:0");
    const int fd = take_in_blocking_mode(server.listener);
    server.listener = must_adopt(fd);
    twill_io *none = NULL;
    CHECK_EQ(twill_accept(server.listener, &none, TWILL_NOWAIT), -ETIMEDOUT);
    twill_fiber *const acceptor = spawn_until_waiting(accept_one, server.listener);
    twill_io *const client = dial(server.address);
    CHECK_OK(must_join(acceptor));
    CHECK_OK(fcntl(fd, F_GETFL) & O_NONBLOCK);
    CHECK_OK(twill_close(client));
    CHECK_OK(twill_close(server.listener));
}

/* As a shell does with the input that it inherits. */
static void make_a_copy_block(const twill_io *io)
{
    const int copy = dup(twill_io_fd(io));
    CHECK_OK(fcntl(copy, F_SETFL, 0));
    CHECK_OK(close(copy));
}

static void an_opened_fifo_that_a_copy_makes_block_holds_no_worker(void)
{
    const struct scratch scratch = new_scratch();
    CHECK_OK(mkfifo(scratch.path, 0600));
    struct pair pair;
    CHECK_OK(twill_open(&pair.near, scratch.path, O_RDONLY, 0, TWILL_FOREVER));
    CHECK_OK(twill_open(&pair.far, scratch.path, O_WRONLY, 0, TWILL_FOREVER));
    make_a_copy_block(pair.near);
    make_a_copy_block(pair.far);
    pass_plenty(pair);
    close_pair(pair);
    delete_scratch(&scratch);
}

static void an_opened_terminal_that_a_copy_makes_block_holds_no_worker(void)
{
    int fds[2];
    make_terminal(fds);
    struct pair pair = {NULL, must_adopt(fds[0])};
    CHECK_OK(twill_open(&pair.near, ptsname(fds[0]), O_RDWR, 0, TWILL_FOREVER));
    CHECK_OK(close(fds[1]));
    make_a_copy_block(pair.near);
    pass_plenty(pair);
    close_pair(pair);
}

static void a_connection_that_a_copy_makes_block_holds_no_worker(void)
{
    const struct pair pair = tcp_pair();
    make_a_copy_block(pair.near);
    make_a_copy_block(pair.far);
    relay_plenty(pair);
    close_pair(pair);
}

static void a_listener_that_a_layers_copy_makes_block_holds_no_worker(void)
{
    const struct server server = must_listen("127.0.0.1:0");
    twill_io *layer = NULL;
    CHECK_OK(
        twill_io_new(&layer, &(twill_io_ops){.size = sizeof(twill_io_ops)}, NULL, server.listener));
    make_a_copy_block(layer);
    twill_io *none = NULL;
    CHECK_EQ(twill_accept(server.listener, &none, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_close(layer));
}

static void calls_that_can_never_be_ready_fail_at_once(void)
{
    int fds[2];
    make_fifo(fds);
    struct pair pair = {must_adopt(fds[0]), must_adopt(fds[1])};
    CHECK_EQ(read_a_byte(pair.far), -EBADF);
    CHECK_EQ(twill_write(pair.near, "x", 1, TWILL_FOREVER), -EBADF);
    close_pair(pair);
    pair = unix_pair();
    CHECK_EQ(accept_one(pair.near), -EINVAL);
    close_pair(pair);
}

/* As sendfile does if the timer fires before it has looked at its sink. */
static ssize_t be_interrupted(const void *unused)
{
    (void)unused;
    return -EINTR;
}

/* It never polls as ready, so there would be no event to end a wait. */
static void a_slow_call_on_a_full_socket_that_is_shut_down_fails(void)
{
    int fds[2];
    make_unix(fds);
    const struct pair pair = {must_adopt(fds[0]), must_adopt(fds[1])};
    CHECK_GE(fill(pair.far), 1);
    CHECK_OK(twill_shutdown(pair.near, SHUT_RD, TWILL_FOREVER));
    CHECK_EQ(call_without_blocking(pair.far, SIDE_WRITE, be_interrupted, NULL), -EPIPE);
    close_pair(pair);
}

static void transfers_time_out_beside_an_error_queue(void)
{
    SKIP_WITHOUT_TIMESTAMPS();
    int fds[2];
    make_tcp(fds);
    const struct pair pair = {must_adopt(fds[0]), must_adopt(fds[1])};
    const struct pair other = pipe_pair();
    twill_io *const file = pattern_file(PLENTY);
    queue_a_timestamp(pair.far);
    CHECK_EQ(twill_transfer(other.far, pair.far, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    transfer_until_timeout(pair.far, file);
    CHECK_OK(twill_close(file));
    close_pair(other);
    close_pair(pair);
}

/* Another holder gets in between the poll and the call. */
static ssize_t read_after_a_rival(const void *fd)
{
    uint64_t count;
    const ssize_t rivals = SYSTEM_ONCE(read(*(const int *)fd, &count, sizeof count));
    return rivals < 0 ? rivals : SYSTEM_ONCE(read(*(const int *)fd, &count, sizeof count));
}

static void lose_a_race(void)
{
    const int fd = eventfd(1, EFD_CLOEXEC);
    twill_io *const io = must_adopt(fd);
    CHECK_EQ(call_without_blocking(io, SIDE_READ, read_after_a_rival, &fd), -EAGAIN);
    CHECK_OK(twill_close(io));
}

static void fail_on_signal(int signal_number)
{
    _exit(signal_number);
}

static void lose_races_whatever_the_program_does_with_signals(void)
{
    lose_a_race();
    sigset_t urgent;
    CHECK_OK(sigemptyset(&urgent) || sigaddset(&urgent, SIGURG));
    CHECK_OK(sigprocmask(SIG_BLOCK, &urgent, NULL) || raise(SIGURG));
    lose_a_race();
    CHECK_EQ(twill_signal_wait(&urgent, TWILL_NOWAIT), SIGURG);
    CHECK_OK(sigprocmask(SIG_UNBLOCK, &urgent, NULL));
    CHECK(signal(SIGURG, fail_on_signal) != SIG_ERR);
    lose_a_race();
    sigset_t before;
    sigset_t after;
    CHECK_OK(sigfillset(&before) || sigdelset(&before, SIGALRM));
    CHECK_OK(sigprocmask(SIG_BLOCK, &before, NULL) || sigprocmask(SIG_BLOCK, NULL, &before));
    lose_a_race();
    CHECK_OK(sigprocmask(SIG_BLOCK, NULL, &after));
    for (int number = 1; number <= SIGRTMAX; number++)
        CHECK_EQ(sigismember(&after, number), sigismember(&before, number));
    CHECK_EQ(sigtimedwait(&after, NULL, &(struct timespec){0, 5 * TWILL_MS}), -1);
}

static void a_call_that_loses_a_race_does_not_block(void)
{
    static struct test_child child;
    test_fork(&child, lose_races_whatever_the_program_does_with_signals);
    CHECK_EXIT(&child, 0);
}

static void a_device_that_is_ready_but_lacks_room_keeps_the_deadline(void)
{
    twill_io *const io = must_adopt(eventfd(2, EFD_CLOEXEC));
    const uint64_t too_much = UINT64_MAX - 1;
    CHECK_EQ(twill_write(io, &too_much, sizeof too_much, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(twill_close(io));
}

static void a_file_keeps_its_flags(void)
{
    const int fd = open("/proc/self/exe", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    twill_io *const file = must_adopt(fd);
    hear(file, "\177ELF");
    CHECK(fcntl(fd, F_GETFL) & O_NONBLOCK);
    CHECK_OK(twill_close(file));
}

static void closing_leaves_the_lingering_of_a_copy_alone(void)
{
    int fds[2];
    make_tcp(fds);
    struct linger linger = {.l_onoff = 1, .l_linger = 3600};
    CHECK_OK(setsockopt(fds[1], SOL_SOCKET, SO_LINGER, &linger, sizeof linger));
    CHECK_OK(twill_close(must_adopt(dup(fds[1]))));
    CHECK_OK(getsockopt(fds[1], SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger}));
    CHECK(linger.l_onoff);

    /* The last close does not wait for the peer, and what was written still arrives. */
    const struct pair pair = {must_adopt(fds[0]), must_adopt(fds[1])};
    const size_t written = fill(pair.far);
    CHECK_OK(twill_close(pair.far));
    void *const bytes = malloc(written);
    hear_bytes(pair.near, bytes, written);
    free(bytes);
    CHECK_OK(read_a_byte(pair.near));
    CHECK_OK(twill_close(pair.near));
}

/* Another writer's line could follow the part that went. */
static void a_terminal_that_fills_up_takes_no_part_of_a_line(void)
{
    int fds[2];
    make_terminal(fds);
    const struct pair pair = {must_adopt(fds[0]), must_adopt(fds[1])};
    static const char line[79];
    ssize_t result;
    size_t lines = 0;
    while ((result = twill_write(pair.far, line, sizeof line, TWILL_NOWAIT)) == sizeof line)
        lines++;
    CHECK_EQ(result, -ETIMEDOUT);
    CHECK(lines > 0);
    close_pair(pair);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_call_that_loses_a_race_does_not_block),
        FIBER_TEST(reads_and_writes_leave_the_mode_alone_and_the_worker_free, 1),
        FIBER_TEST(transfers_leave_the_mode_alone_and_the_worker_free, 1),
        FIBER_TEST(a_listener_in_blocking_mode_accepts, 1),
        FIBER_TEST(an_opened_fifo_that_a_copy_makes_block_holds_no_worker, 1),
        FIBER_TEST(an_opened_terminal_that_a_copy_makes_block_holds_no_worker, 1),
        FIBER_TEST(a_connection_that_a_copy_makes_block_holds_no_worker, 1),
        FIBER_TEST(a_listener_that_a_layers_copy_makes_block_holds_no_worker, 1),
        FIBER_TEST(a_slow_call_on_a_full_socket_that_is_shut_down_fails, 1),
        FIBER_TEST(transfers_time_out_beside_an_error_queue, 1),
        FIBER_TEST(calls_that_can_never_be_ready_fail_at_once, 1),
        FIBER_TEST(a_device_that_is_ready_but_lacks_room_keeps_the_deadline, 1),
        FIBER_TEST(a_terminal_that_fills_up_takes_no_part_of_a_line, 1),
        FIBER_TEST(a_file_keeps_its_flags, 1),
        FIBER_TEST(closing_leaves_the_lingering_of_a_copy_alone, 1),
    };
    return RUN_TESTS(tests);
}
