/*
 * A socket under the real pollers: a runtime's workers, and the thread that polls for plain
 * threads. The socket starts in no set. An execution takes thousands of steps, so the search is
 * random only.
 */
#include "sockets.h"

#include "runtimes.h"

static struct {
    twill_io *io;
    ssize_t received;
} shared;

static void begin(void)
{
    memset(&shared, 0, sizeof shared);
    reset_record();
    shared.io = new_handle();
    /* As with a real socket, an event that a read has overtaken is then still reported. */
    peer_make_room(1);
}

static void close_socket(void)
{
    EXPECT(twill_close(shared.io) == 0);
}

static void end(void)
{
    end_runtime();
    expect_no_waiters();
}

/* Returns what ended it, which is 0 for the end. */
static int read_on(twill_time deadline)
{
    char bytes[BUFFER_SIZE];
    ssize_t count;
    while ((count = twill_read(shared.io, bytes, sizeof bytes, deadline)) > 0)
        shared.received += count;
    return (int)count;
}

static int read_to_the_end(void *arg)
{
    (void)arg;
    return read_on(TWILL_FOREVER);
}

static void send_in_pieces(size_t pieces)
{
    for (size_t bytes = 1; bytes <= pieces; bytes++) {
        nap_up_to(4);
        dawdle_up_to(32);
        peer_send(bytes);
    }
    dawdle_up_to(32);
}

static void a_fiber_reads_a_stream_to_its_end(void)
{
    begin();
    start_runtime(1 + model_choose(2), 1);
    twill_fiber *const reader = spawn(read_to_the_end, NULL);
    send_in_pieces(3);
    peer_shut_down();
    EXPECT(join(reader) == 0 && shared.received == 1 + 2 + 3);
    close_socket();
    end();
}

/* The sleep would be cut short by anybody who still took the fiber for a reader. */
static int read_and_sleep(void *arg)
{
    (void)arg;
    const int error = read_on(model_deadline());
    const twill_time until = twill_after(TWILL_MS);
    EXPECT(twill_sleep_until(until) != 0 || twill_now() >= until);
    return error;
}

static void a_fiber_that_is_stopped_loses_no_byte(void)
{
    begin();
    start_runtime(1 + model_choose(2), 1);
    twill_fiber *const reader = spawn(read_and_sleep, NULL);
    send_in_pieces(2);
    const int errors[] = {-ETIMEDOUT, -EINTR, -ECANCELED, -EBADF};
    const int wanted = errors[model_choose(ARRAY_LENGTH(errors))];
    if (wanted == -EINTR)
        twill_interrupt(reader);
    else if (wanted == -ECANCELED)
        twill_cancel(reader);
    else if (wanted == -EBADF)
        twill_io_abort(shared.io);
    peer_send(1);
    const int error = join(reader);
    EXPECT(error == wanted || error == -ETIMEDOUT);
    EXPECT((size_t)shared.received + socket_unread() == 1 + 2 + 1);
    close_socket();
    end();
}

static int join_the_set_and_read_once(void *has_begun)
{
    EXPECT(read_on(twill_after(1)) == -ETIMEDOUT);
    twill_waitgroup_done(has_begun);
    return (int)twill_read(shared.io, &(char){0}, 1, TWILL_FOREVER);
}

/* The reader is asleep, woken or done when the pause comes. */
static void a_paused_reader_keeps_neither_its_lock_nor_the_handle(void)
{
    twill_waitgroup has_begun = {0};
    begin();
    start_runtime(1, 1);
    twill_waitgroup_add(&has_begun, 1);
    twill_fiber *const reader = spawn(join_the_set_and_read_once, &has_begun);
    EXPECT(twill_waitgroup_wait(&has_begun, TWILL_FOREVER) == 0);
    nap_up_to(4);
    const bool sends_first = model_choose(2);
    if (sends_first)
        peer_send(1);
    dawdle_up_to(64);
    EXPECT(twill_runtime_pause(runtime, TWILL_FOREVER) == 0);
    peer_send(1);
    EXPECT(read_on(TWILL_NOWAIT) == -ETIMEDOUT && shared.received > 0);
    const bool has_read = sends_first && shared.received == 1;
    const bool closes_while_paused = model_choose(2);
    if (closes_while_paused)
        close_socket();
    EXPECT(twill_runtime_resume(runtime) == 0);
    if (!closes_while_paused) {
        /* A reader that goes on has to hold the handle again, even if it had been woken. */
        while (!has_read && load_relaxed(&shared.io->holds) == 1)
            model_spin();
        close_socket();
    }
    EXPECT(join(reader) == (has_read ? 1 : -EBADF));
    end();
}

static void read_as_a_thread(void)
{
    EXPECT(read_on(TWILL_FOREVER) == 0 && shared.received == 1);
    close_socket();
}

static void send_a_byte_and_end(void)
{
    nap_up_to(4);
    peer_send(1);
    nap_up_to(4);
    peer_shut_down();
}

/* The polling thread may retire between the two waits, and another take its place. */
static void a_plain_thread_reads_a_stream_to_its_end(void)
{
    begin();
    RUN_THREADS(read_as_a_thread, send_a_byte_and_end);
    expect_no_waiters();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_fiber_reads_a_stream_to_its_end, .threads = 2, .runs = 2000),
        MODEL(a_fiber_that_is_stopped_loses_no_byte, .threads = 2, .runs = 2000),
        MODEL(a_paused_reader_keeps_neither_its_lock_nor_the_handle, .threads = 2, .runs = 2000),
        MODEL(a_plain_thread_reads_a_stream_to_its_end, .threads = 4, .runs = 5000),
    };
    return RUN_MODELS(models);
}
