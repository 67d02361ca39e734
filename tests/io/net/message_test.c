#include "io/fixtures.h"

static struct server must_bind(const char *address)
{
    struct server end;
    CHECK_OK(twill_bind(&end.listener, address, NULL));
    CHECK_OK(twill_io_local_address(end.listener, end.address, sizeof end.address));
    return end;
}

/* Answers three datagrams with their lengths. */
static int answer_with_lengths(void *io)
{
    for (int i = 0; i < 3; i++) {
        char from[TWILL_ADDRESS_SIZE];
        char data[4];
        const char length = (char)twill_recv_from(io, data, sizeof data, from, TWILL_FOREVER);
        CHECK_EQ(twill_send_to(io, &length, 1, from, TWILL_FOREVER), 1);
    }
    return 0;
}

static void exchange_datagrams(const char *server_address, const char *client_address)
{
    const struct server server = must_bind(server_address);
    const struct server client = must_bind(client_address);
    twill_fiber *const answerer = spawn_until_waiting(answer_with_lengths, server.listener);
    const size_t sent[] = {2, 0, 6};
    for (size_t i = 0; i < COUNT_OF(sent); i++)
        CHECK_EQ(twill_send_to(client.listener, "abcdef", sent[i], server.address, TWILL_NOWAIT),
                 sent[i]);
    char lengths[8];
    for (size_t i = 0; i < COUNT_OF(sent); i++) {
        CHECK_EQ(twill_read(client.listener, lengths, sizeof lengths, TWILL_FOREVER), 1);
        CHECK_EQ(lengths[0], MIN(sent[i], 4));
    }
    CHECK_EQ(twill_recv_from(client.listener, lengths, 1, NULL, twill_after(TWILL_MS)), -ETIMEDOUT);
    CHECK_OK(must_join(answerer));
    close_pair((struct pair){server.listener, client.listener});
}

static void datagrams_keep_their_bounds_and_an_empty_one_is_not_an_end(void)
{
    char names[2][64];
    for (int i = 0; i < 2; i++)
        snprintf(names[i], sizeof names[i], "unix:@twill-datagrams-%d-%d", getpid(), i);
    exchange_datagrams("127.0.0.1:0", "127.0.0.1:0");
    exchange_datagrams(names[0], names[1]);
    if (has_ipv6())
        exchange_datagrams("[::1]:0", "[::1]:0");
}

static void a_datagram_goes_to_the_address_that_its_socket_can_reach(void)
{
    const struct server end = must_bind("127.0.0.1:0");
    CHECK_EQ(twill_send_to(end.listener, "long", 4, strrchr(end.address, ':'), TWILL_FOREVER), 4);
    char byte;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
    CHECK_EQ(twill_recvmsg(end.listener, &message, MSG_PEEK, TWILL_FOREVER), 1);
    CHECK_EQ(twill_recvmsg(end.listener, &message, 0, TWILL_FOREVER), 1);
    CHECK_EQ(message.msg_flags, MSG_TRUNC);
    CHECK_EQ(twill_recvmsg(end.listener, &message, MSG_DONTWAIT, TWILL_FOREVER), -ETIMEDOUT);
    CHECK_OK(twill_close(end.listener));
}

static int send_from_a_new_socket(void *address)
{
    twill_io *const io = must_adopt(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    CHECK_EQ(twill_send_to(io, "y", 1, address, TWILL_FOREVER), 1);
    return twill_close(io);
}

static void a_unix_sender_waits_for_room_that_others_have_filled(void)
{
    char name[64];
    snprintf(name, sizeof name, "unix:@twill-full-%d", getpid());
    const struct server end = must_bind(name);
    for (ssize_t sent = 1; sent == 1;) {
        twill_io *const filler = must_adopt(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
        sent = twill_send_to(filler, "x", 1, name, TWILL_NOWAIT);
        CHECK_OK(twill_close(filler));
    }
    twill_fiber *const sender = spawn_until_waiting(send_from_a_new_socket, name);
    char from[TWILL_ADDRESS_SIZE] = "unset";
    char byte;
    CHECK_EQ(twill_recv_from(end.listener, &byte, 1, from, TWILL_FOREVER), 1);
    CHECK_TEXT(from, "");
    CHECK_OK(must_join(sender));
    CHECK_OK(twill_close(end.listener));
}

static void a_descriptor_that_is_passed_arrives_close_on_exec(void)
{
    const struct pair pair = unix_pair();
    alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
    char byte = 'x';
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *const header = (struct cmsghdr *)(void *)control;
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    int fd = STDERR_FILENO;
    memcpy(CMSG_DATA(header), &fd, sizeof fd);
    CHECK_EQ(twill_sendmsg(pair.far, &message, 0, TWILL_FOREVER), 1);
    CHECK_EQ(twill_recvmsg(pair.near, &message, 0, TWILL_FOREVER), 1);
    memcpy(&fd, CMSG_DATA(header), sizeof fd);
    CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
    CHECK_OK(close(fd));
    close_pair(pair);
}

static void shutting_down_ends_the_wait_for_a_datagram(void)
{
    int fds[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, fds));
    const struct pair pair = {must_adopt(fds[0]), must_adopt(fds[1])};
    twill_fiber *const reader = spawn_until_waiting(read_a_byte, pair.near);
    CHECK_OK(twill_shutdown(pair.near, SHUT_RD, TWILL_FOREVER));
    CHECK_OK(must_join(reader));
    char from[TWILL_ADDRESS_SIZE] = "?";
    CHECK_OK(twill_recv_from(pair.near, &(char){0}, 1, from, TWILL_NOWAIT));
    CHECK_TEXT(from, "");
    close_pair(pair);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(shutting_down_ends_the_wait_for_a_datagram, 1),
        FIBER_TEST(datagrams_keep_their_bounds_and_an_empty_one_is_not_an_end, 1),
        FIBER_TEST(a_datagram_goes_to_the_address_that_its_socket_can_reach, 1),
        FIBER_TEST(a_unix_sender_waits_for_room_that_others_have_filled, 1),
        FIBER_TEST(a_descriptor_that_is_passed_arrives_close_on_exec, 1),
    };
    return RUN_TESTS(tests);
}
