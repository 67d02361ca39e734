/* accept and connect do on a fiber just what they do on a thread. */
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "lib/libc/ends.h"
#include "stage.h"

enum variant { TCP, UNIX_STREAM, UNIX_SEQPACKET };

struct scene {
    int family;
    int type;
    int fd;
    int flags; /* accept4's */
    struct address address;
    enum patience patience;
};

static struct scene scene_of(enum variant variant)
{
    return (struct scene){.family = variant == TCP ? AF_INET : AF_UNIX,
                          .type = variant == UNIX_SEQPACKET ? SOCK_SEQPACKET : SOCK_STREAM};
}

static void choose_mode(struct scene *scene, struct test_rng *rng)
{
    const bool blocks = !test_rng_one_in(rng, 5);
    scene->patience = test_rng_one_in(rng, 5) ? PATIENCE_SHORT : test_rng_below(rng, 2);
    const int copy = must_have(dup(scene->fd));
    set_blocking(copy, blocks);
    set_timeouts(copy, timeout_of(scene->patience));
    CHECK_OK(close(copy));
    note(" blocks=%d patience=%d:", blocks, scene->patience);
}

static bool waits_for_peer(const struct scene *scene)
{
    const bool waits = scene->patience != PATIENCE_SHORT && call_is_waiting();
    note(" waits=%d", waits);
    return waits;
}

static void await_event(int fd, short events)
{
    CHECK_EQ(poll(&(struct pollfd){.fd = fd, .events = events}, 1, -1), 1);
}

static ssize_t call_accept(void *arg)
{
    struct scene *const scene = arg;
    struct sockaddr *const peer = (struct sockaddr *)&scene->address.storage;
    scene->address.length = sizeof scene->address.storage;
    return scene->flags ? accept4(scene->fd, peer, &scene->address.length, scene->flags)
                        : accept(scene->fd, peer, &scene->address.length);
}

static void accept_once(struct scene *scene, struct test_rng *rng, bool listens)
{
    static const int flags[] = {0, 0, 0, SOCK_CLOEXEC, SOCK_NONBLOCK, SOCK_CLOEXEC | SOCK_NONBLOCK};
    const bool is_early = listens && test_rng_one_in(rng, 3);
    const bool shuts_down = test_rng_one_in(rng, 4);
    scene->flags = flags[test_rng_below(rng, COUNT_OF(flags))];
    note("\naccept flags=%#x early=%d shuts_down=%d", scene->flags, is_early, shuts_down);
    choose_mode(scene, rng);
    int client = is_early ? client_of(scene->fd, scene->type) : -1;
    if (is_early)
        await_event(scene->fd, POLLIN);
    call_begin(call_accept, scene, false);
    const bool waits = waits_for_peer(scene);
    if (waits && shuts_down)
        CHECK_OK(shutdown(scene->fd, SHUT_RD));
    else if (waits)
        client = client_of(scene->fd, scene->type);
    int accepted = (int)call_end();
    note(" listener=%#x", fcntl(scene->fd, F_GETFL));
    if (accepted >= 0) {
        const struct address own = address_of(client);
        note(" accepted=%#x,%d address=%u,%d", fcntl(accepted, F_GETFL), fcntl(accepted, F_GETFD),
             scene->address.length, memcmp(&own.storage, &scene->address.storage, own.length) == 0);
    }
    close_if_open(&accepted);
    close_if_open(&client);
    if (waits && shuts_down)
        close_if_open(&scene->fd);
}

static void accepts(struct test_rng *rng, unsigned variant)
{
    struct scene scene = scene_of(variant);
    const bool listens = !test_rng_one_in(rng, 8);
    scene.fd = listens ? listening_socket(scene.family, scene.type, 4)
                       : bound_socket(scene.family, scene.type);
    for (int step = 0; step < 4 && scene.fd >= 0; step++)
        accept_once(&scene, rng, listens);
    close_if_open(&scene.fd);
}

static ssize_t call_connect(void *arg)
{
    const struct scene *const scene = arg;
    return connect_to(scene->fd, &scene->address);
}

enum server { SERVER_READY, SERVER_DEAF, SERVER_FULL, SERVER_GONE };

/* TCP would notice a change at the server only when it next sends, a second later. */
static enum server release(const struct scene *scene, int *listener, bool gives_up)
{
    if (scene->family == AF_INET) {
        CHECK_OK(shutdown(scene->fd, SHUT_RDWR));
        return SERVER_FULL;
    }
    if (gives_up) {
        close_if_open(listener);
        return SERVER_GONE;
    }
    CHECK_OK(close(must_have(accept(*listener, NULL, NULL))));
    return SERVER_FULL;
}

/* The later steps show in what state the earlier ones have left the socket. */
static void connects(struct test_rng *rng, unsigned variant)
{
    struct scene scene = scene_of(variant);
    enum server server = test_rng_one_in(rng, 2) ? SERVER_FULL : test_rng_below(rng, 2);
    int listener = server == SERVER_DEAF ? bound_socket(scene.family, scene.type)
                                         : listening_socket(scene.family, scene.type, 0);
    int first = server == SERVER_FULL ? client_of(listener, scene.type) : -1;
    if (first >= 0)
        await_event(listener, POLLIN);
    scene.address = address_of(listener);
    scene.fd = must_have(socket(scene.family, scene.type | SOCK_CLOEXEC, 0));
    for (int step = 0; step < 3 && server != SERVER_GONE; step++) {
        const bool gives_up = test_rng_one_in(rng, 3);
        const bool answers = scene.family == AF_INET && server != SERVER_FULL;
        note("\nconnect server=%d gives_up=%d", server, gives_up);
        choose_mode(&scene, rng);
        call_begin(call_connect, &scene, false);
        if (!answers && waits_for_peer(&scene))
            server = release(&scene, &listener, gives_up);
        note(" result=%zd", call_end());
        if (answers)
            await_event(scene.fd, POLLOUT);
        struct address peer = {.length = sizeof peer.storage};
        note(" flags=%#x peer=%d", fcntl(scene.fd, F_GETFL),
             getpeername(scene.fd, (struct sockaddr *)&peer.storage, &peer.length));
    }
    close_if_open(&scene.fd);
    close_if_open(&first);
    close_if_open(&listener);
}

static void compare_accepts(const struct test *test)
{
    stage_compare(accepts, test->parameter, 15);
}

static void compare_connects(const struct test *test)
{
    stage_compare(connects, test->parameter, 20);
}

int main(void)
{
    const struct test tests[] = {
        {"tcp_accepts", NULL, compare_accepts, TCP},
        {"unix_stream_accepts", NULL, compare_accepts, UNIX_STREAM},
        {"unix_seqpacket_accepts", NULL, compare_accepts, UNIX_SEQPACKET},
        {"tcp_connects", NULL, compare_connects, TCP},
        {"unix_stream_connects", NULL, compare_connects, UNIX_STREAM},
        {"unix_seqpacket_connects", NULL, compare_connects, UNIX_SEQPACKET},
    };
    return RUN_TESTS(tests);
}
