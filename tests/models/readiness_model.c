/*
 * Waiting for a socket: the public calls against events, timeouts, signals, aborts and closes.
 *
 * The fibers are lone ones, and the peer's thread polls for them. The socket is in their set
 * already; sockets_model.c has its joining, and real workers.
 */
#include "io/reactor/epoll/watch.h"
#include "io/reactor/poller.h"
#include "sockets.h"
#include "stand_ins/lone_fibers/lone_fibers.h"

enum { RUNS = 5000 };

static struct {
    struct scheduler *scheduler;
    twill_io *io;
    twill_io *twin; /* on the same descriptor */
    struct twill_fiber *first;
    struct twill_fiber *second;
    bool uses_vector;
    uint32_t signal;
    bool has_reason; /* written before an abort */
    ssize_t result;
    ATOMIC(bool) has_returned;
} shared;

static void poll_once(void)
{
    (void)event_set_poll(&io_poller_of(shared.scheduler)->set, TWILL_NOWAIT, EVENTS_AT_ONCE);
}

/* twill_read takes the fast path for TCP, and twill_readv the general one. */
static ssize_t read_from(twill_io *io, size_t most, twill_time deadline)
{
    char bytes[BUFFER_SIZE];
    return shared.uses_vector ? twill_readv(io, &(struct iovec){bytes, most}, 1, deadline)
                              : twill_read(io, bytes, most, deadline);
}

static ssize_t read_some(twill_time deadline)
{
    return read_from(shared.io, BUFFER_SIZE, deadline);
}

static void begin(void)
{
    memset(&shared, 0, sizeof shared);
    reset_record();
    shared.scheduler = memory_lines(sizeof *shared.scheduler);
    EXPECT(io_poller_start(shared.scheduler, TWILL_OPTIONS(.backend = TWILL_BACKEND_EPOLL)) == 0);
    scheduler_use_poller(shared.scheduler);
    shared.io = new_handle();
    shared.twin = new_handle();
    shared.first = lone_fiber_new(shared.scheduler);
    shared.second = lone_fiber_new(shared.scheduler);

    struct watch watch;
    lone_fiber_enter(shared.first);
    EXPECT(watch_owned(&watch, shared.io->fd, &record) == 0);
    watch_end(&watch);
    lone_fiber_leave();
}

/* The next read then goes to sleep without a call. */
static void drain(void)
{
    peer_send(1);
    poll_once();
    EXPECT(read_some(TWILL_NOWAIT) == 1);
}

static void begin_either_way(void)
{
    begin();
    drain();
    shared.uses_vector = model_choose(2);
}

static void send_a_byte(void)
{
    peer_send(1);
    poll_once();
}

/* ---- Data and the end ---- */

static void send_three_bytes(void)
{
    peer_send(1);
    if (model_choose(2))
        poll_once();
    peer_send(2);
    poll_once();
}

static void read_three_bytes(void)
{
    lone_fiber_enter(shared.first);
    for (ssize_t left = 3; left > 0;) {
        const ssize_t count = read_some(TWILL_FOREVER);
        EXPECT(count > 0);
        left -= count;
    }
    lone_fiber_leave();
    free(shared.first);
}

static void a_reader_never_sleeps_on_data(void)
{
    begin();
    shared.uses_vector = model_choose(2);
    RUN_THREADS(read_three_bytes, send_three_bytes);
    expect_no_waiters();
}

static void send_a_byte_and_end(void)
{
    peer_send(1);
    if (model_choose(2))
        poll_once();
    peer_shut_down();
    poll_once();
}

static void read_a_byte_and_the_end(void)
{
    lone_fiber_enter(shared.first);
    EXPECT(read_some(TWILL_FOREVER) == 1);
    EXPECT(read_some(TWILL_FOREVER) == 0);
    lone_fiber_leave();
    free(shared.first);
}

static void a_reader_never_sleeps_on_the_end(void)
{
    begin();
    shared.uses_vector = model_choose(2);
    RUN_THREADS(read_a_byte_and_the_end, send_a_byte_and_end);
    expect_no_waiters();
}

static void read_a_byte(void)
{
    lone_fiber_enter(shared.first);
    EXPECT(read_from(shared.io, 1, TWILL_FOREVER) == 1);
    lone_fiber_leave();
    free(shared.first);
}

static void write_a_byte(void)
{
    lone_fiber_enter(shared.second);
    EXPECT(twill_write(shared.io, "x", 1, TWILL_FOREVER) == 1);
    lone_fiber_leave();
    free(shared.second);
}

static void make_room_and_send(void)
{
    peer_make_room(1);
    if (model_choose(2))
        poll_once();
    send_a_byte();
}

static void a_reader_and_a_writer_are_both_served(void)
{
    begin_either_way();
    RUN_THREADS(read_a_byte, write_a_byte, make_room_and_send);
    expect_no_waiters();
}

/* ---- Timeouts and signals ---- */

static void read_until_a_deadline(void)
{
    lone_fiber_enter(shared.first);
    const bool had_data = socket_unread() > 0;
    shared.result = read_some(model_deadline());
    EXPECT(shared.result == 1 || (shared.result == -ETIMEDOUT && !had_data));
    lone_fiber_leave();
    free(shared.first);
}

static void a_timeout_races_with_an_event(void)
{
    begin_either_way();
    RUN_THREADS(read_until_a_deadline, send_a_byte);
    EXPECT(socket_unread() == (shared.result == 1 ? 0 : 1));
    expect_no_waiters();
}

static void choose_signal(void)
{
    shared.signal = model_choose(2) ? SIGNAL_CANCEL : SIGNAL_INTERRUPT;
}

static void send_signal(void)
{
    wait_signal(shared.first, shared.signal);
}

/* Anybody who still took the fiber for a reader could win its next wait. */
static void expect_next_wait_left_alone(void)
{
    wait_prepare(shared.first, WAIT_GUARDED, WAIT_SLEEP, NULL);
    EXPECT(wait_withdraw(shared.first));
}

static void read_until_signalled(void)
{
    lone_fiber_enter(shared.first);
    shared.result = read_some(TWILL_FOREVER);
    expect_next_wait_left_alone();
    lone_fiber_leave();
}

/* A signal that the read did not report is still to come, and so is a cancellation that it did. */
static void expect_signal_or(ssize_t other_result)
{
    const ssize_t error = shared.signal == SIGNAL_CANCEL ? -ECANCELED : -EINTR;
    EXPECT(shared.result == error || shared.result == other_result);
    EXPECT(wait_is_signalled(shared.first) == (shared.result != -EINTR));
    expect_no_waiters();
}

static void a_signal_is_never_missed(void)
{
    begin_either_way();
    choose_signal();
    RUN_THREADS(read_until_signalled, send_signal);
    expect_signal_or(-ECANCELED);
}

static void a_signal_races_with_an_event(void)
{
    begin_either_way();
    choose_signal();
    RUN_THREADS(read_until_signalled, send_signal, send_a_byte);
    EXPECT(socket_unread() == (shared.result == 1 ? 0 : 1));
    expect_signal_or(1);
}

/* ---- Aborts and closes ---- */

static void abort_handle(void)
{
    shared.has_reason = true;
    twill_io_abort(shared.io);
}

static void an_abort_keeps_an_interrupt_for_later(void)
{
    begin_either_way();
    shared.signal = SIGNAL_INTERRUPT;
    RUN_THREADS(read_until_signalled, send_signal, abort_handle);
    expect_signal_or(-EBADF);
}

static void read_until_aborted_and_close(void)
{
    lone_fiber_enter(shared.first);
    ssize_t result;
    while ((result = read_some(TWILL_FOREVER)) == 1) {
    }
    EXPECT(result == -EBADF && shared.has_reason);
    EXPECT(twill_close(shared.io) == 0);
    lone_fiber_leave();
    free(shared.first);
}

static void an_abort_is_never_missed(void)
{
    begin_either_way();
    RUN_THREADS(read_until_aborted_and_close, abort_handle);
    expect_no_waiters();
}

static void an_abort_races_with_an_event(void)
{
    begin_either_way();
    RUN_THREADS(read_until_aborted_and_close, abort_handle, send_a_byte);
    expect_no_waiters();
}

static void read_until_closed(void)
{
    lone_fiber_enter(shared.first);
    /* As under an observer, where a call begins and ends by its slow paths. */
    if (model_choose(2))
        fast_worker_of_thread = NULL;
    const ssize_t result = read_some(TWILL_FOREVER);
    EXPECT(result == 1 || result == -EBADF);
    store_release(&shared.has_returned, true);
    lone_fiber_leave();
    free(shared.first);
}

/* A call that began after the close would be the program's own use after free. */
static void close_under_the_reader(void)
{
    while (load_relaxed(&shared.io->holds) == 1 && !load_acquire(&shared.has_returned))
        model_spin();
    lone_fiber_enter(shared.second);
    EXPECT(twill_close(shared.io) == 0);
    lone_fiber_leave();
    free(shared.second);
}

static void a_close_waits_for_the_reader_to_leave(void)
{
    begin_either_way();
    RUN_THREADS(read_until_closed, close_under_the_reader);
    expect_no_waiters();
}

static void a_close_races_with_an_event(void)
{
    begin_either_way();
    RUN_THREADS(read_until_closed, close_under_the_reader, send_a_byte);
    expect_no_waiters();
}

static void be_refused_as(struct twill_fiber *fiber)
{
    lone_fiber_enter(fiber);
    EXPECT(read_some(TWILL_FOREVER) == -EBADF);
    lone_fiber_leave();
}

static void be_refused_first(void)
{
    be_refused_as(shared.first);
}

static void be_refused_second(void)
{
    be_refused_as(shared.second);
}

/* By then one waits for the socket and one for the lock, and neither may have the byte. */
static void abort_both_and_send(void)
{
    while (!verdict_is_open(&shared.first->verdict) || !verdict_is_open(&shared.second->verdict))
        model_spin();
    abort_handle();
    send_a_byte();
}

static void an_abort_reaches_a_reader_in_line(void)
{
    begin();
    drain();
    RUN_THREADS(be_refused_first, be_refused_second,
                model_choose(2) ? abort_handle : abort_both_and_send);
    /* Or a third in line would never hear of it. */
    EXPECT(mutex_try_lock(mutex_word_of(&shared.io->locks[SIDE_READ])));
    EXPECT(load_relaxed(&shared.io->holds) == 1);
    expect_no_waiters();
}

/* ---- Two handles on one descriptor ---- */

static ssize_t read_from_twin(twill_time deadline)
{
    lone_fiber_enter(shared.second);
    const ssize_t result = read_from(shared.twin, 1, deadline);
    lone_fiber_leave();
    free(shared.second);
    return result;
}

static void read_a_byte_from_twin(void)
{
    EXPECT(read_from_twin(TWILL_FOREVER) == 1);
}

static void send_two_bytes(void)
{
    peer_send(2);
    poll_once();
}

static void two_handles_both_hear_of_an_event(void)
{
    begin();
    drain();
    RUN_THREADS(read_a_byte, read_a_byte_from_twin, send_two_bytes);
    expect_no_waiters();
}

static void read_to_the_end_as(struct twill_fiber *fiber, twill_io *io)
{
    lone_fiber_enter(fiber);
    ssize_t count = read_from(io, BUFFER_SIZE, TWILL_FOREVER);
    if (count == 1)
        count = read_from(io, BUFFER_SIZE, TWILL_FOREVER);
    EXPECT(count == 0);
    lone_fiber_leave();
}

static void end_and_read_to_the_end(void)
{
    send_a_byte_and_end();
    read_to_the_end_as(shared.first, shared.io);
}

static void read_twin_to_the_end(void)
{
    read_to_the_end_as(shared.second, shared.twin);
}

/* No lock, and so no fence, lies between one handle's short read and the other's next. */
static void one_handles_short_read_does_not_hide_the_end(void)
{
    begin();
    RUN_THREADS(end_and_read_to_the_end, read_twin_to_the_end);
    expect_no_waiters();
}

static void give_up_on_twin_and_send(void)
{
    EXPECT(read_from_twin(model_deadline()) == -ETIMEDOUT);
    send_a_byte();
}

static void a_handle_that_gives_up_leaves_the_other_waiting(void)
{
    begin();
    drain();
    RUN_THREADS(read_a_byte, give_up_on_twin_and_send);
    expect_no_waiters();
}

static void be_aborted_on_twin_and_send(void)
{
    EXPECT(read_from_twin(TWILL_FOREVER) == -EBADF);
    send_a_byte();
}

static void abort_twin_and_read_a_byte(void)
{
    twill_io_abort(shared.twin);
    read_a_byte();
}

/* The abort empties the list, which the other may join before the twin has left. */
static void an_aborted_handle_leaves_its_successor_waiting(void)
{
    begin();
    drain();
    RUN_THREADS(be_aborted_on_twin_and_send, abort_twin_and_read_a_byte);
    expect_no_waiters();
}

int main(int argc, char **argv)
{
    const struct model models[] = {
        MODEL(a_reader_never_sleeps_on_data, .threads = 2, .preemptions = 2, .runs = RUNS),
        MODEL(a_reader_never_sleeps_on_the_end, .threads = 2, .preemptions = 2, .runs = RUNS),
        MODEL(a_reader_and_a_writer_are_both_served, .threads = 3, .preemptions = 1, .runs = RUNS),
        MODEL(a_timeout_races_with_an_event, .threads = 2, .preemptions = 2, .runs = RUNS),
        MODEL(a_signal_is_never_missed, .threads = 2, .preemptions = 3, .runs = RUNS),
        MODEL(a_signal_races_with_an_event, .threads = 3, .preemptions = 2, .runs = RUNS),
        MODEL(an_abort_keeps_an_interrupt_for_later, .threads = 3, .preemptions = 2, .runs = RUNS),
        MODEL(an_abort_is_never_missed, .threads = 2, .preemptions = 3, .runs = RUNS),
        MODEL(an_abort_races_with_an_event, .threads = 3, .preemptions = 1, .runs = RUNS),
        MODEL(a_close_waits_for_the_reader_to_leave, .threads = 2, .preemptions = 2, .runs = RUNS),
        MODEL(a_close_races_with_an_event, .threads = 3, .preemptions = 1, .runs = RUNS),
        MODEL(an_abort_reaches_a_reader_in_line, .threads = 3, .preemptions = 1, .runs = RUNS),
        MODEL(two_handles_both_hear_of_an_event, .threads = 3, .preemptions = 1, .runs = RUNS),
        MODEL(one_handles_short_read_does_not_hide_the_end, .threads = 2, .preemptions = 2,
              .runs = RUNS),
        MODEL(a_handle_that_gives_up_leaves_the_other_waiting, .threads = 2, .preemptions = 2,
              .runs = RUNS),
        MODEL(an_aborted_handle_leaves_its_successor_waiting, .threads = 2, .preemptions = 2,
              .runs = RUNS),
    };
    return RUN_MODELS(models);
}
