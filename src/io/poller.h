/* A runtime's poller: one epoll set, and where io_uring serves, the rings that the set watches. */
#ifndef TWILL_IO_POLLER_H
#define TWILL_IO_POLLER_H

#include <signal.h>

#include "io/epoll/event_set.h"
#include "io/handle.h"

struct io_poller {
    struct poller callbacks;
    int asked;             /* TWILL_BACKEND_*, after the variable has had its say */
    bool is_by_variable;   /* and not by the options */
    struct rings *rings;   /* NULL if epoll was asked for */
    sigset_t program_mask; /* as it was when the runtime started */
    pthread_mutex_t why_lock;
    char why[160]; /* written once */
    struct event_set set;
};

struct io_counts {
    uint64_t polls;
    uint64_t events;
    uint64_t submissions;
    uint64_t completions;
};

/* Sets scheduler->poller, before any worker starts. The options are complete. */
int io_poller_start(struct scheduler *scheduler, const twill_options *options);
/* Once the workers have ended. Also if the start failed, or never came. */
void io_poller_stop(struct scheduler *scheduler);

/* As twill_runtime_backend. */
int io_poller_backend(const struct scheduler *scheduler, const char **why);
struct io_counts io_poller_counts(const struct scheduler *scheduler);

/* The signals that the program blocks. A worker's own mask says nothing, since it blocks them all.
 */
void io_program_mask(sigset_t *out);

void io_reset_after_fork(void);

static inline struct io_poller *io_poller_of(const struct scheduler *scheduler)
{
    return (struct io_poller *)(void *)scheduler->poller;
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

/* The rings, if they are to serve this handle. Left to choose, sockets go by readiness. */
static inline struct rings *io_poller_rings_for(const struct scheduler *scheduler,
                                                const twill_io *io)
{
    const struct io_poller *const poller = io_poller_of(scheduler);
    const bool serve =
        io->kind == IO_FILE || (io_is_socket(io) && poller->asked == TWILL_BACKEND_URING);
    return serve ? poller->rings : NULL;
}

#endif
