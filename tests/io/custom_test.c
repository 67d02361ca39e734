#include <ctype.h>

#include "fixtures.h"

/* A layer that writes one byte at a time, in capitals, and signs off when it is closed. */
static ssize_t shout_read(void *below, void *buf, size_t n, twill_time deadline)
{
    return twill_read(below, buf, n, deadline);
}

static ssize_t shout_write(void *below, const void *buf, size_t n, twill_time deadline)
{
    CHECK_GE(n, 1);
    const char capital = (char)toupper(*(const unsigned char *)buf);
    return twill_write(below, &capital, 1, deadline);
}

static int shout_close(void *below)
{
    return twill_write(below, ".", 1, TWILL_NOWAIT) == 1 ? 0 : -ECONNABORTED;
}

static const twill_io_ops shout_ops = {
    .size = sizeof shout_ops, .read = shout_read, .write = shout_write, .close = shout_close};

static twill_io *shout_over(twill_io *below)
{
    twill_io *io = NULL;
    CHECK_OK(twill_io_new(&io, &shout_ops, below, below));
    return io;
}

static void a_layer_is_a_handle_like_any_other(void)
{
    const struct pair pair = tcp_pair();
    twill_io *const layer = shout_over(pair.near);
    CHECK_EQ(twill_writev(layer, (struct iovec[]){{"", 0}, {"ab", 2}, {"c", 1}}, 3, TWILL_FOREVER),
             3);
    hear(pair.far, "ABC");
    twill_case readable = {.io = layer, .op = TWILL_READABLE};
    CHECK_EQ(twill_select(&readable, 1, twill_after(TWILL_MS)), -ETIMEDOUT);
    say(pair.far, "quiet");
    CHECK_EQ(twill_select(&readable, 1, TWILL_FOREVER), 0);
    hear(layer, "quiet");

    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_io_peer_address(layer, address, sizeof address));
    CHECK_CONTAINS(address, "127.0.0.1:");
    CHECK_EQ(twill_io_fd(layer), twill_io_fd(pair.near));
    CHECK_EQ(twill_shutdown(layer, SHUT_WR, TWILL_FOREVER), -ENOTSUP);
    CHECK_EQ(twill_transfer(pair.far, layer, 1, TWILL_FOREVER), -ENOTSUP);
    CHECK(twill_io_state(layer, &shout_ops) == pair.near);
    CHECK(!twill_io_state(pair.far, &shout_ops) && !twill_io_state(layer, &(twill_io_ops){0}));

    CHECK_OK(twill_close(layer));
    hear(pair.far, ".");
    CHECK_EQ(read_a_byte(pair.far), 0);
    CHECK_OK(twill_close(pair.far));
}

/* It takes at most five bytes a call, and marks where each call began and of which kind it was. */
static ssize_t gather(void *log, const struct iovec *v, int n, twill_time deadline)
{
    (void)deadline;
    CHECK_GE(v->iov_len, 1);
    char *const start = stpcpy(strchr(log, '\0'), n > 1 ? "*" : "-");
    size_t taken = 0;
    for (int i = 0; i < n; i++) {
        for (size_t at = 0; at < v[i].iov_len && taken < 5; at++)
            start[taken++] = ((const char *)v[i].iov_base)[at];
    }
    return (ssize_t)taken;
}

static ssize_t gather_one(void *log, const void *buf, size_t n, twill_time deadline)
{
    return gather(log, &(struct iovec){(void *)buf, n}, 1, deadline);
}

static void a_layer_with_writev_gets_whole_vectors(void)
{
    static const twill_io_ops ops = {.size = sizeof ops, .write = gather_one, .writev = gather};
    char log[32] = "";
    twill_io *io = NULL;
    CHECK_OK(twill_io_new(&io, &ops, log, NULL));
    const struct iovec v[] = {{"", 0}, {"ab", 2}, {NULL, 0}, {"cdefg", 5}, {"h", 1}, {"i", 1}};
    CHECK_EQ(twill_writev(io, v, COUNT_OF(v), TWILL_FOREVER), 9);
    CHECK_TEXT(log, "*abcde-fg*hi");
    CHECK_OK(twill_close(io));
}

static void closing_drives_a_waiter_out_of_every_layer(void)
{
    const struct pair pair = tcp_pair();
    twill_io *const layers = shout_over(shout_over(pair.near));
    twill_fiber *const reader = spawn_until_waiting(read_a_byte, layers);
    CHECK_EQ(twill_close(layers), -ECONNABORTED);
    CHECK_EQ(must_join(reader), -EBADF);
    CHECK_OK(twill_close(pair.far));
}

/* A listener with no descriptor, whose clients come down a channel. */
static int queue_accept(void *chan, twill_io **out, twill_time deadline)
{
    return twill_chan_recv(chan, (void *)out, deadline);
}

static bool queue_ready(void *chan, int op)
{
    return op == TWILL_READABLE && twill_chan_length(chan) > 0;
}

static void queue_abort(void *chan)
{
    CHECK_OK(twill_chan_close(chan));
}

static const twill_io_ops queue_ops = {
    .size = sizeof queue_ops, .accept = queue_accept, .ready = queue_ready, .abort = queue_abort};

static int select_and_accept_twice(void *listener)
{
    twill_io *client = NULL;
    CHECK_EQ(twill_select(&(twill_case){.io = listener, .op = TWILL_READABLE}, 1, TWILL_FOREVER),
             0);
    CHECK_OK(twill_accept(listener, &client, TWILL_NOWAIT));
    CHECK_OK(twill_close(client));
    return twill_accept(listener, &client, TWILL_FOREVER);
}

static void a_handle_with_no_descriptor_wakes_selects_and_can_be_aborted(void)
{
    twill_chan *const clients = must_make_chan(sizeof(twill_io *), 1);
    twill_io *listener = NULL;
    CHECK_EQ(twill_io_new(&listener, &(twill_io_ops){.size = 8}, clients, NULL), -EINVAL);
    CHECK_OK(twill_io_new(&listener, &queue_ops, clients, NULL));
    CHECK_EQ(twill_io_fd(listener), -ENOTSUP);
    CHECK_EQ(read_a_byte(listener), -ENOTSUP);

    twill_fiber *const acceptor = spawn_until_waiting(select_and_accept_twice, listener);
    const struct pair pair = unix_pair();
    CHECK_OK(twill_chan_send(clients, (const void *)&pair.near, TWILL_NOWAIT));
    twill_io_notify(listener);
    CHECK_EQ(read_a_byte(pair.far), 0);
    await_waiting(acceptor);
    CHECK_OK(twill_close(listener));
    CHECK_EQ(must_join(acceptor), -EBADF);
    CHECK_OK(twill_close(pair.far));
    twill_chan_free(clients);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(a_layer_is_a_handle_like_any_other, 1),
        TEST(a_layer_is_a_handle_like_any_other),
        FIBER_TEST(a_layer_with_writev_gets_whole_vectors, 1),
        FIBER_TEST(closing_drives_a_waiter_out_of_every_layer, 2),
        FIBER_TEST(a_handle_with_no_descriptor_wakes_selects_and_can_be_aborted, 2),
    };
    return RUN_TESTS(tests);
}
