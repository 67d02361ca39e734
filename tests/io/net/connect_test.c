/* Names go to a resolver of the test's own, but for "localhost", and so only to its own sockets. */
#include "io/fixtures.h"
#include "io/net/resolve.h"

/* Its argument is a list of literal addresses that ends with NULL. */
static int answer_from_list(void *list, const char *name, struct sockaddr_storage *found,
                            size_t room, twill_time deadline)
{
    (void)deadline;
    CHECK_TEXT(name, "host.test");
    size_t count = 0;
    for (const char *const *text = list; *text && count < room; text++) {
        struct endpoint endpoint;
        CHECK_OK(address_parse(&endpoint, *text));
        memcpy(&found[count++], &endpoint.address, endpoint.address.length);
    }
    return (int)count;
}

static int connect_by_name(twill_io **out, const char *name, const struct server *server,
                           twill_time deadline)
{
    char address[TWILL_ADDRESS_SIZE];
    snprintf(address, sizeof address, "%s%s", name, strrchr(server->address, ':'));
    return twill_connect(out, address, deadline);
}

static void check_peer(twill_io *io, const struct server *server)
{
    char peer[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_io_peer_address(io, peer, sizeof peer));
    CHECK_TEXT(peer, server->address);
}

/* Holds another loopback address at the server's port. Connections to it are refused. */
static int bind_beside(const struct server *server, const char *host)
{
    char text[TWILL_ADDRESS_SIZE];
    struct endpoint endpoint;
    snprintf(text, sizeof text, "%s%s", host, strrchr(server->address, ':'));
    CHECK_OK(address_parse(&endpoint, text));
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK_OK(bind(fd, &endpoint.address.any, endpoint.address.length));
    return fd;
}

static void each_address_is_tried_until_one_answers(void)
{
    const struct server server = must_listen("127.0.0.1:0");
    const int refuser = bind_beside(&server, "127.0.0.2");
    const char *list[] = {"127.0.0.2:0", "127.0.0.2:0", "127.0.0.1:0", NULL};
    twill_set_resolver(answer_from_list, (void *)list);
    twill_io *io = NULL;
    CHECK_OK(connect_by_name(&io, "host.test", &server, TWILL_FOREVER));
    check_peer(io, &server);
    CHECK_OK(twill_close(io));
    list[2] = NULL;
    CHECK_EQ(connect_by_name(&io, "host.test", &server, TWILL_FOREVER), -ECONNREFUSED);
    list[0] = NULL;
    CHECK_EQ(connect_by_name(&io, "host.test", &server, TWILL_FOREVER), -ENXIO);
    twill_set_resolver(NULL, NULL);
    CHECK_OK(close(refuser));
    CHECK_OK(twill_close(server.listener));
}

static int connect_for_ever(void *server)
{
    twill_io *io = NULL;
    return connect_by_name(&io, "127.0.0.2", server, TWILL_FOREVER);
}

static void a_silent_address_is_overtaken_by_the_next(void)
{
    struct server server = must_listen("127.0.0.1:0");
    /* A listener whose queue is full drops what comes next. */
    const int silent = bind_beside(&server, "127.0.0.2");
    CHECK_OK(listen(silent, 0));
    struct pair clients;
    CHECK_OK(connect_by_name(&clients.far, "127.0.0.2", &server, TWILL_FOREVER));
    CHECK_EQ(poll(&(struct pollfd){.fd = silent, .events = POLLIN}, 1, -1), 1);
    const int64_t descriptors = test_open_descriptors();

    CHECK_EQ(connect_by_name(&clients.near, "127.0.0.2", &server, twill_after(TWILL_MS)),
             -ETIMEDOUT);
    twill_fiber *const doomed = spawn_until_waiting(connect_for_ever, &server);
    twill_cancel(doomed);
    CHECK_EQ(must_join(doomed), -ECANCELED);

    const char *list[] = {"127.0.0.2:0", "127.0.0.1:0", NULL};
    twill_set_resolver(answer_from_list, (void *)list);
    const twill_time start = twill_now();
    CHECK_OK(connect_by_name(&clients.near, "host.test", &server, TWILL_FOREVER));
    CHECK_GE(twill_now() - start, 250 * TWILL_MS);
    check_peer(clients.near, &server);
    CHECK_EQ(test_open_descriptors(), descriptors + 1);
    twill_set_resolver(NULL, NULL);
    close_pair(clients);
    CHECK_OK(close(silent));
    CHECK_OK(twill_close(server.listener));
}

static void the_families_alternate(void)
{
    const char *given[] = {"[::a]:0", "[::b]:0", "[::c]:0", "127.0.0.1:0", "127.0.0.2:0", NULL};
    const char *const sorted[] = {"[::a]:7", "127.0.0.1:7", "[::b]:7", "127.0.0.2:7", "[::c]:7"};
    twill_set_resolver(answer_from_list, (void *)given);
    struct endpoint endpoint;
    struct address_list *list = NULL;
    CHECK_OK(address_parse(&endpoint, "host.test:7"));
    CHECK_OK(resolve(&list, &endpoint, ADDRESS_TO_REACH, TWILL_FOREVER));
    CHECK_EQ(list->count, COUNT_OF(sorted));
    for (size_t i = 0; i < COUNT_OF(sorted); i++) {
        char text[TWILL_ADDRESS_SIZE];
        CHECK_OK(address_format(&list->at[i], text, sizeof text));
        CHECK_TEXT(text, sorted[i]);
    }
    free(list);
    twill_set_resolver(NULL, NULL);
}

static void the_default_resolver_knows_localhost(void)
{
    const struct server server = must_listen("localhost:0");
    twill_io *io = NULL;
    CHECK_OK(connect_by_name(&io, "localhost", &server, TWILL_FOREVER));
    check_peer(io, &server);
    CHECK_OK(twill_close(io));
    /* The lookup is left behind, for the leak checker to find if it is not discarded. */
    const int result = connect_by_name(&io, "localhost", &server, twill_after(0));
    CHECK_OK(result == -ETIMEDOUT ? 0 : result ? result : twill_close(io));
    CHECK_OK(twill_close(server.listener));
}

static int connect_and_close(void *address)
{
    twill_io *io = NULL;
    const int error = twill_connect(&io, address, TWILL_FOREVER);
    return error ? error : twill_close(io);
}

static void a_unix_client_waits_for_room_in_the_backlog(void)
{
    struct server server;
    snprintf(server.address, sizeof server.address, "unix:@twill-backlog-%d", getpid());
    CHECK_OK(
        twill_listen_with(&server.listener, server.address, TWILL_LISTEN_OPTIONS(.backlog = 1)));
    twill_io *io = NULL;
    int result;
    while ((result = twill_connect(&io, server.address, twill_after(TWILL_MS))) == 0)
        CHECK_OK(twill_close(io));
    CHECK_EQ(result, -ETIMEDOUT);
    twill_fiber *const client = spawn_until_waiting(connect_and_close, server.address);
    CHECK_OK(twill_accept(server.listener, &io, TWILL_FOREVER));
    CHECK_OK(must_join(client));
    CHECK_OK(twill_close(io));
    CHECK_OK(twill_close(server.listener));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_silent_address_is_overtaken_by_the_next, 1),
        FIBER_TEST(each_address_is_tried_until_one_answers, 2),
        TEST(each_address_is_tried_until_one_answers),
        TEST(the_families_alternate),
        FIBER_TEST(the_default_resolver_knows_localhost, 1),
        TEST(the_default_resolver_knows_localhost),
        FIBER_TEST(a_unix_client_waits_for_room_in_the_backlog, 1),
    };
    return RUN_TESTS(tests);
}
