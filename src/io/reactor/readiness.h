/*
 * What is known of a descriptor's readiness, and who waits for it to change.
 *
 * There is one record for each descriptor number, shared by the whole process and never freed. So
 * an event that outlives its descriptor needs no check: at worst it makes the number's next owner
 * try a call in vain. An event is only ever a reason to try again.
 *
 * A caller reads its side's count of edges, tries the system call, adds a waiter, and sleeps if the
 * count is unchanged. The count changes under the lock that guards the waiters, so no edge is
 * missed.
 */
#ifndef TWILL_IO_REACTOR_READINESS_H
#define TWILL_IO_REACTOR_READINESS_H

#include <poll.h>

#include "core/wait/queue.h"

enum io_side { SIDE_READ, SIDE_WRITE, SIDES };

/* Events are poll's bits, which epoll shares. */
#define FAULT_EVENTS ((uint32_t)(POLLERR | POLLHUP))
#define READ_EVENTS ((uint32_t)(POLLIN | POLLPRI | POLLRDHUP) | FAULT_EVENTS)
#define WRITE_EVENTS ((uint32_t)POLLOUT | FAULT_EVENTS)

/* In place of a count in `drained_at`: nothing is known, or the last read filled its buffer. */
#define DRAINED_NEVER UINT64_MAX
#define DRAINED_NOT_YET (UINT64_MAX - 1)

/* The outcome of a stackless wait that readiness_wake_all has ended. */
enum { READINESS_NOTIFIED = 1 };

/* Zero is a valid start. */
struct readiness {
    OWN_LINE struct spinlock lock;
    /* Since an end, an error or urgent data, a short read no longer shows that nothing is left. */
    ATOMIC(bool) reads_stop_early;
    struct list waiters;
    struct twill_fiber *stackless; /* one more, for the reading side, with nowhere to keep a node */
    ATOMIC(uint64_t) edges[SIDES];
    ATOMIC(uint64_t) drained_at; /* the read edges before the last read that found no more */

    /* Membership of epoll sets: see epoll/watch.c. */
    struct spinlock membership_lock;
    uint32_t borrowers;
    ATOMIC(uint64_t) member_of; /* the id of the set that its handle joined last, or 0 */
};

static_assert(sizeof(struct readiness) == CACHE_LINE, "an event touches one line");

struct readiness_waiter {
    struct waiter waiter;
    uint32_t events; /* 0 waits only for readiness_wake_all */
    bool is_woken;   /* the wait was won through this node */
};

/* NULL if there is no memory. */
struct readiness *readiness_of(int fd);
/* For a descriptor's new handle. */
void readiness_renew(struct readiness *readiness);
void readiness_reset_after_fork(void);

/*
 * Counts the events, and appends the waiters that they win to `won`, for wait_queue_resume. It
 * resumes a stackless one itself.
 */
void readiness_note(struct readiness *readiness, uint32_t events, struct list *won);
/* Ends every wait, whatever its events. An abort of the handle comes this way. */
void readiness_wake_all(struct readiness *readiness);

/* Takes out the stackless waiter, with the lock. NULL if there is none, or it could not be won. */
struct twill_fiber *readiness_win_stackless(struct readiness *readiness, int outcome);

/* Starts fetching the first waiter's node. It needs no lock. */
void readiness_prefetch(const struct readiness *readiness);

/* After wait_prepare. The lock makes any earlier edge or abort visible to the caller. */
static inline void readiness_add_waiter(struct readiness *readiness,
                                        struct readiness_waiter *waiter, uint32_t events,
                                        struct twill_fiber *self)
{
    waiter->events = events;
    waiter->is_woken = false;
    spin_lock(&readiness->lock);
    wait_queue_append(&readiness->waiters, &waiter->waiter, self);
    spin_unlock(&readiness->lock);
}

/* Once the wait is over. */
static inline void readiness_remove_waiter(struct readiness *readiness,
                                           struct readiness_waiter *waiter)
{
    if (waiter->is_woken)
        return;
    spin_lock(&readiness->lock);
    wait_queue_remove(&readiness->waiters, &waiter->waiter);
    spin_unlock(&readiness->lock);
}

static inline uint32_t events_of_side(enum io_side side)
{
    return side == SIDE_READ ? READ_EVENTS : WRITE_EVENTS;
}

static inline uint64_t readiness_edges(const struct readiness *readiness, enum io_side side)
{
    /* Pairs with count_edge: whoever sees an edge sees reads_stop_early as that edge left it. */
    return load_acquire(&readiness->edges[side]);
}

/* Whether an edge has come since the socket was drained. It says so once, in case that is stale. */
static inline bool readiness_take_news(struct readiness *readiness, uint64_t edges)
{
    if (load_relaxed(&readiness->drained_at) >= edges)
        return false;
    store_relaxed(&readiness->drained_at, DRAINED_NEVER);
    return true;
}

static inline bool readiness_is_in_bulk(const struct readiness *readiness)
{
    return load_relaxed(&readiness->drained_at) == DRAINED_NOT_YET;
}

static inline bool readiness_is_drained(const struct readiness *readiness, uint64_t edges)
{
    return load_relaxed(&readiness->drained_at) == edges &&
           !load_relaxed(&readiness->reads_stop_early);
}

#endif
