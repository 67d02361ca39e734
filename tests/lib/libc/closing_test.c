/* Closing or shutting down a descriptor for which a fiber waits. */
#include <sys/resource.h>

#include "scene.h"
#include "support/bodies.h"

struct pair {
    int fd;
    int peer;
};

static struct pair open_pair(int type)
{
    int ends[2];
    CHECK_OK(socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends));
    return (struct pair){ends[0], ends[1]};
}

static void close_pair(struct pair *pair)
{
    close_if_open(&pair->fd);
    close_if_open(&pair->peer);
}

/* Returns the byte, 0 at the end, or a negative errno. */
static int read_byte(void *fd)
{
    char byte = 0;
    return read(*(const int *)fd, &byte, 1) < 0 ? -errno : byte;
}

static int write_byte(void *fd)
{
    return send(*(const int *)fd, "x", 1, 0) < 0 ? -errno : 0;
}

static int poll_for_input(void *fd)
{
    struct pollfd entry = {.fd = *(const int *)fd, .events = POLLIN};
    CHECK_EQ(poll(&entry, 1, -1), 1);
    return entry.revents;
}

/* The first wait opens the runtime's own descriptors. */
static int64_t descriptors_after_a_wait(void)
{
    struct pair pair = open_pair(SOCK_STREAM);
    CHECK_OK(poll(&(struct pollfd){.fd = pair.fd, .events = POLLIN}, 1, 1));
    close_pair(&pair);
    return test_open_descriptors();
}

/* Each of these gives the number `to` to the file of `from`. */
static void by_close(int from, int to)
{
    CHECK_OK(close(to));
    CHECK_EQ(fcntl(from, F_DUPFD, to), to);
}

static void by_dup2(int from, int to)
{
    CHECK_EQ(dup2(from, to), to);
}

static void by_dup3(int from, int to)
{
    CHECK_EQ(dup3(from, to, O_CLOEXEC), to);
}

static void by_fclose(int from, int to)
{
    FILE *const stream = fdopen(to, "r");
    CHECK(stream);
    CHECK_OK(fclose(stream));
    CHECK_EQ(fcntl(from, F_DUPFD, to), to);
}

static void readers_keep_the_old_file_and_leave_the_numbers_next_owner_alone(void)
{
    void (*const ways[])(int, int) = {by_close, by_dup2, by_dup3, by_fclose};
    const int64_t before = descriptors_after_a_wait();
    for (size_t way = 0; way < COUNT_OF(ways); way++) {
        struct pair old = open_pair(SOCK_STREAM);
        struct pair next = open_pair(SOCK_STREAM);
        twill_fiber *const first = spawn_until_blocked(read_byte, &old.fd);
        twill_fiber *const second = spawn_until_blocked(read_byte, &old.fd);
        CHECK_EQ(write(next.peer, "n", 1), 1);
        ways[way](next.fd, old.fd);
        CHECK_BLOCKED(first);
        CHECK_EQ(write(old.peer, "oo", 2), 2);
        CHECK_EQ(must_join(first), 'o');
        CHECK_EQ(must_join(second), 'o');
        CHECK_EQ(read_byte(&old.fd), 'n');
        /* The old file has gone with its last reader. */
        CHECK_EQ(read_byte(&old.peer), 0);
        close_pair(&old);
        close_pair(&next);
    }
    CHECK_EQ(test_open_descriptors(), before);
}

enum { LARGE = 1 << 20 };

static int write_much(void *fd)
{
    static const char zeros[LARGE];
    return (int)write(*(const int *)fd, zeros, sizeof zeros);
}

static void a_writer_finishes_on_the_old_file(void)
{
    static char sink[LARGE + 1];
    struct pair old = open_pair(SOCK_STREAM);
    struct pair next = open_pair(SOCK_STREAM);
    twill_fiber *const writer = spawn_until_blocked(write_much, &old.fd);
    by_dup2(next.fd, old.fd);
    CHECK_EQ(recv(old.peer, sink, sizeof sink, MSG_WAITALL), LARGE);
    CHECK_EQ(must_join(writer), LARGE);
    CHECK_EQ(recv(next.peer, sink, 1, MSG_DONTWAIT), -1);
    close_pair(&old);
    close_pair(&next);
}

static void a_signal_that_comes_with_the_close_still_ends_the_call(void)
{
    const int64_t before = descriptors_after_a_wait();
    for (int cancels = 0; cancels < 2; cancels++) {
        struct pair pair = open_pair(SOCK_STREAM);
        twill_fiber *const reader = spawn_until_blocked(read_byte, &pair.fd);
        (cancels ? twill_cancel : twill_interrupt)(reader);
        close_if_open(&pair.fd);
        CHECK_EQ(must_join(reader), cancels ? -ECANCELED : -EINTR);
        close_pair(&pair);
    }
    CHECK_EQ(test_open_descriptors(), before);
}

static void the_kept_file_takes_no_number_that_the_program_has_just_freed(void)
{
    (void)descriptors_after_a_wait();
    struct pair lower = open_pair(SOCK_STREAM);
    struct pair pair = open_pair(SOCK_STREAM);
    twill_fiber *const reader = spawn_until_blocked(read_byte, &pair.fd);
    CHECK_OK(close(lower.fd));
    close_if_open(&pair.fd);
    CHECK_EQ(dup(lower.peer), lower.fd);
    close_pair(&pair);
    CHECK_EQ(must_join(reader), 0);
    close_pair(&lower);
}

static void with_no_room_for_a_copy_the_reader_gets_ebadf(void)
{
    struct pair pair = open_pair(SOCK_STREAM);
    twill_fiber *const reader = spawn_until_blocked(read_byte, &pair.fd);
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){STDERR_FILENO + 1, limit.rlim_max}));
    close_if_open(&pair.fd);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    CHECK_EQ(must_join(reader), -EBADF);
    close_pair(&pair);
}

/* The close takes the shutdown's event out of the runtime's epoll set. */
static void a_shutdown_and_a_close_wake_a_reader_and_a_poller(void)
{
    struct pair pair = open_pair(SOCK_STREAM);
    twill_fiber *const reader = spawn_until_blocked(read_byte, &pair.fd);
    CHECK_OK(shutdown(pair.fd, SHUT_RDWR));
    close_pair(&pair);
    CHECK_EQ(must_join(reader), 0);

    pair = open_pair(SOCK_STREAM);
    twill_fiber *const poller = spawn_until_blocked(poll_for_input, &pair.fd);
    CHECK_OK(shutdown(pair.fd, SHUT_RDWR));
    close_pair(&pair);
    CHECK_EQ(must_join(poller), POLLNVAL);
}

static void a_poller_goes_by_the_number(void)
{
    struct pair old = open_pair(SOCK_STREAM);
    struct pair next = open_pair(SOCK_STREAM);
    twill_fiber *const poller = spawn_until_blocked(poll_for_input, &old.fd);
    by_dup2(next.fd, old.fd);
    CHECK_BLOCKED(poller);
    CHECK_EQ(write(next.peer, "n", 1), 1);
    CHECK_EQ(must_join(poller), POLLIN);
    close_pair(&old);
    close_pair(&next);
}

static int wait_in_set(void *set)
{
    return epoll_wait(*(const int *)set, &(struct epoll_event){0}, 1, -1);
}

static int accept_one(void *listener)
{
    const int fd = accept(*(const int *)listener, NULL, NULL);
    return fd < 0 ? -errno : close(fd);
}

static void epoll_wait_and_accept_keep_their_files_too(void)
{
    struct scene scene;
    scene_open(&scene, EMPTY_SOCKET);
    twill_fiber *fiber = spawn_until_blocked(wait_in_set, &scene.set);
    close_if_open(&scene.set);
    CHECK_BLOCKED(fiber);
    scene_release(&scene);
    CHECK_EQ(must_join(fiber), 1);
    scene_close(&scene);

    int listener = listening_socket(AF_INET, SOCK_STREAM, 1);
    const struct address address = address_of(listener);
    int client = must_have(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    fiber = spawn_until_blocked(accept_one, &listener);
    close_if_open(&listener);
    CHECK_OK(connect_to(client, &address));
    CHECK_OK(must_join(fiber));
    close_if_open(&client);
}

static void a_shutdown_ends_a_read_of_datagrams_and_every_later_one(void)
{
    struct pair pair = open_pair(SOCK_DGRAM);
    twill_fiber *const reader = spawn_until_blocked(read_byte, &pair.fd);
    CHECK_OK(shutdown(pair.fd, SHUT_RD));
    CHECK_EQ(must_join(reader), 0);
    CHECK_EQ(read_byte(&pair.fd), 0);
    close_pair(&pair);
}

/* epoll does not tell of this one. No SIGPIPE comes, or the test would die of it. */
static void a_peer_that_stops_reading_ends_a_write(void)
{
    struct pair pair = open_pair(SOCK_STREAM);
    (void)fill(pair.fd);
    twill_fiber *const writer = spawn_until_blocked(write_byte, &pair.fd);
    CHECK_OK(twill_sleep(20 * TWILL_MS));
    CHECK_BLOCKED(writer);
    CHECK_OK(shutdown(pair.peer, SHUT_RD));
    CHECK_EQ(must_join(writer), -EPIPE);
    close_pair(&pair);
}

struct race {
    int fd;
    atomic_bool has_begun;
};

static int read_in_race(void *arg)
{
    struct race *const race = arg;
    atomic_store(&race->has_begun, true);
    return read_byte(&race->fd);
}

/* Either file will do, as for a thread, but the reader must be watching the one that it reads. */
static void a_read_that_races_with_dup2_reads_one_of_the_files(void)
{
    SKIP_IF(test_under_tsan(), "ThreadSanitizer reports the race");
    const int64_t before = test_open_descriptors();
    twill_runtime *const runtime = must_start_runtime(1);
    struct test_rng rng = test_rng_new(0);
    for (size_t round = 0; round < test_scaled(1000); round++) {
        struct pair old = open_pair(SOCK_STREAM);
        struct pair next = open_pair(SOCK_STREAM);
        struct race race = {.fd = old.fd};
        twill_fiber *const reader = must_spawn_on(runtime, read_in_race, &race);
        SPIN_UNTIL(atomic_load(&race.has_begun));
        compute_for(test_rng_below(&rng, 8 * TWILL_US));
        by_dup2(next.fd, old.fd);
        compute_for(test_rng_below(&rng, 30 * TWILL_US));
        (void)send(old.peer, "o", 1, MSG_NOSIGNAL);
        CHECK_EQ(write(next.peer, "n", 1), 1);
        const int byte = must_join(reader);
        CHECK(byte == 'o' || byte == 'n');
        close_pair(&old);
        close_pair(&next);
    }
    CHECK_OK(twill_runtime_free(runtime));
    CHECK_EQ(test_open_descriptors(), before);
}

int main(void)
{
    const struct test tests[] = {
        TEST_WITHOUT_SPARES(readers_keep_the_old_file_and_leave_the_numbers_next_owner_alone, 1),
        TEST_WITHOUT_SPARES(a_writer_finishes_on_the_old_file, 1),
        TEST_WITHOUT_SPARES(a_signal_that_comes_with_the_close_still_ends_the_call, 1),
        TEST_WITHOUT_SPARES(the_kept_file_takes_no_number_that_the_program_has_just_freed, 1),
        TEST_WITHOUT_SPARES(with_no_room_for_a_copy_the_reader_gets_ebadf, 1),
        TEST_WITHOUT_SPARES(a_shutdown_and_a_close_wake_a_reader_and_a_poller, 1),
        TEST_WITHOUT_SPARES(a_poller_goes_by_the_number, 1),
        TEST_WITHOUT_SPARES(epoll_wait_and_accept_keep_their_files_too, 1),
        TEST_WITHOUT_SPARES(a_shutdown_ends_a_read_of_datagrams_and_every_later_one, 1),
        TEST_WITHOUT_SPARES(a_peer_that_stops_reading_ends_a_write, 1),
        TEST(a_read_that_races_with_dup2_reads_one_of_the_files),
    };
    return RUN_TESTS(tests);
}
