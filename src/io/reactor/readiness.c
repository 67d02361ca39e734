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
    store_relaxed(&readiness->reads_stop_early, false);
    store_relaxed(&readiness->drained_at, DRAINED_NEVER);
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

static ALWAYS_INLINE void win_waiters(struct readiness *readiness, uint32_t events, bool wakes_all,
                                      struct list *won)
{
    ASSERT_LOCKED(&readiness->lock);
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
            list_append(won, node);
        }
    }
}

struct twill_fiber *readiness_win_stackless(struct readiness *readiness, int outcome)
{
    ASSERT_LOCKED(&readiness->lock);
    struct twill_fiber *const fiber = readiness->stackless;
    readiness->stackless = NULL;
    if (!fiber || !wait_claim(fiber))
        return NULL;
    fiber->outcome = outcome;
    return fiber;
}

READS_RACILY void readiness_prefetch(const struct readiness *readiness)
{
    __builtin_prefetch(*(struct list_node *const volatile *)&readiness->waiters.first);
    __builtin_prefetch(*(struct twill_fiber *const volatile *)&readiness->stackless);
}

static void count_edge(struct readiness *readiness, enum io_side side)
{
    /* Pairs with readiness_edges. */
    store_release(&readiness->edges[side], load_relaxed(&readiness->edges[side]) + 1);
}

HOT void readiness_note(struct readiness *readiness, uint32_t events, struct list *won)
{
    spin_lock(&readiness->lock);
    if (unlikely(events & READ_EVENTS & ~(uint32_t)POLLIN))
        store_relaxed(&readiness->reads_stop_early, true);
    if (events & READ_EVENTS)
        count_edge(readiness, SIDE_READ);
    if (events & WRITE_EVENTS)
        count_edge(readiness, SIDE_WRITE);
    win_waiters(readiness, events, false, won);
    struct twill_fiber *const stackless =
        events & READ_EVENTS ? readiness_win_stackless(readiness, 0) : NULL;
    spin_unlock(&readiness->lock);
    if (stackless)
        wait_resume(stackless);
}

void readiness_wake_all(struct readiness *readiness)
{
    struct list won = {NULL};
    spin_lock(&readiness->lock);
    win_waiters(readiness, 0, true, &won);
    struct twill_fiber *const stackless = readiness_win_stackless(readiness, READINESS_NOTIFIED);
    spin_unlock(&readiness->lock);
    wait_queue_resume(won);
    if (stackless)
        wait_resume(stackless);
}
