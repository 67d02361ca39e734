#include "lib/tls/sender.h"

#include <stdlib.h>

#include <twill/fiber.h>

#include "lib/tls/thread.h"

/*
 * A courier fiber may wait long for a stack, or never get one, so a close does not wait for one
 * that has not begun. Both claim its ticket: the first gets the sender, and the second frees it.
 */
struct ticket {
    _Atomic(struct sender *) sender;
};

void sender_init(struct sender *sender, struct engine *engine, twill_io *transport)
{
    sender->engine = engine;
    sender->transport = transport;
    sender->couriers = (twill_waitgroup){{0}};
    atomic_init(&sender->courier_due, false);
    atomic_init(&sender->is_closing, false);
    atomic_init(&sender->failure, 0);
    atomic_init(&sender->sent, 0);
    sender->ticket = NULL;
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
    OPENSSL_thread_stop();
    twill_waitgroup_done(&sender->couriers);
    return NULL;
}

static bool start_courier_thread(struct sender *sender)
{
    return !sender->is_closing && tls_thread_start(courier_thread, sender) == 0;
}

/* Returns the sender, unless the ticket's other holder has claimed it. NULL gives NULL. */
static struct sender *claim_and_drop(struct ticket *ticket)
{
    if (!ticket)
        return NULL;
    struct sender *const sender = atomic_exchange(&ticket->sender, NULL);
    if (!sender)
        free(ticket);
    return sender;
}

static int courier(void *ticket)
{
    struct sender *const sender = claim_and_drop(ticket);
    /* Only the end of its runtime cancels it, and the handle may outlive that. */
    if (sender && (send_the_rest(sender) != -ECANCELED || !start_courier_thread(sender)))
        twill_waitgroup_done(&sender->couriers);
    return 0;
}

static bool start_courier_fiber(struct sender *sender)
{
    /* The last courier has claimed its ticket, or this one would not be due. */
    (void)claim_and_drop(sender->ticket);
    const int saved = errno;
    struct ticket *const ticket = sender->ticket = malloc(sizeof *ticket);
    *(volatile int *)&errno = saved; /* compilers assume that malloc left it alone */
    if (!ticket)
        return false;
    atomic_init(&ticket->sender, sender);
    if (twill_spawn_with(NULL, courier, ticket, TWILL_FIBER_OPTIONS(.name = "tls courier")) == 0)
        return true;
    free(ticket);
    sender->ticket = NULL;
    return false;
}

/* If none can be started, the output leaves with the next write, shutdown or close. */
static void call_courier(struct sender *sender)
{
    if (atomic_exchange(&sender->courier_due, true))
        return;
    twill_waitgroup_add(&sender->couriers, 1);
    if (!start_courier_fiber(sender) && !start_courier_thread(sender)) {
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
    if (claim_and_drop(sender->ticket))
        twill_waitgroup_done(&sender->couriers);
    if (twill_waitgroup_wait(&sender->couriers, TWILL_NOWAIT) == 0)
        return;
    twill_io_abort(sender->transport);
    (void)twill_waitgroup_wait(&sender->couriers, TWILL_FOREVER);
}
