#include "lib/tls/sender.h"

#include <stdlib.h>

#include <twill/fiber.h>
#include <twill/simulate.h>

#include "lib/tls/errors.h"
#include "lib/tls/thread.h"

/*
 * A flusher fiber may wait long for a stack, or never get one, so a close does not wait for one
 * that has not begun. Both claim its token: the first gets the sender, and the second frees it.
 */
struct token {
    _Atomic(struct sender *) sender;
};

static ssize_t write_blocks(const struct sender *sender, twill_time deadline)
{
    struct iovec pieces[RECORDS_AT_ONCE + 1];
    int count = 0;
    for (const struct block *block = sender->blocks.first; block && count <= RECORDS_AT_ONCE;
         block = block->next)
        pieces[count++] = (struct iovec){block->bytes + block->start, block_length(block)};
    return count == 1 ? twill_write(sender->transport, pieces->iov_base, pieces->iov_len, deadline)
                      : twill_writev(sender->transport, pieces, count, deadline);
}

static int send_locked(struct sender *sender, twill_time deadline)
{
    if (sender->failure)
        return sender->failure;
    while (sender->blocks.first || sender->engine->output > 0) {
        while (sender->engine->output > 0)
            block_queue_push(&sender->blocks, engine_take_output(sender->engine));
        const ssize_t sent = write_blocks(sender, deadline);
        if (sent < 0) {
            if (!wait_was_cut_short((int)sent))
                sender->failure = (int)sent;
            return (int)sent;
        }
        sender->sent += sent;
        block_queue_drop(&sender->blocks, (size_t)sent);
    }
    return 0;
}

int sender_flush(struct sender *sender, twill_time deadline)
{
    int result = twill_mutex_lock_until(&sender->lock, deadline);
    if (result == 0) {
        result = send_locked(sender, deadline);
        twill_mutex_unlock(&sender->lock);
    }
    return result;
}

static int send_the_rest(struct sender *sender)
{
    int result = twill_mutex_lock_until(&sender->lock, TWILL_FOREVER);
    sender->flusher_pending = false;
    if (result == 0) {
        result = send_locked(sender, TWILL_FOREVER);
        twill_mutex_unlock(&sender->lock);
    }
    return result;
}

static void *flusher_thread(void *arg)
{
    struct sender *const sender = arg;
    (void)send_the_rest(sender);
    OPENSSL_thread_stop();
    twill_waitgroup_done(&sender->flushers);
    return NULL;
}

static bool start_flusher_thread(struct sender *sender)
{
    return !sender->is_closing && tls_thread_start(flusher_thread, sender) == 0;
}

static void token_free(struct token *token)
{
    (void)twill_simulation_untrack(token);
    free(token);
}

/* Returns the sender, unless the token's other holder has claimed it. NULL gives NULL. */
static struct sender *claim_and_drop(struct token *token)
{
    if (!token)
        return NULL;
    struct sender *const sender = atomic_exchange(&token->sender, NULL);
    if (!sender)
        token_free(token);
    return sender;
}

static int flusher(void *token)
{
    struct sender *const sender = claim_and_drop(token);
    /* Only the end of its runtime cancels it, and the handle may outlive that. */
    if (sender && (send_the_rest(sender) != -ECANCELED || !start_flusher_thread(sender)))
        twill_waitgroup_done(&sender->flushers);
    return 0;
}

static bool start_flusher_fiber(struct sender *sender)
{
    /* The last flusher has claimed its token, or this one would not be due. */
    (void)claim_and_drop(sender->token);
    struct token *const token = sender->token = malloc_keeping_errno(sizeof *token);
    if (!token)
        return false;
    atomic_init(&token->sender, sender);
    twill_simulation_track(token, free);
    if (twill_spawn_with(NULL, flusher, token, TWILL_FIBER_OPTIONS(.name = "tls courier")) == 0)
        return true;
    token_free(token);
    sender->token = NULL;
    return false;
}

/* If none can be started, the output leaves with the next write, shutdown or close. */
static void start_flusher(struct sender *sender)
{
    if (atomic_exchange(&sender->flusher_pending, true))
        return;
    twill_waitgroup_add(&sender->flushers, 1);
    if (!start_flusher_fiber(sender) && !start_flusher_thread(sender)) {
        sender->flusher_pending = false;
        twill_waitgroup_done(&sender->flushers);
    }
}

int sender_deliver(struct sender *sender, twill_time deadline)
{
    const int result = sender_flush(sender, deadline);
    if (wait_was_cut_short(result))
        start_flusher(sender);
    return result;
}

void sender_stop(struct sender *sender)
{
    if (claim_and_drop(sender->token))
        twill_waitgroup_done(&sender->flushers);
    if (twill_waitgroup_wait(&sender->flushers, TWILL_NOWAIT) != 0) {
        twill_io_abort(sender->transport);
        (void)twill_waitgroup_wait(&sender->flushers, TWILL_FOREVER);
    }
    block_queue_clear(&sender->blocks);
}
