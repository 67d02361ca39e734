#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/resource.h>

#include "io/fixtures.h"
#include "support/child.h"

static void check_sane_defaults(twill_io *io, bool is_tcp)
{
    CHECK(fcntl(twill_io_fd(io), F_GETFD) & FD_CLOEXEC);
    int is_set = 0;
    (void)getsockopt(twill_io_fd(io), IPPROTO_TCP, TCP_NODELAY, &is_set, &(socklen_t){sizeof(int)});
    CHECK_EQ(is_set != 0, is_tcp);
}

static void serve_at(const char *address, const char *prefix)
{
    const struct server server = must_listen(address);
    CHECK(strncmp(server.address, prefix, strlen(prefix)) == 0);
    const struct pair pair = pair_through(&server);
    say(pair.far, "hello");
    hear(pair.near, "hello");
    char text[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_io_peer_address(pair.far, text, sizeof text));
    CHECK_TEXT(text, server.address);
    CHECK_EQ(twill_io_peer_address(server.listener, text, sizeof text), -ENOTCONN);
    check_sane_defaults(pair.near, prefix[0] != 'u');
    check_sane_defaults(pair.far, prefix[0] != 'u');
    check_sane_defaults(server.listener, prefix[0] != 'u');
    close_pair(pair);
    CHECK_OK(twill_close(server.listener));
}

static void ipv4_and_unix_sockets_serve(void)
{
    const struct scratch scratch = new_scratch();
    char address[TWILL_ADDRESS_SIZE];
    serve_at("127.0.0.1:0", "127.0.0.1:");
    snprintf(address, sizeof address, "unix:%s", scratch.path);
    serve_at(address, address);
    snprintf(address, sizeof address, "unix:@%s", scratch.path);
    serve_at(address, address);
    delete_scratch(&scratch);
}

static void ipv6_serves(void)
{
    SKIP_IF(!has_ipv6(), "no IPv6");
    serve_at("[::1]:0", "[::1]:");
}

static void check_accepted_connection(const struct server *server)
{
    const struct pair pair = pair_through(server);
    check_sane_defaults(pair.near, true);
    close_pair(pair);
}

static void a_connection_has_no_delay_from_our_own_listener(void)
{
    const struct server server = must_listen("127.0.0.1:0");
    check_accepted_connection(&server);
    /* Even if the program clears the option that connections inherit. */
    const int fd = twill_io_fd(server.listener);
    CHECK_OK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){0}, sizeof(int)));
    check_accepted_connection(&server);
    CHECK_OK(twill_close(server.listener));
}

static void a_connection_has_no_delay_from_an_adopted_listener(void)
{
    const struct sockaddr_in loopback = {.sin_family = AF_INET,
                                         .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK_OK(bind(fd, (const struct sockaddr *)&loopback, sizeof loopback));
    CHECK_OK(listen(fd, 1));
    struct server server;
    CHECK_OK(twill_io_adopt(&server.listener, fd));
    CHECK_OK(twill_io_local_address(server.listener, server.address, sizeof server.address));
    check_accepted_connection(&server);
    CHECK_OK(twill_close(server.listener));
}

static void an_omitted_host_takes_ipv4_clients_and_names_them_so(void)
{
    struct server server = must_listen(":0");
    char port[8];
    snprintf(port, sizeof port, "%s", strrchr(server.address, ':'));
    snprintf(server.address, sizeof server.address, "%s", port);
    close_pair(pair_through(&server));
    snprintf(server.address, sizeof server.address, "127.0.0.1%s", port);
    const struct pair pair = pair_through(&server);
    char seen[TWILL_ADDRESS_SIZE];
    char own[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_io_peer_address(pair.near, seen, sizeof seen));
    CHECK_OK(twill_io_local_address(pair.far, own, sizeof own));
    CHECK_TEXT(seen, own);
    close_pair(pair);
    CHECK_OK(twill_close(server.listener));
}

static void a_port_is_shared_only_by_those_who_all_ask(void)
{
    const twill_listen_options *const sharing = TWILL_LISTEN_OPTIONS(.reuse_port = 1);
    struct pair both;
    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_listen_with(&both.near, "127.0.0.1:0", sharing));
    CHECK_OK(twill_io_local_address(both.near, address, sizeof address));
    CHECK_EQ(twill_listen(&both.far, address), -EADDRINUSE);
    CHECK_EQ(twill_listen_with(&both.far, address, TWILL_LISTEN_OPTIONS(.backlog = -1)), -EINVAL);
    CHECK_OK(twill_listen_with(&both.far, address, sharing));
    close_pair(both);
}

static int accept_and_greet(void *listener)
{
    twill_io *client = NULL;
    CHECK_OK(twill_accept(listener, &client, TWILL_FOREVER));
    say(client, "hi");
    return twill_close(client);
}

static void several_fibers_accept_at_once(void)
{
    const struct server server = must_listen("127.0.0.1:0");
    twill_fiber *acceptors[20];
    twill_io *clients[COUNT_OF(acceptors)];
    for (size_t i = 0; i < COUNT_OF(acceptors); i++)
        acceptors[i] = spawn_until_waiting(accept_and_greet, server.listener);
    for (size_t i = 0; i < COUNT_OF(acceptors); i++)
        CHECK_OK(twill_connect(&clients[i], server.address, TWILL_FOREVER));
    for (size_t i = 0; i < COUNT_OF(acceptors); i++) {
        hear(clients[i], "hi");
        CHECK_OK(twill_close(clients[i]));
        CHECK_OK(must_join(acceptors[i]));
    }
    CHECK_OK(twill_close(server.listener));
}

static void accept_without_descriptors_fails_slowly_and_recovers(void)
{
    SKIP_IF(test_under_valgrind(), "Valgrind only imitates the limit");
    const struct server server = must_listen("127.0.0.1:0");
    struct pair pair;
    CHECK_OK(twill_connect(&pair.far, server.address, TWILL_FOREVER));
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}));
    const twill_time start = twill_now();
    for (int tries = 0; tries < 4; tries++)
        CHECK_EQ(twill_accept(server.listener, &pair.near, TWILL_FOREVER), -EMFILE);
    CHECK_GE(twill_now() - start, 30 * TWILL_MS);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(twill_accept(server.listener, &pair.near, TWILL_FOREVER));
    say(pair.far, "still here");
    hear(pair.near, "still here");
    close_pair(pair);
    CHECK_OK(twill_close(server.listener));
}

static char own_address[TWILL_ADDRESS_SIZE];

static int await_client(void *listener)
{
    twill_io *client;
    return twill_accept(listener, &client, TWILL_FOREVER);
}

static int await_datagram(void *socket)
{
    char byte;
    return (int)twill_recv_from(socket, &byte, 1, NULL, TWILL_FOREVER);
}

static int die_while_waiting(void *unused)
{
    (void)unused;
    twill_io *listener;
    twill_io *socket;
    CHECK_OK(twill_listen(&listener, own_address));
    CHECK_OK(twill_bind(&socket, own_address, NULL));
    (void)spawn_until_waiting(await_client, listener);
    (void)spawn_until_waiting(await_datagram, socket);
    CHECK_OK(twill_sleep(TWILL_MS)); /* an idle worker submits what is queued */
    return raise(SIGKILL);
}

static void serve_and_die(void)
{
    (void)twill_run(die_while_waiting, NULL, TWILL_OPTIONS(.workers = 1));
}

static void a_killed_process_frees_its_ports_at_once(void)
{
    const unsigned pid = (unsigned)getpid();
    (void)snprintf(own_address, sizeof own_address, "127.%u.%u.%u:17000", 1 + (pid >> 16),
                   pid >> 8 & 255, pid & 255);
    struct test_child child;
    test_fork(&child, serve_and_die);
    CHECK_EQ(child.signal, SIGKILL);
    twill_io *listener;
    twill_io *socket;
    CHECK_OK(twill_listen(&listener, own_address));
    CHECK_OK(twill_bind(&socket, own_address, NULL));
    CHECK_OK(twill_close(listener));
    CHECK_OK(twill_close(socket));
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_killed_process_frees_its_ports_at_once),
        FIBER_TEST(ipv4_and_unix_sockets_serve, 2),
        TEST(ipv4_and_unix_sockets_serve),
        FIBER_TEST(ipv6_serves, 1),
        FIBER_TEST(a_connection_has_no_delay_from_our_own_listener, 1),
        FIBER_TEST(a_connection_has_no_delay_from_an_adopted_listener, 1),
        FIBER_TEST(an_omitted_host_takes_ipv4_clients_and_names_them_so, 1),
        FIBER_TEST(a_port_is_shared_only_by_those_who_all_ask, 1),
        FIBER_TEST(several_fibers_accept_at_once, 3),
        FIBER_TEST(accept_without_descriptors_fails_slowly_and_recovers, 1),
    };
    return RUN_TESTS(tests);
}
