/* Connections that die, and connects that find nobody. */
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "fixtures.h"

enum { NO_PRIVATE_NETWORK = 77 };

/* The peer reads nothing, so the kernel gives up on `far` in about half a second. */
static struct pair doomed_pair(void)
{
    const struct pair pair = used_tcp_pair();
    CHECK_OK(
        setsockopt(twill_io_fd(pair.far), IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){1}, sizeof(int)));
    return pair;
}

static void await_death(twill_io *io)
{
    CHECK_EQ(twill_poll(&(struct pollfd){.fd = twill_io_fd(io)}, 1, TWILL_FOREVER), 1);
}

static ssize_t try_read(twill_io *io)
{
    return read_a_byte(io);
}

static ssize_t try_readv(twill_io *io)
{
    char bytes[2];
    return twill_readv(io, (struct iovec[]){{bytes, 1}, {bytes + 1, 1}}, 2, TWILL_FOREVER);
}

static ssize_t try_recv_from(twill_io *io)
{
    return twill_recv_from(io, &(char){0}, 1, NULL, TWILL_NOWAIT);
}

static ssize_t try_transfer_out(twill_io *io)
{
    const struct pair pipe = pipe_pair();
    const ssize_t result = twill_transfer(pipe.far, io, 1, TWILL_FOREVER);
    close_pair(pipe);
    return result;
}

static ssize_t try_write(twill_io *io)
{
    return twill_write(io, "x", 1, TWILL_FOREVER);
}

static ssize_t try_writev(twill_io *io)
{
    return twill_writev(io, (struct iovec[]){{"x", 1}, {"y", 1}}, 2, TWILL_FOREVER);
}

static ssize_t try_transfer_in(twill_io *io)
{
    const struct pair pipe = pipe_pair();
    say(pipe.far, "x");
    const ssize_t result = twill_transfer(io, pipe.near, 1, TWILL_FOREVER);
    close_pair(pipe);
    return result;
}

static ssize_t try_send_file(twill_io *io)
{
    twill_io *const file = pattern_file(1);
    const ssize_t result = twill_transfer(io, file, 1, TWILL_FOREVER);
    CHECK_OK(twill_close(file));
    return result;
}

static ssize_t try_shutdown(twill_io *io)
{
    return twill_shutdown(io, SHUT_WR, TWILL_FOREVER);
}

enum { READING_CALLS = 4 };
static ssize_t (*const calls[])(twill_io *) = {try_read,         try_readv,     try_recv_from,
                                               try_transfer_out, try_write,     try_writev,
                                               try_transfer_in,  try_send_file, try_shutdown};

static int ask_first(void *first)
{
    const struct pair pair = doomed_pair();
    (void)fill(pair.far);
    await_death(pair.far);
    CHECK_EQ(calls[(uintptr_t)first](pair.far), -ECONNABORTED);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        CHECK_EQ(calls[i](pair.far), -ECONNABORTED);
    close_pair(pair);
    return 0;
}

static void every_call_on_an_abandoned_connection_says_so_whichever_is_first(void)
{
    twill_fiber *askers[COUNT_OF(calls)];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        askers[i] = must_spawn(ask_first, (void *)i);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        CHECK_OK(must_join(askers[i]));
}

static void a_reader_and_a_writer_that_wait_both_hear_of_it(void)
{
    const struct pair pair = doomed_pair();
    twill_fiber *const reader = spawn_until_waiting(read_a_byte, pair.far);
    static const char zeros[1 << 16];
    ssize_t result;
    while ((result = twill_write(pair.far, zeros, sizeof zeros, TWILL_FOREVER)) > 0) {
    }
    CHECK_EQ(result, -ECONNABORTED);
    CHECK_EQ(must_join(reader), -ECONNABORTED);
    close_pair(pair);
}

/* `far` is left, with a word to read. */
static struct pair reset_pair(void)
{
    struct pair pair = used_tcp_pair();
    say(pair.near, "last");
    const struct linger reset = {.l_onoff = 1, .l_linger = 0};
    CHECK_OK(setsockopt(twill_io_fd(pair.near), SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
    close_end(&pair.near);
    await_death(pair.far);
    return pair;
}

static void a_reset_never_reads_as_a_clean_end(void)
{
    for (size_t first = 0; first < COUNT_OF(calls); first++) {
        const struct pair pair = reset_pair();
        hear(pair.far, "last");
        CHECK_LE(calls[first](pair.far), -1);
        for (size_t i = 0; i < READING_CALLS; i++)
            CHECK_EQ(calls[i](pair.far), -ECONNRESET);
        close_pair(pair);
    }
}

static void an_error_that_another_holder_took_leaves_no_clean_end(void)
{
    SKIP_IF(test_under_qemu(), "qemu-user does not pass TCP_INQ on");
    const struct pair pair = reset_pair();
    CHECK_EQ(send(twill_io_fd(pair.far), "x", 1, MSG_NOSIGNAL), -1);
    hear(pair.far, "last");
    CHECK_EQ(read_a_byte(pair.far), -ECONNABORTED);
    close_pair(pair);
}

static void an_end_that_came_before_the_connection_closed_is_clean(void)
{
    struct pair pair = tcp_pair();
    CHECK_OK(twill_shutdown(pair.far, SHUT_WR, TWILL_FOREVER));
    close_end(&pair.near);
    await_death(pair.far);
    CHECK_OK(read_a_byte(pair.far));
    close_pair(pair);

    pair = tcp_pair();
    close_end(&pair.near);
    CHECK_OK(read_a_byte(pair.far));
    say(pair.far, "x");
    await_death(pair.far);
    CHECK_EQ(try_write(pair.far), -EPIPE);
    CHECK_OK(read_a_byte(pair.far));
    close_pair(pair);
}

static bool set_sysctl(const char *name, const char *value)
{
    char path[128];
    snprintf(path, sizeof path, "/proc/sys/net/ipv4/%s", name);
    const int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool is_set = write(fd, value, strlen(value)) > 0;
    CHECK_OK(close(fd));
    return is_set;
}

/* For a child. The network has only loopback, and two ports for clients. */
static void enter_private_network(void)
{
    if ((unshare(CLONE_NEWNET) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) ||
        !set_sysctl("ip_local_port_range", "50000 50001"))
        _exit(NO_PRIVATE_NETWORK);
    const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    CHECK_OK(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}));
    CHECK_OK(close(fd));
}

static void check_in_private_network(void (*body)(void))
{
    static struct test_child child;
    test_fork(&child, body);
    SKIP_IF(child.exit_code == NO_PRIVATE_NETWORK, "no network namespace to be had");
    CHECK_EXIT(&child, 0);
}

static void connect_to_client_ports(void)
{
    enter_private_network();
    static const char *const addresses[] = {"127.0.0.1:50000", "127.0.0.1:50001", "0.0.0.0:50000",
                                            "[::1]:50000", "[::1]:50001"};
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        if (addresses[i][0] == '[' && !has_ipv6())
            continue;
        twill_io *io = NULL;
        for (int try = 0; try < 4; try++)
            CHECK_EQ(twill_connect(&io, addresses[i], TWILL_FOREVER), -ECONNREFUSED);
        CHECK_OK(twill_listen(&io, addresses[i]));
        CHECK_OK(twill_close(io));
    }
}

static void a_connect_never_reaches_itself_and_leaves_the_port_free(void)
{
    check_in_private_network(connect_to_client_ports);
}

static void connect_to_a_full_queue(void)
{
    enter_private_network();
    CHECK(set_sysctl("ip_local_port_range", "50000 50100") && set_sysctl("tcp_syn_retries", "1"));
    (void)set_sysctl("tcp_syn_linear_timeouts", "0");
    twill_io *io = NULL;
    CHECK_OK(twill_listen_with(&io, "127.0.0.1:80", TWILL_LISTEN_OPTIONS(.backlog = 1)));
    int error;
    while ((error = twill_connect(&io, "127.0.0.1:80", TWILL_FOREVER)) == 0) {
    }
    CHECK_EQ(error, -ECONNABORTED);
    _exit(0);
}

static void a_connect_that_the_kernel_gives_up_is_not_a_deadline(void)
{
    check_in_private_network(connect_to_a_full_queue);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_connect_never_reaches_itself_and_leaves_the_port_free),
        TEST(a_connect_that_the_kernel_gives_up_is_not_a_deadline),
        FIBER_TEST(every_call_on_an_abandoned_connection_says_so_whichever_is_first, 2),
        FIBER_TEST(a_reader_and_a_writer_that_wait_both_hear_of_it, 2),
        FIBER_TEST(a_reset_never_reads_as_a_clean_end, 1),
        FIBER_TEST(an_error_that_another_holder_took_leaves_no_clean_end, 1),
        FIBER_TEST(an_end_that_came_before_the_connection_closed_is_clean, 1),
    };
    return RUN_TESTS(tests);
}
