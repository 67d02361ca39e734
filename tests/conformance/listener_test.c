/* What listeners do, on the kernel and in a simulation alike. */
#include <stdio.h>
#include <unistd.h>

#include <twill/simulate.h>

#include "support/dialogue.h"
#include "support/fibers.h"

#define A_MOMENT twill_after(50 * TWILL_MS)

enum setting { ON_THE_KERNEL, SIMULATED };
enum family { TCP, UNIX };

#define TEST_IN(fn, setting) \
    ((struct test){#setting "/" #fn, .body = (fn), .wrapper = run_in, .parameter = (setting)})
#define TEST_IN_BOTH(fn) TEST_IN(fn, ON_THE_KERNEL), TEST_IN(fn, SIMULATED)

static char address[TWILL_ADDRESS_SIZE];

static int run_body(void *test)
{
    ((const struct test *)test)->body();
    return 0;
}

static void run_in(const struct test *test)
{
    if (test->parameter == SIMULATED)
        CHECK_OK(twill_explore(run_body, (void *)test, TWILL_EXPLORE_OPTIONS(.seeds = 20)));
    else
        CHECK_OK(twill_run(run_body, (void *)test, TWILL_OPTIONS(.workers = 1)));
}

/* It has a backlog of 1, and sets `address`. */
static twill_io *open_listener(enum family family)
{
    twill_io *listener = NULL;
    snprintf(address, sizeof address, "unix:@twill-listener-%d", (int)getpid());
    CHECK_OK(twill_listen_with(&listener, family == UNIX ? address : "127.0.0.1:0",
                               TWILL_LISTEN_OPTIONS(.backlog = 1)));
    CHECK_OK(twill_io_local_address(listener, address, sizeof address));
    return listener;
}

static int accept_and_close(twill_io *listener, twill_time deadline)
{
    twill_io *io = NULL;
    const int error = twill_accept(listener, &io, deadline);
    return error ? error : twill_close(io);
}

static int await_client(void *listener)
{
    return accept_and_close(listener, TWILL_FOREVER);
}

static void a_shutdown_ends_the_accepts_of_a_tcp_listener(void)
{
    twill_io *const listener = open_listener(TCP);
    twill_fiber *acceptors[2];
    for (size_t i = 0; i < COUNT_OF(acceptors); i++)
        CHECK_OK(twill_spawn(&acceptors[i], await_client, listener));
    CHECK_EQ(twill_join(acceptors[0], NULL, A_MOMENT), -ETIMEDOUT);
    CHECK_OK(twill_shutdown(listener, SHUT_RDWR, TWILL_FOREVER));
    for (size_t i = 0; i < COUNT_OF(acceptors); i++)
        CHECK_EQ(must_join(acceptors[i]), -EINVAL);
    CHECK_EQ(await_client(listener), -EINVAL);
    CHECK_EQ(twill_shutdown(listener, SHUT_RDWR, TWILL_FOREVER), -ENOTCONN);
    CHECK_OK(twill_close(listener));
}

static void a_tcp_listener_that_is_shut_down_drops_its_queue_and_its_port(void)
{
    twill_io *const listener = open_listener(TCP);
    twill_io *const client = dial(address);
    twill_io *other = NULL;
    CHECK_OK(twill_shutdown(listener, SHUT_RD, TWILL_FOREVER));
    CHECK_EQ(hear_end(client), -ECONNRESET);
    CHECK_EQ(twill_connect(&other, address, TWILL_FOREVER), -ECONNREFUSED);
    CHECK_OK(twill_listen(&other, address));
    CHECK_OK(twill_close(other) | twill_close(client) | twill_close(listener));
}

static void a_unix_listener_that_is_shut_down_keeps_its_queue_and_its_name(void)
{
    twill_io *const listener = open_listener(UNIX);
    twill_io *const client = dial(address);
    twill_io *other = NULL;
    CHECK_OK(twill_shutdown(listener, SHUT_RDWR, TWILL_FOREVER));
    CHECK_EQ(twill_connect(&other, address, TWILL_FOREVER), -ECONNREFUSED);
    CHECK_EQ(twill_listen(&other, address), -EADDRINUSE);
    CHECK_OK(await_client(listener));
    CHECK_EQ(accept_and_close(listener, A_MOMENT), -ETIMEDOUT);
    CHECK_OK(twill_shutdown(listener, SHUT_RDWR, TWILL_FOREVER));
    CHECK_OK(twill_close(client) | twill_close(listener));
}

static void shutting_down_writes_leaves_a_listener_at_work(void)
{
    for (enum family family = TCP; family <= UNIX; family++) {
        twill_io *const listener = open_listener(family);
        CHECK_OK(twill_shutdown(listener, SHUT_WR, TWILL_FOREVER));
        twill_io *const client = dial(address);
        CHECK_OK(await_client(listener));
        CHECK_OK(twill_close(client) | twill_close(listener));
    }
}

static void a_backlog_of_one_holds_two_clients(void)
{
    for (enum family family = TCP; family <= UNIX; family++) {
        twill_io *const listener = open_listener(family);
        twill_io *const first = dial(address);
        twill_io *const second = dial(address);
        CHECK_EQ(twill_connect(&(twill_io *){0}, address, A_MOMENT), -ETIMEDOUT);
        CHECK_OK(twill_close(first) | twill_close(second) | twill_close(listener));
    }
}

static void listeners_and_connections_refuse_each_others_calls(void)
{
    for (enum family family = TCP; family <= UNIX; family++) {
        twill_io *const listener = open_listener(family);
        CHECK_EQ(hear_end(listener), family == TCP ? -ENOTCONN : -EINVAL);
        CHECK_EQ(twill_write(listener, "x", 1, TWILL_FOREVER), family == TCP ? -EPIPE : -ENOTCONN);
        twill_io *const client = dial(address);
        CHECK_EQ(await_client(client), -EINVAL);
        CHECK_OK(await_client(listener));
        CHECK_OK(twill_close(client) | twill_close(listener));
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST_IN_BOTH(a_shutdown_ends_the_accepts_of_a_tcp_listener),
        TEST_IN_BOTH(a_tcp_listener_that_is_shut_down_drops_its_queue_and_its_port),
        TEST_IN_BOTH(a_unix_listener_that_is_shut_down_keeps_its_queue_and_its_name),
        TEST_IN_BOTH(shutting_down_writes_leaves_a_listener_at_work),
        TEST_IN_BOTH(a_backlog_of_one_holds_two_clients),
        TEST_IN_BOTH(listeners_and_connections_refuse_each_others_calls),
    };
    return RUN_TESTS(tests);
}
