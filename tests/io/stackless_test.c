#include <sys/mman.h>

#include "fixtures.h"
#include "io/handle.h"
#include "support/bodies.h"

static int give_status(void *unused, int status)
{
    (void)unused;
    return status;
}

/*
 * A worker may deliver an event late: one for input that has been read, or for the last descriptor
 * with this number. That starts the function with nothing to read, as its contract allows.
 */
static int give_true_status(void *io, int status)
{
    twill_case readable = {.io = io, .op = TWILL_READABLE};
    if (status == 0 && twill_select(&readable, 1, TWILL_NOWAIT) == -ETIMEDOUT)
        return twill_continue_when_readable(io, give_true_status, io, TWILL_FOREVER);
    return status;
}

/* For a deadline that does not come. */
static twill_fiber *start_waiting(twill_io *io, twill_time deadline)
{
    twill_fiber *fiber = NULL;
    CHECK_OK(twill_spawn_when_readable(&fiber, io, give_true_status, io, deadline));
    await_waiting(fiber);
    return fiber;
}

static void wait_for_input(struct pair *pair)
{
    twill_fiber *const fiber = start_waiting(pair->near, TWILL_FOREVER);
    CHECK_EQ(twill_spawn_when_readable(NULL, pair->near, give_status, NULL, TWILL_FOREVER), -EBUSY);
    say(pair->far, "ab");
    CHECK_OK(must_join(fiber));
    /* What is left counts, though no new event tells of it. */
    hear(pair->near, "a");
    twill_fiber *again;
    CHECK_OK(twill_spawn_when_readable(&again, pair->near, give_status, NULL, TWILL_NOWAIT));
    CHECK_OK(must_join(again));
    hear(pair->near, "b");
    again = start_waiting(pair->near, TWILL_FOREVER);
    close_end(&pair->far);
    CHECK_OK(must_join(again));
    CHECK_EQ(read_a_byte(pair->near), 0);
}

static void input_or_the_end_starts_the_function(void)
{
    for_each_stream(wait_for_input);
}

static void end_in_every_other_way(struct pair *pair)
{
    twill_fiber *fiber;
    const twill_time deadline = twill_after(2 * TWILL_MS);
    CHECK_OK(twill_spawn_when_readable(&fiber, pair->near, give_status, NULL, deadline));
    CHECK_EQ(must_join(fiber), -ETIMEDOUT);
    CHECK_GE(twill_now(), deadline);
    CHECK_OK(twill_spawn_when_readable(&fiber, pair->near, give_status, NULL, TWILL_NOWAIT));
    CHECK_EQ(must_join(fiber), -ETIMEDOUT);
    twill_cancel(fiber = start_waiting(pair->near, twill_after(1000 * TWILL_SEC)));
    CHECK_EQ(must_join(fiber), -ECANCELED);
    twill_interrupt(fiber = start_waiting(pair->near, TWILL_FOREVER));
    CHECK_EQ(must_join(fiber), -EINTR);
    fiber = start_waiting(pair->near, twill_after(1000 * TWILL_SEC));
    close_end(&pair->near);
    CHECK_EQ(must_join(fiber), -EBADF);
}

static void a_deadline_a_signal_or_a_close_is_its_status(void)
{
    for_each_stream(end_in_every_other_way);
}

static void a_listener_is_readable_when_a_client_comes(void)
{
    const struct server server = must_listen("127.0.0.1:0");
    twill_fiber *const fiber = start_waiting(server.listener, TWILL_FOREVER);
    struct pair pair;
    CHECK_OK(twill_connect(&pair.far, server.address, TWILL_FOREVER));
    CHECK_OK(must_join(fiber));
    CHECK_OK(twill_accept(server.listener, &pair.near, TWILL_NOWAIT));
    close_pair(pair);
    CHECK_OK(twill_close(server.listener));
}

/* Returns why it stopped. */
static int echo(void *io, int status)
{
    char text[64];
    const ssize_t n = status ? status : twill_read(io, text, sizeof text, TWILL_FOREVER);
    if (n <= 0) {
        CHECK_OK(twill_close(io));
        return (int)n;
    }
    CHECK_EQ(twill_write(io, text, (size_t)n, TWILL_FOREVER), n);
    return twill_continue_when_readable(io, echo, io, twill_after(1000 * TWILL_SEC));
}

static twill_stats stats_now(void)
{
    twill_stats stats = {.size = sizeof stats};
    CHECK_OK(twill_runtime_stats(twill_runtime_self(), &stats));
    return stats;
}

static void idle_children_have_no_stacks_and_end_with_their_scope(void)
{
    enum { CLIENTS = 200 };
    const struct server server = must_listen("127.0.0.1:0");
    twill_scope *scope;
    CHECK_OK(twill_scope_open(&scope, TWILL_SCOPE_OPTIONS(.limit = CLIENTS)));
    twill_io *clients[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++) {
        const struct pair pair = pair_through(&server);
        clients[i] = pair.far;
        CHECK_OK(twill_scope_spawn_when_readable(scope, pair.near, echo, pair.near, TWILL_FOREVER));
    }
    for (size_t i = 0; i < (size_t)3 * CLIENTS; i++) {
        say(clients[i % CLIENTS], "hello");
        hear(clients[i % CLIENTS], "hello");
    }
    CHECK_GE(stats_now().fibers, CLIENTS);
    CHECK_LE(stats_now().stacks, CLIENTS / 4);
    /* A spawn that fails leaves the handle free. */
    for (int i = 0; i < 2; i++)
        CHECK_EQ(twill_scope_spawn_when_readable(scope, server.listener, echo, NULL, TWILL_NOWAIT),
                 -ETIMEDOUT);
    twill_scope_cancel(scope);
    CHECK_OK(twill_scope_close(scope));
    for (size_t i = 0; i < CLIENTS; i++) {
        CHECK_EQ(read_a_byte(clients[i]), 0);
        CHECK_OK(twill_close(clients[i]));
    }
    CHECK_OK(twill_close(server.listener));
}

static twill_key key;
static atomic_int destroyed;

static void try_to_continue(void *io)
{
    CHECK_EQ(twill_continue_when_readable(io, give_status, NULL, TWILL_FOREVER), -EPERM);
    destroyed++;
}

static int check_what_is_kept(void *io, int status)
{
    CHECK_EQ(status, -ECANCELED);
    CHECK(twill_key_get(key) == io);
    CHECK_EQ(destroyed, 0);
    CHECK_EQ(twill_priority(), TWILL_PRIORITY_HIGH);
    CHECK_OK(twill_pin(0));
    return 7;
}

static int set_up_and_continue(void *io)
{
    CHECK_OK(twill_key_set(key, io));
    CHECK_OK(twill_set_priority(TWILL_PRIORITY_HIGH));
    CHECK_OK(twill_pin(1));
    twill_shield();
    CHECK_OK(twill_continue_when_readable(io, check_what_is_kept, io, TWILL_FOREVER));
    CHECK_EQ(twill_continue_when_readable(io, give_status, NULL, TWILL_FOREVER), -EBUSY);
    /* The continuation outlasts other waits. */
    twill_chan *const chan = must_make_chan(sizeof(int), 0);
    CHECK_EQ(twill_chan_recv(chan, &(int){0}, twill_after(TWILL_MS)), -ETIMEDOUT);
    twill_chan_free(chan);
    return 0;
}

static void a_fiber_keeps_its_keys_and_priority_but_not_its_pin_or_shield(void)
{
    const struct pair pair = tcp_pair();
    CHECK_OK(twill_key_new(&key, try_to_continue));
    twill_fiber *const fiber = must_spawn(set_up_and_continue, pair.near);
    YIELD_UNTIL(load_relaxed(&fiber->wait_kind) == WAIT_READABLE);
    twill_cancel(fiber);
    CHECK_EQ(must_join(fiber), 7);
    CHECK_EQ(destroyed, 1);
    close_pair(pair);
}

static int continue_and_fail(void *io)
{
    CHECK_OK(twill_continue_when_readable(io, give_status, NULL, TWILL_FOREVER));
    return -EPROTO;
}

static void an_error_goes_to_the_continuation_at_once(void)
{
    const struct pair pair = tcp_pair();
    CHECK_EQ(must_join(must_spawn(continue_and_fail, pair.near)), -EPROTO);
    close_pair(pair);
}

static int start_echo(void *io)
{
    return twill_continue_when_readable(io, echo, io, TWILL_FOREVER);
}

static void a_runtime_pauses_dumps_and_cancels_such_a_fiber(void)
{
    const struct pair pair = tcp_pair();
    CHECK_EQ(start_echo(pair.near), -EPERM);
    CHECK_EQ(twill_spawn_when_readable(NULL, pair.near, echo, NULL, TWILL_FOREVER), -EPERM);
    twill_runtime *const rt = must_start_runtime(2);
    twill_fiber *const fiber = must_spawn_on(rt, start_echo, pair.near);
    await_waiting(fiber);
    CHECK_OK(twill_runtime_pause(rt, TWILL_FOREVER));
    const int fd = memfd_create("dump", MFD_CLOEXEC);
    static char dump[8192];
    CHECK_OK(twill_dump(rt, fd));
    CHECK_GE(pread(fd, dump, sizeof dump - 1, 0), 1);
    CHECK_CONTAINS(dump, "waits to read from handle");
    CHECK_CONTAINS(dump, "with no stack");
    CHECK_OK(close(fd));
    say(pair.far, "late");
    CHECK_OK(twill_runtime_resume(rt));
    hear(pair.far, "late");
    CHECK_OK(twill_runtime_free(rt));
    CHECK_EQ(must_join(fiber), -ECANCELED);
    CHECK_OK(twill_close(pair.far));
}

/* A layer that drops spaces, as TLS does its own messages. */
static int skip_spaces(void *below, twill_time deadline)
{
    for (char byte = ' ';;) {
        struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
        const ssize_t got = twill_recvmsg(below, &message, MSG_PEEK, deadline);
        if (got <= 0 || byte != ' ')
            return got < 0 ? (int)got : 0;
        CHECK_EQ(twill_read(below, &byte, 1, deadline), 1);
    }
}

static void a_layer_keeps_it_asleep_through_input_that_is_not_for_it(void)
{
    static const twill_io_ops ops = {.size = sizeof ops, .await_input = skip_spaces};
    const struct pair pair = tcp_pair();
    twill_io *layer;
    CHECK_OK(twill_io_new(&layer, &ops, pair.near, pair.near));
    twill_fiber *fiber = NULL;
    CHECK_OK(twill_spawn_when_readable(&fiber, layer, give_status, NULL, TWILL_FOREVER));
    await_waiting(fiber);
    CHECK_EQ(twill_spawn_when_readable(NULL, pair.near, echo, NULL, TWILL_FOREVER), -EBUSY);
    const uint32_t first_wait = load_relaxed(&fiber->verdict.ticket);
    say(pair.far, " ");
    YIELD_UNTIL(load_relaxed(&fiber->verdict.ticket) > first_wait);
    twill_io_notify(layer);
    CHECK_BLOCKED(fiber);
    say(pair.far, "x");
    CHECK_OK(must_join(fiber));
    CHECK_OK(twill_close(layer));
    CHECK_OK(twill_close(pair.far));
}

static int nap_and_skip_spaces(void *below, twill_time deadline)
{
    twill_chan *const chan = must_make_chan(sizeof(int), 0);
    CHECK_OK(twill_spawn(NULL, send_one, chan));
    (void)twill_chan_recv(chan, &(int){0}, twill_after(200 * TWILL_MS));
    twill_chan_free(chan);
    return skip_spaces(below, deadline);
}

static int sleep_past_that(void *unused)
{
    (void)unused;
    return twill_sleep(210 * TWILL_MS);
}

static void a_layers_timer_does_not_stay_with_the_stack(void)
{
    static const twill_io_ops ops = {.size = sizeof ops, .await_input = nap_and_skip_spaces};
    const struct pair pair = unix_pair();
    twill_io *layer;
    CHECK_OK(twill_io_new(&layer, &ops, pair.near, pair.near));
    say(pair.far, " ");
    twill_fiber *fiber;
    CHECK_OK(twill_spawn_when_readable(&fiber, layer, give_status, NULL, TWILL_FOREVER));
    CHECK_BLOCKED(fiber);
    /* Between them they get every stack there is. */
    twill_fiber *const sleepers[] = {must_spawn(sleep_past_that, NULL),
                                     must_spawn(sleep_past_that, NULL)};
    CHECK_OK(must_join(sleepers[0]) | must_join(sleepers[1]));
    CHECK_OK(twill_close(layer));
    CHECK_EQ(must_join(fiber), -EBADF);
    CHECK_OK(twill_close(pair.far));
}

/* The old fiber's timer is due while a new handle, and its waiter, have the descriptor's number. */
static void a_closed_handles_deadline_spares_the_next_with_its_number(void)
{
    struct pair pair = unix_pair();
    const int number = twill_io_fd(pair.near);
    twill_fiber *const old = start_waiting(pair.near, twill_after(1000 * TWILL_SEC));
    twill_io *const closed = pair.near;
    io_ref(closed);
    close_pair(pair);
    pair = unix_pair();
    CHECK_EQ(twill_io_fd(pair.near), number);
    CHECK_EQ(must_join(old), -EBADF);
    twill_fiber *const young = start_waiting(pair.near, TWILL_FOREVER);
    /* As it would if the old fiber had yet to run. */
    closed->stackless_timeout.expire(&closed->stackless_timeout);
    io_unref(closed);
    CHECK_BLOCKED(young);
    close_pair(pair);
    CHECK_EQ(must_join(young), -EBADF);
}

struct race {
    struct pair pair;
    twill_fiber *reader;
    atomic_int received;
    int64_t patience;
};

static int count_bytes(void *arg, int status)
{
    struct race *const race = arg;
    char bytes[2];
    CHECK(status == 0 || status == -ETIMEDOUT || status == -EINTR);
    const ssize_t got = status ? 0 : twill_read(race->pair.near, bytes, sizeof bytes, TWILL_NOWAIT);
    if (status == 0 && got == 0)
        return 0;
    race->received += (int)MAX(got, 0);
    race->patience = (race->patience + 997) % (40 * TWILL_US);
    const twill_time deadline = race->patience % 2 ? TWILL_FOREVER : twill_after(race->patience);
    return twill_continue_when_readable(race->pair.near, count_bytes, race, deadline);
}

static int send_and_interrupt(void *arg)
{
    struct race *const race = arg;
    for (int sent = 0; sent < (int)test_scaled(3000); sent++) {
        if (sent % 3 == 0)
            twill_interrupt(race->reader);
        if (sent % 5 == 0)
            twill_io_notify(race->pair.near);
        say(race->pair.far, "x");
        SPIN_UNTIL(race->received > sent);
    }
    return twill_shutdown(race->pair.far, SHUT_WR, TWILL_FOREVER);
}

static void no_input_is_missed_among_timeouts_and_interrupts(void)
{
    struct race races[3];
    struct test_thread senders[COUNT_OF(races)];
    for (size_t i = 0; i < COUNT_OF(races); i++) {
        struct race *const race = &races[i];
        *race = (struct race){.pair = i ? tcp_pair() : unix_pair()};
        CHECK_OK(twill_spawn_when_readable(&race->reader, race->pair.near, count_bytes, race,
                                           TWILL_FOREVER));
        must_start_thread(&senders[i], send_and_interrupt, race);
    }
    for (size_t i = 0; i < COUNT_OF(races); i++) {
        CHECK_OK(must_join(races[i].reader));
        CHECK_OK(must_join_thread(&senders[i]));
        CHECK_EQ(races[i].received, test_scaled(3000));
        close_pair(races[i].pair);
    }
}

static int talk_in_simulation(void *unused)
{
    (void)unused;
    const struct server server = must_listen("127.0.0.1:0");
    const struct pair pair = pair_through(&server);
    twill_fiber *fiber;
    CHECK_OK(
        twill_spawn_when_readable(&fiber, pair.far, give_status, NULL, twill_after(TWILL_SEC)));
    CHECK_EQ(must_join(fiber), -ETIMEDOUT);
    CHECK_OK(twill_spawn_when_readable(&fiber, pair.near, echo, pair.near, TWILL_FOREVER));
    for (int i = 0; i < 3; i++) {
        say(pair.far, "hello");
        hear(pair.far, "hello");
    }
    CHECK_OK(twill_close(pair.far));
    CHECK_OK(twill_close(server.listener));
    return must_join(fiber);
}

static int hear_a_and_close(void *io, int status)
{
    CHECK_OK(status);
    hear(io, "a");
    return twill_close(io);
}

static int end_in_a_continuation(void *unused)
{
    (void)unused;
    const struct server server = must_listen("127.0.0.1:0");
    const struct pair pair = pair_through(&server);
    CHECK_OK(twill_close(server.listener));
    CHECK_OK(twill_spawn_when_readable(NULL, pair.far, echo, pair.far, TWILL_FOREVER));
    say(pair.near, "a");
    return twill_continue_when_readable(pair.near, hear_a_and_close, pair.near, TWILL_FOREVER);
}

static void it_works_in_a_simulation(void)
{
    CHECK_OK(twill_explore(talk_in_simulation, NULL, TWILL_EXPLORE_OPTIONS(.seeds = 200)));
    CHECK_OK(twill_explore(end_in_a_continuation, NULL,
                           TWILL_EXPLORE_OPTIONS(.seeds = 50, .forbid_leaks = 1)));
}

static int time_out_next(void *io, int status)
{
    CHECK_OK(status);
    hear(io, "a");
    return twill_continue_when_readable(io, give_status, NULL, twill_after(TWILL_MS));
}

static int read_next(void *io)
{
    return twill_continue_when_readable(io, time_out_next, io, TWILL_FOREVER);
}

static void a_run_or_a_call_ends_with_its_last_function(void)
{
    const struct pair pair = tcp_pair();
    say(pair.far, "a");
    CHECK_EQ(twill_run(read_next, pair.near, NULL), -ETIMEDOUT);
    twill_runtime *const rt = must_start_runtime(2);
    say(pair.far, "a");
    CHECK_EQ(twill_call(rt, read_next, pair.near), -ETIMEDOUT);
    CHECK_OK(twill_runtime_free(rt));
    close_pair(pair);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(input_or_the_end_starts_the_function, 1),
        FIBER_TEST(input_or_the_end_starts_the_function, 3),
        FIBER_TEST(a_deadline_a_signal_or_a_close_is_its_status, 1),
        FIBER_TEST(a_deadline_a_signal_or_a_close_is_its_status, 3),
        FIBER_TEST(a_listener_is_readable_when_a_client_comes, 2),
        FIBER_TEST(idle_children_have_no_stacks_and_end_with_their_scope, 2),
        FIBER_TEST(a_fiber_keeps_its_keys_and_priority_but_not_its_pin_or_shield, 2),
        FIBER_TEST(an_error_goes_to_the_continuation_at_once, 1),
        TEST(a_runtime_pauses_dumps_and_cancels_such_a_fiber),
        FIBER_TEST(a_layer_keeps_it_asleep_through_input_that_is_not_for_it, 1),
        FIBER_TEST(a_layers_timer_does_not_stay_with_the_stack, 1),
        FIBER_TEST(a_closed_handles_deadline_spares_the_next_with_its_number, 1),
        FIBER_TEST(no_input_is_missed_among_timeouts_and_interrupts, 3),
        TEST(a_run_or_a_call_ends_with_its_last_function),
        TEST(it_works_in_a_simulation),
    };
    return RUN_TESTS(tests);
}
