/* What waits_test.c has no row for: calls that end early or never wait, lookups and files. */
#include <netdb.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "fortified.h"
#include "scene.h"
#include "support/bodies.h"

/* On one worker with no spares, it ends only if the call lets another fiber run. */
#define REPEAT_UNTIL_ANOTHER_RUNS(check)                           \
    do {                                                           \
        atomic_bool has_run = false;                               \
        twill_fiber *const other = must_spawn(set_flag, &has_run); \
        test_set_detail(#check);                                   \
        while (!atomic_load(&has_run))                             \
            (check);                                               \
        CHECK_OK(must_join(other));                                \
    } while (0)

static void a_loop_of_calls_that_never_wait_lets_others_run(void)
{
    struct scene s;
    scene_open(&s, EMPTY_SOCKET);
    scene_release(&s);
    struct pollfd entry = {.fd = s.fd, .events = POLLIN};
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_EQ(recv(s.fd, &s.word, 1, MSG_PEEK), 1));
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_EQ(poll(&entry, 1, -1), 1));
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_EQ(poll(&entry, 1, 0), 1));
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_EQ(epoll_wait(s.set, &(struct epoll_event){0}, 1, -1), 1));
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK(write(s.pipe[1], "x", 1) == read(s.pipe[0], &s.word, 1)));
    scene_close(&s);
    scene_open(&s, EMPTY_COUNTER);
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_GE(write(s.fd, &(uint64_t){1}, sizeof(uint64_t)), 0));
    scene_close(&s);
    scene_open(&s, IDLE_LISTENER);
    set_blocking(s.fd, false);
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_EQ(accept(s.fd, NULL, NULL), -1));
    scene_close(&s);
}

static int ignore_cancellation(void *unused)
{
    (void)unused;
    CHECK_EQ(sleep_forever(NULL), -ECANCELED);
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_EQ(poll(NULL, 0, -1), -1));
    return 0;
}

static void a_loop_that_ignores_cancellation_lets_others_run(void)
{
    twill_fiber *const fiber = spawn_until_blocked(ignore_cancellation, NULL);
    twill_cancel(fiber);
    (void)must_join(fiber);
}

static int use_file(void *unused)
{
    (void)unused;
    int ends[2];
    char text[8] = "";
    struct iovec last = {&text[3], 1};
    open_file(ends, O_DSYNC);
    errno = EDOM;
    CHECK_EQ(write(ends[0], "a", 1), 1);
    CHECK_EQ(pwrite(ends[0], "b", 1, 1), 1);
    CHECK_EQ(pwrite64(ends[0], "c", 1, 2), 1);
    CHECK_EQ(pwritev64(ends[0], &(struct iovec){(char[]){"d"}, 1}, 1, 3), 1);
    CHECK_OK(fsync(ends[0]));
    CHECK_OK(fdatasync(ends[0]));
    CHECK_OK(posix_fadvise(ends[0], 0, 0, POSIX_FADV_DONTNEED));
    CHECK_EQ(pread64(ends[0], &text[0], 1, 0), 1);
    CHECK_EQ(__pread_chk(ends[0], &text[1], 1, 1, 1), 1);
    CHECK_EQ(__pread64_chk(ends[0], &text[2], 1, 2, 1), 1);
    CHECK_EQ(preadv64(ends[0], &last, 1, 3), 1);
    CHECK_EQ(errno, EDOM);
    CHECK_TEXT(text, "abcd");
    CHECK_OK(close(ends[0]));
    return close(ends[1]);
}

static void calls_on_files_run_to_their_end_on_a_cancelled_fiber(void)
{
    twill_fiber *const fiber = must_spawn(use_file, NULL);
    twill_cancel(fiber);
    CHECK_OK(must_join(fiber));
}

static void calls_that_wait_for_a_disk_let_others_run(void)
{
    int ends[2];
    open_file(ends, O_DSYNC);
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_OK(fsync(ends[0])));
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_OK(fdatasync(ends[0])));
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_EQ(pwrite(ends[0], "x", 1, 0), 1));
    CHECK_OK(close(ends[0]));
    CHECK_OK(close(ends[1]));
}

/* The hosts file has this name, so no query is sent. Returns 0 or a negative errno. */
static int look_up_localhost(void *unused)
{
    (void)unused;
    const struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    const pid_t thread = gettid();
    struct addrinfo *found = NULL;
    const int status = getaddrinfo("localhost", "80", &hints, &found);
    CHECK_EQ(gettid(), thread);
    if (status == EAI_SYSTEM)
        return -errno;
    CHECK_OK(status);
    struct sockaddr_in address;
    memcpy(&address, found->ai_addr, sizeof address);
    CHECK_EQ(address.sin_addr.s_addr, htonl(INADDR_LOOPBACK));
    CHECK_EQ(address.sin_port, htons(80));
    CHECK_EQ(found->ai_socktype, SOCK_STREAM);
    freeaddrinfo(found);
    return 0;
}

static void a_lookup_lets_others_run(void)
{
    REPEAT_UNTIL_ANOTHER_RUNS(CHECK_OK(look_up_localhost(NULL)));
    struct addrinfo *found = NULL;
    const struct addrinfo hints = {.ai_family = AF_INET, .ai_flags = AI_NUMERICSERV};
    CHECK_EQ(getaddrinfo("localhost", "no number", &hints, &found), EAI_NONAME);
}

/* A lookup that has finished first wins. */
static void a_signal_ends_a_lookup(void)
{
    for (int cancels = 0; cancels < 2; cancels++) {
        int result = 0;
        while (result == 0) {
            twill_fiber *const fiber = must_spawn(look_up_localhost, NULL);
            (cancels ? twill_cancel : twill_interrupt)(fiber);
            result = must_join(fiber);
        }
        CHECK_EQ(result, cancels ? -ECANCELED : -EINTR);
    }
}

static void an_interrupted_sleep_tells_how_long_is_left(void)
{
    struct timespec left = {0};
    twill_interrupt_self();
    CHECK_EQ(nanosleep(&(struct timespec){1000, 0}, &left), -1);
    CHECK(left.tv_sec > 700 && left.tv_sec <= 1000);
    CHECK_EQ(nanosleep(&(struct timespec){0, TWILL_SEC}, NULL), -1);
    CHECK_EQ(errno, EINVAL);
}

static void an_interrupted_select_leaves_its_sets(void)
{
    struct scene s;
    scene_open(&s, EMPTY_SOCKET);
    fd_set reads;
    FD_ZERO(&reads);
    FD_SET(s.fd, &reads);
    struct timeval left = {1000, 0};
    twill_interrupt_self();
    CHECK_EQ(select(s.fd + 1, &reads, NULL, NULL, &left), -1);
    CHECK(errno == EINTR && FD_ISSET(s.fd, &reads));
    CHECK(left.tv_sec > 700 && left.tv_sec < 1000);
    scene_close(&s);
}

static void a_call_that_has_moved_bytes_reports_them_and_keeps_the_interrupt(void)
{
    static const char zeros[1 << 20];
    struct scene s;
    scene_open(&s, EMPTY_SOCKET);
    twill_interrupt_self();
    const ssize_t count = write(s.fd, zeros, sizeof zeros);
    CHECK(count > 0 && (size_t)count < sizeof zeros);
    CHECK_EQ(twill_sleep(TWILL_SEC), -EINTR);
    scene_close(&s);
}

static int read_and_then_sleep(void *arg)
{
    struct scene *const s = arg;
    CHECK_EQ(read(s->fd, &s->word, 1), 1);
    return twill_sleep(TWILL_SEC);
}

static void a_call_that_can_finish_after_all_keeps_the_interrupt(void)
{
    struct scene s;
    scene_open(&s, EMPTY_SOCKET);
    twill_fiber *const fiber = spawn_until_blocked(read_and_then_sleep, &s);
    /* A raw write cannot let the reader run before the interrupt. */
    CHECK_EQ(syscall(SYS_write, s.peer, "x", 1), 1);
    twill_interrupt(fiber);
    CHECK_EQ(must_join(fiber), -EINTR);
    scene_close(&s);
}

static int receive_two(void *arg)
{
    struct scene *const s = arg;
    struct iovec buffer = {&s->word, sizeof s->word};
    const struct mmsghdr message = {{.msg_iov = &buffer, .msg_iovlen = 1}, 0};
    return recvmmsg(s->fd, (struct mmsghdr[]){message, message}, 2, 0, NULL);
}

static void a_cancelled_batch_leaves_no_error_on_the_socket(void)
{
    struct scene s;
    scene_open(&s, EMPTY_SOCKET);
    scene_release(&s);
    twill_fiber *const fiber = spawn_until_blocked(receive_two, &s);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), 1);
    CHECK_EQ(recv(s.fd, &s.word, 1, MSG_DONTWAIT), -1);
    CHECK_EQ(errno, EAGAIN);
    scene_close(&s);
}

static int accept_until_cancelled(void *listener)
{
    int count = 0;
    for (int fd; (fd = accept(*(const int *)listener, NULL, NULL)) >= 0; count++) {
        CHECK_EQ(write(fd, "x", 1), 1);
        CHECK_OK(close(fd));
    }
    CHECK_EQ(errno, ECANCELED);
    return count;
}

/* Several see each connection, and those that lose it must not stay in the kernel. */
static void many_acceptors_share_a_listener_in_blocking_mode(void)
{
    int listener = listening_socket(AF_INET, SOCK_STREAM, 16);
    twill_fiber *acceptors[32];
    for (size_t i = 0; i < COUNT_OF(acceptors); i++)
        acceptors[i] = must_spawn(accept_until_cancelled, &listener);
    const size_t connections = test_scaled(300);
    for (size_t i = 0; i < connections; i++) {
        const int fd = client_of(listener, SOCK_STREAM);
        CHECK_EQ(read(fd, &(char){0}, 1), 1);
        CHECK_OK(close(fd));
        CHECK(!(fcntl(listener, F_GETFL) & O_NONBLOCK));
    }
    int accepted = 0;
    for (size_t i = 0; i < COUNT_OF(acceptors); i++) {
        twill_cancel(acceptors[i]);
        accepted += must_join(acceptors[i]);
    }
    CHECK_EQ(accepted, connections);
    CHECK_OK(close(listener));
}

static int read_one(void *fd)
{
    return (int)read(*(const int *)fd, &(char){0}, 1);
}

/* There are more of them than there can be helpers, and the write needs one. */
static void readers_of_a_fifo_take_no_threads(void)
{
    static const char bytes[600];
    twill_fiber *readers[sizeof bytes];
    int ends[2];
    open_fifo(ends);
    const int64_t threads = test_threads();
    const size_t count = test_scaled_fibers(COUNT_OF(readers));
    for (size_t i = 0; i < count; i++)
        readers[i] = must_spawn(read_one, &ends[0]);
    CHECK_BLOCKED(readers[0]);
    CHECK_LE(test_threads(), threads);
    CHECK_EQ(write(ends[1], bytes, count), count);
    for (size_t i = 0; i < count; i++)
        CHECK_EQ(must_join(readers[i]), 1);
    CHECK_OK(close(ends[0]));
    CHECK_OK(close(ends[1]));
}

static void a_fifo_that_has_had_no_writer_is_at_its_end(void)
{
    char path[64];
    int ends[2];
    open_fifo(ends);
    CHECK_OK(close(ends[1]));
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
    int fresh = must_have(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    set_blocking(fresh, true);
    CHECK_EQ(read_one(&fresh), 0);
    CHECK_OK(close(fresh));
    CHECK_OK(close(ends[0]));
}

enum { ROUNDS = 200 };

static int echo_through_libc(void *fd)
{
    for (char byte; read(*(const int *)fd, &byte, 1) == 1;)
        CHECK_EQ(write(*(const int *)fd, &byte, 1), 1);
    return 0;
}

static void twills_own_calls_work_beside_the_c_librarys(void)
{
    struct scene s;
    scene_open(&s, EMPTY_SOCKET);
    twill_io *io = NULL;
    /* The handle gets a number that has been waited for as a plain descriptor. */
    CHECK_OK(poll(&(struct pollfd){.fd = s.peer, .events = POLLIN}, 1, 1));
    CHECK_OK(twill_io_adopt(&io, s.peer));
    s.peer = -1;
    twill_fiber *const echo = must_spawn(echo_through_libc, &s.fd);
    char byte = 0;
    CHECK_EQ(twill_read(io, &byte, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    for (int round = 0; round < ROUNDS; round++) {
        CHECK_EQ(twill_write(io, &(char){(char)round}, 1, TWILL_FOREVER), 1);
        CHECK_EQ(twill_read(io, &byte, 1, TWILL_FOREVER), 1);
        CHECK_EQ(byte, (char)round);
        /* This takes the descriptor out of the epoll set, unless the echo is waiting. */
        CHECK_EQ(twill_poll(&(struct pollfd){.fd = s.fd, .events = POLLPRI}, 1,
                            twill_after(10 * TWILL_US)),
                 -ETIMEDOUT);
    }
    CHECK_OK(twill_close(io));
    CHECK_OK(must_join(echo));
    scene_close(&s);
}

static void on_epoll_and_on_io_uring_twills_own_calls_still_work(void)
{
    void (*body)(void) = twills_own_calls_work_beside_the_c_librarys;
    run_in_runtime(body, TWILL_OPTIONS(.workers = 2, .backend = TWILL_BACKEND_EPOLL));
    twill_runtime *runtime = NULL;
    SKIP_IF(twill_runtime_new(&runtime,
                              TWILL_OPTIONS(.workers = 2, .backend = TWILL_BACKEND_URING)) != 0,
            "there is no io_uring");
    CHECK_OK(twill_call(runtime, test_call_body, (void *)&body));
    CHECK_OK(twill_runtime_free(runtime));
}

static size_t overflow;

static void call_with_too_little_room(void)
{
    char bytes[2];
    struct pollfd fds[2] = {{.fd = -1}, {.fd = -1}};
    switch (overflow) {
    case 0:
        (void)!__read_chk(-1, bytes, 2, 1);
        break;
    case 1:
        (void)!__pread_chk(-1, bytes, 2, 0, 1);
        break;
    case 2:
        (void)!__recv_chk(-1, bytes, 2, 1, 0);
        break;
    case 3:
        (void)__poll_chk(fds, 2, 0, sizeof fds - 1);
        break;
    default:
        (void)__ppoll_chk(fds, 2, &(struct timespec){0}, NULL, sizeof fds - 1);
    }
}

static void the_fortified_calls_still_check_their_buffers(void)
{
    for (overflow = 0; overflow < 5; overflow++)
        CHECK_ABORTS(call_with_too_little_room, "buffer overflow detected");
}

int main(void)
{
    const struct test tests[] = {
        TEST(the_fortified_calls_still_check_their_buffers),
        TEST_WITHOUT_SPARES(a_loop_of_calls_that_never_wait_lets_others_run, 1),
        TEST_WITHOUT_SPARES(a_loop_that_ignores_cancellation_lets_others_run, 1),
        TEST_WITHOUT_SPARES(calls_on_files_run_to_their_end_on_a_cancelled_fiber, 1),
        TEST_WITHOUT_SPARES(calls_that_wait_for_a_disk_let_others_run, 1),
        TEST_WITHOUT_SPARES(a_lookup_lets_others_run, 1),
        TEST_WITHOUT_SPARES(a_signal_ends_a_lookup, 1),
        TEST_WITHOUT_SPARES(an_interrupted_sleep_tells_how_long_is_left, 1),
        TEST_WITHOUT_SPARES(an_interrupted_select_leaves_its_sets, 1),
        TEST_WITHOUT_SPARES(a_call_that_has_moved_bytes_reports_them_and_keeps_the_interrupt, 1),
        TEST_WITHOUT_SPARES(a_call_that_can_finish_after_all_keeps_the_interrupt, 1),
        TEST_WITHOUT_SPARES(a_cancelled_batch_leaves_no_error_on_the_socket, 1),
        TEST_WITHOUT_SPARES(many_acceptors_share_a_listener_in_blocking_mode, 1),
        TEST_WITHOUT_SPARES(many_acceptors_share_a_listener_in_blocking_mode, 4),
        TEST_WITHOUT_SPARES(readers_of_a_fifo_take_no_threads, 1),
        TEST_WITHOUT_SPARES(a_fifo_that_has_had_no_writer_is_at_its_end, 1),
        TEST(on_epoll_and_on_io_uring_twills_own_calls_still_work),
    };
    return RUN_TESTS(tests);
}
