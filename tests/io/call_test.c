/* Calls that loop on a handle do not keep another from its lock for good. */
#include "fixtures.h"
#include "support/bodies.h"

struct contest {
    struct server server;
    struct pair pair;
    twill_io *other; /* a transfer's second handle */
    atomic_bool is_over;
    int (*newcomer)(struct contest *contest);
};

/* These three loop until they are cancelled, and begin each call without a switch. */
static int accept_in_a_loop(void *listener)
{
    for (twill_io *connection; twill_accept(listener, &connection, TWILL_FOREVER) == 0;)
        CHECK_OK(twill_close(connection));
    return 0;
}

static int read_in_a_loop(void *io)
{
    while (read_a_byte(io) == 1)
        continue;
    return 0;
}

static int write_in_a_loop(void *io)
{
    static const char zeros[1 << 18];
    while (twill_write(io, zeros, sizeof zeros, TWILL_FOREVER) == sizeof zeros)
        continue;
    return 0;
}

static int run_newcomer(void *arg)
{
    struct contest *const contest = arg;
    const int result = contest->newcomer(contest);
    contest->is_over = true;
    return result;
}

/* Returns the newcomer's result. Each `step` lets the call that has the lock get further. */
static int compete(struct contest *contest, twill_fn hog, twill_io *io,
                   void (*step)(struct contest *))
{
    twill_fiber *hogs[3];
    for (size_t i = 0; i < COUNT_OF(hogs); i++)
        hogs[i] = spawn_until_waiting(hog, io);
    twill_fiber *newcomer = spawn_until_waiting(run_newcomer, contest);
    while (!contest->is_over) {
        step(contest);
        CHECK_OK(twill_sleep(100 * TWILL_US));
    }
    for (size_t i = 0; i < COUNT_OF(hogs); i++) {
        twill_cancel(hogs[i]);
        CHECK_OK(must_join(hogs[i]));
    }
    return must_join(newcomer);
}

static void connect_once(struct contest *contest)
{
    twill_io *client;
    CHECK_OK(twill_connect(&client, contest->server.address, TWILL_FOREVER));
    CHECK_OK(twill_close(client));
}

static int accept_once(struct contest *contest)
{
    twill_io *connection;
    CHECK_OK(twill_accept(contest->server.listener, &connection, TWILL_FOREVER));
    return twill_close(connection);
}

static void an_accept_gets_past_acceptors(void)
{
    struct contest contest = {.server = must_listen("127.0.0.1:0"), .newcomer = accept_once};
    CHECK_OK(compete(&contest, accept_in_a_loop, contest.server.listener, connect_once));
    CHECK_OK(twill_close(contest.server.listener));
}

static void send_a_byte(struct contest *contest)
{
    say(contest->pair.far, "x");
}

static void make_room(struct contest *contest)
{
    static char bytes[1 << 16];
    (void)twill_read(contest->pair.near, bytes, sizeof bytes, TWILL_NOWAIT);
}

static int read_once(struct contest *contest)
{
    return read_a_byte(contest->pair.near);
}

static int transfer_from(struct contest *contest)
{
    return (int)twill_transfer(contest->other, contest->pair.near, 1, TWILL_FOREVER);
}

static int write_once(struct contest *contest)
{
    return (int)twill_write(contest->pair.far, "x", 1, TWILL_FOREVER);
}

static int transfer_to(struct contest *contest)
{
    return (int)twill_transfer(contest->pair.far, contest->other, 1, TWILL_FOREVER);
}

static int shut_down(struct contest *contest)
{
    return twill_shutdown(contest->pair.far, SHUT_WR, TWILL_FOREVER);
}

static int get_past(twill_fn hog, int (*newcomer)(struct contest *))
{
    const bool reads = hog == read_in_a_loop;
    const struct pair second = unix_pair();
    struct contest contest = {
        .pair = reads ? used_tcp_pair() : unix_pair(), .other = second.near, .newcomer = newcomer};
    say(second.far, "x");
    const int result = reads ? compete(&contest, hog, contest.pair.near, send_a_byte)
                             : compete(&contest, hog, contest.pair.far, make_room);
    close_pair(contest.pair);
    close_pair(second);
    return result;
}

static void a_read_and_a_transfer_get_past_readers(void)
{
    CHECK_EQ(get_past(read_in_a_loop, read_once), 1);
    CHECK_EQ(get_past(read_in_a_loop, transfer_from), 1);
}

static void a_write_a_transfer_and_a_shutdown_get_past_writers(void)
{
    CHECK_EQ(get_past(write_in_a_loop, write_once), 1);
    CHECK_EQ(get_past(write_in_a_loop, transfer_to), 1);
    CHECK_OK(get_past(write_in_a_loop, shut_down));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(an_accept_gets_past_acceptors, 1),
        FIBER_TEST(a_read_and_a_transfer_get_past_readers, 1),
        FIBER_TEST(a_write_a_transfer_and_a_shutdown_get_past_writers, 1),
    };
    return RUN_TESTS(tests);
}
