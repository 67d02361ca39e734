/* Simulated datagrams. What one machine can show is checked against the real kernel too. */
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "cluster.h"

struct box {
    twill_io *io;
    char address[TWILL_ADDRESS_SIZE];
};

static char bytes[1 << 18];

static struct box open_box(const char *address)
{
    struct box box;
    CHECK_OK(twill_bind(&box.io, address, NULL));
    CHECK_OK(twill_io_local_address(box.io, box.address, sizeof box.address));
    return box;
}

static ssize_t send_some(const struct box *from, size_t size, const char *to)
{
    return twill_send_to(from->io, bytes, size, to, TWILL_NOWAIT);
}

static void check_messages(const struct box *a, const struct box *b)
{
    char from[TWILL_ADDRESS_SIZE];
    char text[8] = "";
    CHECK_EQ(twill_send_to(a->io, "datagram", 8, b->address, TWILL_FOREVER), 8);
    CHECK_OK(send_some(a, 0, b->address));
    CHECK_OK(twill_select(&(twill_case){.io = b->io, .op = TWILL_READABLE}, 1, TWILL_FOREVER));
    struct msghdr message = {.msg_iov = (struct iovec[]){{text, 1}, {text + 1, 2}},
                             .msg_iovlen = 2};
    CHECK_EQ(twill_recvmsg(b->io, &message, MSG_PEEK | MSG_TRUNC, TWILL_FOREVER), 8);
    CHECK_EQ(message.msg_flags, MSG_TRUNC);
    CHECK_TEXT(text, "dat");
    CHECK_EQ(twill_recv_from(b->io, text, 4, from, TWILL_FOREVER), 4);
    CHECK_TEXT(text, "data");
    CHECK_TEXT(from, a->address);
    CHECK_OK(twill_recv_from(b->io, text, 4, NULL, TWILL_FOREVER));
    CHECK_EQ(twill_read(b->io, text, 4, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(twill_bind(&(twill_io *){0}, a->address, NULL), -EADDRINUSE);
    CHECK_EQ(twill_io_peer_address(a->io, from, sizeof from), -ENOTCONN);
}

static void udp_keeps_messages_apart_and_has_its_limits(void)
{
    const struct box a = open_box("127.0.0.1:0");
    const struct box b = open_box("127.0.0.1:0");
    check_messages(&a, &b);
    CHECK_EQ(send_some(&a, 65508, b.address), -EMSGSIZE);
    CHECK_EQ(send_some(&a, 65507, b.address), 65507);
    CHECK_EQ(twill_read(b.io, bytes, sizeof bytes, TWILL_FOREVER), 65507);
    CHECK_EQ(send_some(&a, 1, "127.0.0.1:0"), -EINVAL);
    CHECK_EQ(send_some(&a, 1, "[::1]:9"), -EAFNOSUPPORT);
    CHECK_EQ(twill_write(a.io, "x", 1, TWILL_FOREVER), -EDESTADDRREQ);
    CHECK_EQ(twill_shutdown(b.io, SHUT_RDWR, TWILL_FOREVER), -ENOTCONN);
    CHECK_OK(hear_end(b.io));
    CHECK_EQ(send_some(&b, 1, a.address), -EPIPE);
    CHECK_OK(twill_close(a.io) | twill_close(b.io));
}

static void a_unix_sender_waits_for_room(void)
{
    char name[TWILL_ADDRESS_SIZE];
    snprintf(name, sizeof name, "unix:@twill-datagram-%d-a", (int)getpid());
    const struct box a = open_box(name);
    name[strlen(name) - 1] = 'b';
    CHECK_EQ(send_some(&a, 1, name), -ECONNREFUSED);
    const struct box b = open_box(name);
    check_messages(&a, &b);
    CHECK_EQ(twill_write(a.io, "x", 1, TWILL_FOREVER), -ENOTCONN);
    size_t sent = 0;
    while (send_some(&a, 1, name) == 1)
        sent++;
    CHECK_EQ(send_some(&a, 1, name), -ETIMEDOUT);
    while (twill_read(b.io, bytes, 1, TWILL_NOWAIT) == 1)
        sent--;
    CHECK_EQ(sent, 0);
    CHECK_OK(twill_close(a.io) | twill_close(b.io));
}

static void a_full_queue_drops_what_comes_later(void)
{
    const struct box box = open_box("cache:53");
    for (int i = 0; i < 1000; i++)
        CHECK_EQ(twill_send_to(box.io, &i, sizeof i, "cache:53", TWILL_FOREVER), sizeof i);
    settle();
    int count = 0;
    for (int number; twill_read(box.io, &number, sizeof number, TWILL_NOWAIT) > 0; count++)
        CHECK_EQ(number, count);
    CHECK_EQ(count, 254);
    CHECK_OK(twill_close(box.io));
}

static int send_back(void *io, int status)
{
    struct sockaddr_storage from;
    char text[8];
    struct iovec piece = {text, sizeof text};
    struct msghdr message = {&from, sizeof from, .msg_iov = &piece, .msg_iovlen = 1};
    CHECK_OK(status);
    piece.iov_len = (size_t)twill_recvmsg(io, &message, 0, TWILL_NOWAIT);
    CHECK_EQ(from.ss_family, AF_INET6);
    CHECK_EQ(twill_sendmsg(io, &message, 0, TWILL_FOREVER), piece.iov_len);
    return twill_continue_when_readable(io, send_back, io, TWILL_FOREVER);
}

static int serve(void *unused)
{
    (void)unused;
    twill_io *const io = open_box(":7").io;
    CHECK_OK(twill_spawn_when_readable(NULL, io, send_back, io, TWILL_FOREVER));
    return twill_sleep_until(TWILL_FOREVER);
}

static bool is_answered(const struct box *box, const char *to, const char *expected)
{
    char from[TWILL_ADDRESS_SIZE];
    CHECK_EQ(send_some(box, 1, to), 1);
    if (twill_recv_from(box->io, bytes, 8, from, twill_after(MINUTE)) == -ETIMEDOUT)
        return false;
    CHECK_TEXT(from, expected);
    return true;
}

static void hosts_answer_unless_they_are_cut_off_or_down(void)
{
    twill_host *const server = start_host("server", "fd00::1,10.0.0.1", serve, NULL);
    const struct box both = open_box(":0");
    const struct box v4 = open_box("0.0.0.0:0");
    CHECK(is_answered(&both, "server:7", "[fd00::1]:7"));
    CHECK(is_answered(&v4, "server:7", "10.0.0.1:7"));
    CHECK(!is_answered(&v4, "10.0.0.2:7", "") && !is_answered(&v4, "server:8", ""));
    CHECK_EQ(send_some(&v4, 1, "nobody:7"), -ENXIO);
    CHECK_OK(twill_link_cut(server, NULL));
    CHECK(!is_answered(&v4, "server:7", ""));
    CHECK_OK(twill_link_mend(server, NULL));
    CHECK(is_answered(&both, "10.0.0.1:7", "10.0.0.1:7"));
    CHECK_OK(twill_host_crash(server, TWILL_CRASH_MACHINE));
    CHECK(!is_answered(&v4, "server:7", ""));
    CHECK_OK(twill_close(both.io) | twill_close(v4.io));
}

struct tally {
    int received;
    int overtaken;
};

static struct tally send_a_hundred(const twill_link_options *options)
{
    CHECK_OK(twill_link_set(twill_host_self(), twill_host_self(), options));
    const struct box box = open_box("127.0.0.1:0");
    for (int i = 0; i < 100; i++)
        CHECK_EQ(twill_send_to(box.io, &i, sizeof i, box.address, TWILL_FOREVER), sizeof i);
    struct tally tally = {0};
    for (int last = 0, number; twill_read(box.io, &number, sizeof number, twill_after(MINUTE)) > 0;
         last = number) {
        tally.received++;
        tally.overtaken += number < last;
    }
    CHECK_OK(twill_close(box.io));
    return tally;
}

static void datagrams_are_lost_repeated_and_reordered_only_as_set(void)
{
    struct tally tally = send_a_hundred(TWILL_LINK_OPTIONS(.jitter = TWILL_SEC));
    CHECK(tally.received == 100 && tally.overtaken == 0);
    tally = send_a_hundred(TWILL_LINK_OPTIONS(.loss_percent = 50));
    CHECK(tally.received > 25 && tally.received < 75 && tally.overtaken == 0);
    tally = send_a_hundred(TWILL_LINK_OPTIONS(.repeat_percent = 50));
    CHECK(tally.received > 125 && tally.received < 175 && tally.overtaken == 0);
    tally = send_a_hundred(TWILL_LINK_OPTIONS(.reorder_percent = 50));
    CHECK(tally.received == 100 && tally.overtaken > 5);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(udp_keeps_messages_apart_and_has_its_limits, 1),
        SIMULATED_TEST(udp_keeps_messages_apart_and_has_its_limits, 20),
        FIBER_TEST(a_unix_sender_waits_for_room, 1),
        SIMULATED_TEST(a_unix_sender_waits_for_room, 20),
        SIMULATED_TEST(a_full_queue_drops_what_comes_later, 5),
        SIMULATED_TEST(hosts_answer_unless_they_are_cut_off_or_down, 50),
        SIMULATED_TEST(datagrams_are_lost_repeated_and_reordered_only_as_set, 20),
    };
    return RUN_TESTS(tests);
}
