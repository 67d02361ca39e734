#include "tls/sender.h"

#include <signal.h>

#include <twill/fiber.h>

void sender_init(struct sender *sender, struct engine *engine, twill_io *transport)
{
    sender->engine = engine;
    sender->transport = transport;
    sender->couriers = (twill_waitgroup){{0}};
    atomic_init(&sender->courier_due, false);
    atomic_init(&sender->is_closing, false);
    atomic_init(&sender->failure, 0);
    atomic_init(&sender->sent, 0);
    sender->turn = (twill_mutex){{0}};
    sender->start = sender->end = 0;
}

static int send_in_turn(struct sender *sender, twill_time deadline)
{
    if (sender->failure)
        return sender->failure;
    while (sender->start < sender->end || sender->engine->output > 0) {
        if (sender->start == sender->end) {
            sender->start = 0;
            sender->end = engine_take_output(sender->engine, sender->bytes, sizeof sender->bytes);
        }
        const ssize_t sent = twill_write(sender->transport, sender->bytes + sender->start,
                                         sender->end - sender->start, deadline);
        if (sent < 0) {
            if (!wait_was_cut_short((int)sent))
                sender->failure = (int)sent;
            return (int)sent;
        }
        sender->sent += sent;
        sender->start += (size_t)sent;
    }
    return 0;
}

int sender_flush(struct sender *sender, twill_time deadline)
{
    int result = twill_mutex_lock_until(&sender->turn, deadline);
    if (result == 0) {
        result = send_in_turn(sender, deadline);
        twill_mutex_unlock(&sender->turn);
    }
    return result;
}

static int send_the_rest(struct sender *sender)
{
    int result = twill_mutex_lock_until(&sender->turn, TWILL_FOREVER);
    sender->courier_due = false;
    if (result == 0) {
        result = send_in_turn(sender, TWILL_FOREVER);
        twill_mutex_unlock(&sender->turn);
    }
    return result;
}

static void *courier_thread(void *arg)
{
    struct sender *const sender = arg;
    (void)send_the_rest(sender);
    OPENSSL_thread_stop(); /* now, since the process may exit as soon as we are done */
    twill_waitgroup_done(&sender->couriers);
    return NULL;
}

static bool is_simulated(void)
{
    return twill_poll(NULL, 0, TWILL_NOWAIT) == -ENOTSUP;
}

static bool start_courier_thread(struct sender *sender)
{
    if (sender->is_closing || is_simulated())
        return false;
    const int saved = errno;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t thread;
    const bool started = pthread_create(&thread, NULL, courier_thread, sender) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    errno = saved;
    return started;
}

static int courier(void *arg)
{
    struct sender *const sender = arg;
    /* Only the end of its runtime cancels it, and the handle may outlive that. */
    if (send_the_rest(sender) != -ECANCELED || !start_courier_thread(sender))
        twill_waitgroup_done(&sender->couriers);
    return 0;
}

/* If none can be started, the output leaves with the next write, shutdown or close. */
static void call_courier(struct sender *sender)
{
    if (atomic_exchange(&sender->courier_due, true))
        return;
    twill_waitgroup_add(&sender->couriers, 1);
    if (twill_spawn_with(NULL, courier, sender, TWILL_FIBER_OPTIONS(.name = "tls courier")) < 0 &&
        !start_courier_thread(sender)) {
        sender->courier_due = false;
        twill_waitgroup_done(&sender->couriers);
    }
}

int sender_deliver(struct sender *sender, twill_time deadline)
{
    const int result = sender_flush(sender, deadline);
    if (wait_was_cut_short(result))
        call_courier(sender);
    return result;
}

void sender_stop(struct sender *sender)
{
    if (twill_waitgroup_wait(&sender->couriers, TWILL_NOWAIT) == 0)
        return;
    twill_io_abort(sender->transport);
    (void)twill_waitgroup_wait(&sender->couriers, TWILL_FOREVER);
}
