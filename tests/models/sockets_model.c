/*
 * A socket under the real pollers: a runtime's workers, and the thread that polls for plain
 * threads. The socket starts in no set. An execution takes thousands of steps, so the search is
 * random only.
 */
#include "sockets.h"

#include <twill/stackless.h>

#include "runtimes.h"

static struct {
    twill_io *io;
    ssize_t received;
    twill_time deadline;
    unsigned continuations; /* that have been asked for */
    unsigned calls;         /* of those */
    ATOMIC(bool) is_about_to_wait;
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

/* ---- Waits with no stack ---- */

static int continue_with(twill_ready_fn fn)
{
    shared.continuations++;
    EXPECT(twill_continue_when_readable(shared.io, fn, &shared, shared.deadline) == 0);
    store_release(&shared.is_about_to_wait, true);
    return 0;
}

static void count_call(const void *arg, int status)
{
    EXPECT(arg == &shared && ++shared.calls == shared.continuations);
    EXPECT(status != -ETIMEDOUT || twill_now() >= shared.deadline);
}

/* What the caller does next then falls just before the wait, inside it, or just after. */
static void aim_at_the_wait(void)
{
    while (!exchange(&shared.is_about_to_wait, false, ACQUIRE))
        model_spin();
    dawdle_up_to(48);
}

/* After a timeout it waits with no deadline, so that none covers for a lost event. */
static int read_and_continue(void *arg, int status)
{
    count_call(arg, status);
    if (status == -ETIMEDOUT)
        shared.deadline = TWILL_FOREVER;
    else if (status == 0 && read_on(TWILL_NOWAIT) == 0)
        return 0;
    else
        EXPECT(status == 0);
    return continue_with(read_and_continue);
}

static int spawn_a_reader_and_join(void *arg)
{
    (void)arg;
    twill_fiber *reader;
    shared.continuations++;
    EXPECT(twill_spawn_when_readable(&reader, shared.io, read_and_continue, &shared,
                                     shared.deadline) == 0);
    return join(reader);
}

static void a_stackless_reader_reads_a_stream_to_its_end(void)
{
    begin();
    start_runtime(1 + model_choose(2), 1);
    shared.deadline = model_choose(2) ? twill_after(2 * TWILL_MS) : TWILL_FOREVER;
    twill_fiber *const parent = spawn(spawn_a_reader_and_join, NULL);
    nap_up_to(4);
    for (size_t bytes = 1; bytes <= 2; bytes++) {
        peer_send(bytes);
        aim_at_the_wait();
    }
    peer_shut_down();
    EXPECT(join(parent) == 0 && shared.received == 1 + 2);
    EXPECT(shared.calls == shared.continuations);
    close_socket();
    end();
}

static int give_status(void *arg, int status)
{
    count_call(arg, status);
    return status;
}

/* The read puts the socket in its set, and lets the wait skip its system call. */
static int drain_and_continue(void *arg)
{
    (void)arg;
    if (model_choose(2))
        EXPECT(read_on(twill_after(1)) == -ETIMEDOUT);
    return continue_with(give_status);
}

enum ending { BY_DATA, BY_DEADLINE, BY_INTERRUPT, BY_CANCEL, BY_ABORT, BY_CLOSE, ENDINGS };

/* Returns the status that it leads to. */
static int bring_about(enum ending ending, twill_fiber *waiter)
{
    switch (ending) {
    case BY_DATA:
        peer_send(1);
        return 0;
    case BY_INTERRUPT:
        twill_interrupt(waiter);
        return -EINTR;
    case BY_CANCEL:
        twill_cancel(waiter);
        return -ECANCELED;
    case BY_ABORT:
        twill_io_abort(shared.io);
        return -EBADF;
    case BY_CLOSE:
        close_socket();
        return -EBADF;
    default:
        return -ETIMEDOUT;
    }
}

/* `first` is no later in the list than `last`, so nothing follows a close. */
static void end_a_stackless_wait(enum ending first, enum ending last)
{
    begin();
    start_runtime(1 + model_choose(2), 1);
    const bool has_deadline = first == BY_DEADLINE || last == BY_DEADLINE;
    shared.deadline = has_deadline ? twill_after(2 * TWILL_MS) : TWILL_FOREVER;
    twill_fiber *const waiter = spawn(drain_and_continue, NULL);
    aim_at_the_wait();
    if (has_deadline)
        nap_up_to(3);
    const int one = bring_about(first, waiter);
    const int other = last == first ? one : bring_about(last, waiter);
    const int status = join(waiter);
    EXPECT((status == one || status == other) && shared.calls == 1);
    if (last != BY_CLOSE)
        close_socket();
    end();
}

static void nothing_is_missed_by_a_stackless_wait(void)
{
    const enum ending ending = model_choose(ENDINGS);
    end_a_stackless_wait(ending, ending);
}

static void two_endings_start_a_continuation_once(void)
{
    const enum ending last = 1 + model_choose(ENDINGS - 1);
    end_a_stackless_wait(model_choose(last), last);
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_fiber_reads_a_stream_to_its_end, .threads = 2, .runs = 2000),
        MODEL(a_fiber_that_is_stopped_loses_no_byte, .threads = 2, .runs = 2000),
        MODEL(a_paused_reader_keeps_neither_its_lock_nor_the_handle, .threads = 2, .runs = 2000),
        MODEL(a_plain_thread_reads_a_stream_to_its_end, .threads = 4, .runs = 5000),
        MODEL(a_stackless_reader_reads_a_stream_to_its_end, .threads = 2, .runs = 3000),
        MODEL(nothing_is_missed_by_a_stackless_wait, .threads = 2, .runs = 6000),
        MODEL(two_endings_start_a_continuation_once, .threads = 2, .runs = 6000),
    };
    return RUN_MODELS(models);
}
