/* A runtime's poller: one epoll set, which also watches for direct I/O and any urings. */
#ifndef TWILL_IO_REACTOR_POLLER_H
#define TWILL_IO_REACTOR_POLLER_H

#include <signal.h>

#include "core/sched/idle.h"
#include "io/reactor/aio.h"
#include "io/reactor/epoll/event_set.h"

struct io_poller {
    struct poller callbacks;
    struct uring_set *urings;                 /* NULL unless io_uring was asked for */
    const struct io_environment *environment; /* NULL for the real one: see io/environment.h */
    char why[160];
    struct event_set set;
    struct aio aio;
    /* See io/signal.h. */
    struct spinlock signal_lock;
    int signal_fd; /* or -1 */
    sigset_t signals;
};

struct io_counts {
    uint64_t polls;
    uint64_t events;
    uint64_t submissions;
    uint64_t completions;
};

/* Sets scheduler->hooks.poller, before any worker starts. The options are complete. */
int io_poller_start(struct scheduler *scheduler, const twill_options *options);
/* Once the workers have ended. Also if the start failed, or never came. */
void io_poller_stop(struct scheduler *scheduler);

/* Whether events are ready, or requests have yet to be submitted. From any thread. */
bool io_poller_has_work(struct scheduler *scheduler);

/* As twill_runtime_backend. */
int io_poller_backend(const struct scheduler *scheduler, const char **why);
struct io_counts io_poller_counts(const struct scheduler *scheduler);

void io_reset_after_fork(void);

static inline struct io_poller *io_poller_of(const struct scheduler *scheduler)
{
    return (struct io_poller *)(void *)scheduler->hooks.poller;
}

/* For a fiber that is about to wait for I/O. */
static inline struct io_poller *io_poller_use(struct scheduler *scheduler)
{
    if (unlikely(!scheduler_poller(scheduler))) {
        scheduler_use_poller(scheduler);
        idle_ensure_watched(this_worker());
    }
    return io_poller_of(scheduler);
}

#endif
