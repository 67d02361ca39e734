#include "io/reactor/readiness.h"

#include <sys/mman.h>

#include "os/system.h"

/* Each block is twice the last, so that a few cover every int and none ever has to move. */
enum { FIRST_BLOCK_BITS = 10, BLOCKS = 32 - FIRST_BLOCK_BITS };

static ATOMIC(struct readiness *) blocks[BLOCKS];

static size_t block_size(unsigned block)
{
    return sizeof(struct readiness) << (FIRST_BLOCK_BITS + block);
}

/* Zeroed, and costing nothing until it is touched. */
static struct readiness *map_block(unsigned block, struct readiness *in_place_of)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (in_place_of ? MAP_FIXED : 0);
    const int saved = errno;
    void *const mapped = mmap(in_place_of, block_size(block), PROT_READ | PROT_WRITE, flags, -1, 0);
    errno = saved;
    return mapped == MAP_FAILED ? NULL : mapped;
}

static COLD struct readiness *add_block(unsigned block)
{
    struct readiness *const fresh = map_block(block, NULL);
    struct readiness *found = NULL;
    /* Pairs with the load in readiness_of. */
    if (!fresh || cas(&blocks[block], &found, fresh, ACQ_REL))
        return fresh;
    munmap(fresh, block_size(block));
    return found;
}

struct readiness *readiness_of(int fd)
{
    const uint32_t place = (uint32_t)fd + (1U << FIRST_BLOCK_BITS);
    const unsigned top_bit = 31 - (unsigned)__builtin_clz(place);
    const unsigned block = top_bit - FIRST_BLOCK_BITS;
    struct readiness *records = load_acquire(&blocks[block]);
    if (unlikely(!records) && !(records = add_block(block)))
        return NULL;
    return &records[place - (1U << top_bit)];
}

void readiness_renew(struct readiness *readiness)
{
    store_relaxed(&readiness->is_irregular, false);
    store_relaxed(&readiness->drained_at, UINT64_MAX);
    store_relaxed(&readiness->member_of, 0);
}

/* The waiters and the epoll sets are the parent's. Handles keep their pointers into the blocks. */
void readiness_reset_after_fork(void)
{
    for (unsigned block = 0; block < BLOCKS; block++) {
        struct readiness *const records = load_relaxed(&blocks[block]);
        if (records)
            (void)map_block(block, records);
    }
}

/* With the lock. Returns those of the listed waiters that it has won. */
static NOINLINE struct list win_waiters(struct readiness *readiness, uint32_t events,
                                        bool wakes_all)
{
    struct list won = {NULL};
    struct list_node *next;
    for (struct list_node *node = readiness->waiters.first; node; node = next) {
        next = list_after(&readiness->waiters, node);
        struct readiness_waiter *const waiter =
            container_of(node, struct readiness_waiter, waiter.node);
        if (!wakes_all && !(waiter->events & events))
            continue;
        wait_queue_remove(&readiness->waiters, &waiter->waiter);
        if (wait_claim(waiter->waiter.fiber)) {
            waiter->is_woken = true;
            list_append(&won, node);
        }
    }
    return won;
}

/* With the lock. NULL if there is none, or its wait has ended some other way. */
static ALWAYS_INLINE struct twill_fiber *win_reader(struct readiness *readiness)
{
    struct twill_fiber *const reader = load_relaxed(&readiness->reader);
    store_relaxed(&readiness->reader, NULL);
    return reader && wait_claim(reader) ? reader : NULL;
}

/* Called with the lock, which it releases. */
static ALWAYS_INLINE void wake_waiters(struct readiness *readiness, uint32_t events, bool wakes_all)
{
    if (likely(list_is_empty(&readiness->waiters))) {
        spin_unlock(&readiness->lock);
        return;
    }
    const struct list won = win_waiters(readiness, events, wakes_all);
    spin_unlock(&readiness->lock);
    wait_queue_resume(won);
}

static void count_edge(struct readiness *readiness, enum io_side side)
{
    /* Pairs with readiness_edges. */
    store_release(&readiness->edges[side], load_relaxed(&readiness->edges[side]) + 1);
}

HOT struct twill_fiber *readiness_note(struct readiness *readiness, uint32_t events)
{
    spin_lock(&readiness->lock);
    if (unlikely(events & READ_EVENTS & ~(uint32_t)POLLIN))
        store_relaxed(&readiness->is_irregular, true);
    if (events & READ_EVENTS)
        count_edge(readiness, SIDE_READ);
    if (events & WRITE_EVENTS)
        count_edge(readiness, SIDE_WRITE);
    struct twill_fiber *const reader = events & READ_EVENTS ? win_reader(readiness) : NULL;
    wake_waiters(readiness, events, false);
    return reader;
}

void readiness_dismiss_reader(struct readiness *readiness, const struct twill_fiber *self)
{
    spin_lock(&readiness->lock);
    if (load_relaxed(&readiness->reader) == self)
        store_relaxed(&readiness->reader, NULL);
    spin_unlock(&readiness->lock);
}

void readiness_wake_all(struct readiness *readiness)
{
    spin_lock(&readiness->lock);
    struct twill_fiber *const reader = win_reader(readiness);
    wake_waiters(readiness, 0, true);
    if (reader)
        wait_resume(reader);
}
