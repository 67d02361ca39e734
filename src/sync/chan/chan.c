/* The public channel calls, which choose between a buffered channel and a rendezvous. */
#include "sync/chan/chan.h"

#include <limits.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/tuning.h"
#include "core/sched/observe.h"
#include "sync/chan/buffered.h"
#include "sync/chan/rendezvous.h"

static void discard(void *block)
{
    struct twill_chan *const chan = block;
    if (chan->ring.cells != (char *)(chan + 1))
        free(chan->ring.cells);
    free(chan->block);
}

/* Zeroed. aligned_alloc passes by the C library's cache for each thread, and takes far longer. */
static struct twill_chan *allocate(size_t size)
{
    /* Valgrind would call a channel "possibly lost" if its address were not its block's. */
    char *const block = unlikely(tools_include_valgrind()) ? memory_lines(size)
                                                           : memory_alloc(size + CACHE_LINE - 1);
    if (!block)
        return NULL;
    race_ignore_begin();
    struct twill_chan *const chan = memset(block + -(uintptr_t)block % CACHE_LINE, 0, size);
    race_ignore_end();
    chan->block = block;
    return chan;
}

int twill_chan_new(twill_chan **out, size_t item_size, size_t capacity)
{
    if (!out || item_size == 0 || item_size > SSIZE_MAX / 2)
        return -EINVAL;
    const size_t cell_size =
        sizeof(struct ring_cell) + round_up(item_size, alignof(struct ring_cell));
    ssize_t ring_size;
    if (__builtin_mul_overflow(capacity, cell_size, &ring_size))
        return -EINVAL;
    const bool is_small = (size_t)ring_size <= SMALL_RING;
    struct twill_chan *const chan = allocate(sizeof *chan + (is_small ? (size_t)ring_size : 0));
    if (!chan)
        return -ENOMEM;
    void *const cells = is_small ? chan + 1 : memory_zeroed(capacity, cell_size);
    if (!cells) {
        free(chan->block);
        return -ENOMEM;
    }
    ring_init(&chan->ring, cells, cell_size, capacity);
    if (capacity > 0)
        buffered_init(chan);
    chan->item_size = item_size;
    chan->inline_size = tools_need_slow_paths() ? 0 : item_size;
    store_relaxed(&chan->refs, 1);
    hook_object_created(chan, discard);
    *out = chan;
    return 0;
}

void chan_retain(struct twill_chan *chan)
{
    fetch_add(&chan->refs, 1, RELAXED);
}

void chan_release(struct twill_chan *chan)
{
    /* Both pair with the subtraction: the last to release frees after every other's use. */
    if (unlikely(load_acquire(&chan->refs) != 1) && fetch_sub(&chan->refs, 1, ACQ_REL) != 1)
        return;
    race_acquire(chan);
    hook_object_freed(chan);
    discard(chan);
}

void chan_retain_if_set_aside(struct pause_hook *hook, int outcome)
{
    if (outcome == WAIT_SET_ASIDE)
        chan_retain((struct twill_chan *)(uintptr_t)load_relaxed(&hook->fiber->wait_object));
}

static bool has_waiters(const struct twill_chan *chan)
{
    if (chan_is_rendezvous(chan)) {
        return !list_is_empty(&chan->rendezvous.queues[RING_SEND]) ||
               !list_is_empty(&chan->rendezvous.queues[RING_RECV]);
    }
    return !park_stack_is_empty(&chan->sleepers[RING_SEND]) ||
           !park_stack_is_empty(&chan->sleepers[RING_RECV]) ||
           load_relaxed(&chan->wakes_pending) > 0;
}

void twill_chan_free(twill_chan *chan)
{
    if (!chan)
        return;
    /* Pairs with chan_release. A call that has a reference may rightly still be in a queue. */
    if (load_acquire(&chan->refs) == 1 && has_waiters(chan))
        fatal("twill_chan_free: a call is still waiting on the channel");
    race_release(chan);
    chan_release(chan);
}

void chan_abandon(struct twill_chan *chan)
{
    if (chan_is_rendezvous(chan))
        memset(chan->rendezvous.queues, 0, sizeof chan->rendezvous.queues);
    else
        buffered_init(chan);
    store_relaxed(&chan->refs, 1);
}

NOINLINE void chan_copy_slow(const struct twill_chan *chan, void *to, const void *from,
                             size_t count)
{
    race_acquire(chan);
    memcpy(to, from, count * chan->item_size);
    if (unlikely(chan->copied))
        chan->copied(chan, to, count);
    race_release(chan);
}

static ALWAYS_INLINE int transfer_one(struct twill_chan *chan, enum ring_side side, char *item,
                                      twill_time deadline)
{
    if (unlikely(chan_is_rendezvous(chan)))
        return rendezvous_transfer_one(chan, item, deadline, side);
    return side == RING_SEND ? buffered_transfer_one(chan, RING_SEND, item, deadline)
                             : buffered_transfer_one(chan, RING_RECV, item, deadline);
}

int chan_try_transfer(struct twill_chan *chan, enum ring_side side, void *item)
{
    return transfer_one(chan, side, item, TWILL_NOWAIT);
}

static NOINLINE int enter_and_transfer_slow(struct twill_chan *chan, char *item,
                                            twill_time deadline, enum ring_side side)
{
    const int error = chan && item ? wait_enter(deadline) : -EINVAL;
    return error ? error : transfer_one(chan, side, item, deadline);
}

static ALWAYS_INLINE int enter_and_transfer(struct twill_chan *chan, enum ring_side side,
                                            char *item, twill_time deadline)
{
    if (unlikely(!item) || unlikely(!wait_enter_fast()) || unlikely(!chan))
        return enter_and_transfer_slow(chan, item, deadline, side);
    return transfer_one(chan, side, item, deadline);
}

/* The two sides share their code, hence the cast. A send only reads its items. */
STARTS_LINE int twill_chan_send(twill_chan *chan, const void *item, twill_time deadline)
{
    return enter_and_transfer(chan, RING_SEND, (char *)(uintptr_t)item, deadline);
}

STARTS_LINE int twill_chan_recv(twill_chan *chan, void *item, twill_time deadline)
{
    return enter_and_transfer(chan, RING_RECV, item, deadline);
}

static ssize_t transfer_many(struct twill_chan *chan, enum ring_side side, char *items,
                             size_t count, twill_time deadline)
{
    if (!chan || (!items && count > 0) || count > SSIZE_MAX / chan->item_size)
        return -EINVAL;
    const int error = wait_enter(deadline);
    if (error || count == 0)
        return error;
    if (chan_is_rendezvous(chan))
        return rendezvous_transfer(chan, side, items, count, deadline);
    return buffered_transfer(chan, side, items, count, deadline);
}

ssize_t twill_chan_send_many(twill_chan *chan, const void *items, size_t n, twill_time deadline)
{
    return transfer_many(chan, RING_SEND, (char *)(uintptr_t)items, n, deadline);
}

ssize_t twill_chan_recv_many(twill_chan *chan, void *items, size_t n, twill_time deadline)
{
    return transfer_many(chan, RING_RECV, items, n, deadline);
}

int chan_close(struct twill_chan *chan)
{
    /* Whoever sees the close may free the channel while we are still waking the rest. */
    chan_retain(chan);
    race_release(chan);
    const bool was_open = chan_is_rendezvous(chan) ? rendezvous_close(chan) : buffered_close(chan);
    chan_release(chan);
    return was_open ? 0 : -EPIPE;
}

int twill_chan_close(twill_chan *chan)
{
    if (!chan)
        return -EINVAL;
    scheduling_point();
    return chan_close(chan);
}

size_t twill_chan_length(const twill_chan *chan)
{
    scheduling_point();
    return chan ? chan_length(chan) : 0;
}

size_t twill_chan_capacity(const twill_chan *chan)
{
    return chan ? chan->ring.capacity : 0;
}

bool twill_chan_is_closed(twill_chan *chan)
{
    scheduling_point();
    if (!chan ||
        !(chan_is_rendezvous(chan) ? rendezvous_is_closed(chan) : ring_is_closed(&chan->ring)))
        return false;
    race_acquire(chan);
    return true;
}

size_t twill_chan_wakes_pending(const twill_chan *chan)
{
    return chan ? load_relaxed(&chan->wakes_pending) : 0;
}
