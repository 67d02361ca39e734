#include "io/reactor/poller.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"
#include "io/reactor/epoll/poll_thread.h"
#include "io/reactor/uring/uring_set.h"
#include "os/system.h"

static_assert(offsetof(struct io_poller, callbacks) == 0, "io_poller_of relies on it");

static struct io_poller *from_callbacks(struct poller *callbacks)
{
    return container_of(callbacks, struct io_poller, callbacks);
}

static HOT void flush(struct poller *callbacks, struct worker *worker)
{
    struct io_poller *const poller = from_callbacks(callbacks);
    if (poller->urings)
        uring_set_flush(poller->urings, worker);
    aio_flush(&poller->aio);
}

static HOT bool poll_for_all(struct poller *callbacks, struct worker *worker, twill_time deadline,
                             size_t room)
{
    const bool is_full = event_set_poll(&from_callbacks(callbacks)->set, deadline, room);
    /* A uring's completion interrupts the sleep of the thread that submitted it, with no event. */
    flush(callbacks, worker);
    return is_full;
}

static void interrupt(struct poller *callbacks)
{
    event_set_interrupt(&from_callbacks(callbacks)->set);
}

static void retire(struct poller *callbacks, struct worker *worker)
{
    struct uring_set *const urings = from_callbacks(callbacks)->urings;
    if (urings)
        uring_set_retire(urings, worker);
}

static bool has_requests(struct poller *callbacks)
{
    const struct uring_set *const urings = from_callbacks(callbacks)->urings;
    return urings && uring_set_is_busy(urings);
}

/* Returns a TWILL_BACKEND_* or -EINVAL. */
static int read_variable(void)
{
    static const char *const names[] = {[TWILL_BACKEND_AUTO] = "auto",
                                        [TWILL_BACKEND_EPOLL] = "epoll",
                                        [TWILL_BACKEND_URING] = "uring"};
    const char *const value = secure_getenv("TWILL_BACKEND");
    if (!value || !*value)
        return TWILL_BACKEND_AUTO;
    for (size_t backend = 0; backend < ARRAY_LENGTH(names); backend++) {
        if (strcasecmp(value, names[backend]) == 0)
            return (int)backend;
    }
    log_line("TWILL_BACKEND must be auto, epoll or uring");
    return -EINVAL;
}

static void write_why(struct io_poller *poller, int asked, bool is_by_variable)
{
    const char *const chooser =
        is_by_variable ? "as TWILL_BACKEND asks" : "as the backend option asks";
    snprintf(poller->why, sizeof poller->why, "%s, %s",
             asked == TWILL_BACKEND_URING ? "io_uring for sockets, but epoll for TCP reads"
                                          : "epoll for sockets",
             asked == TWILL_BACKEND_AUTO ? "by default" : chooser);
}

int io_poller_start(struct scheduler *scheduler, const twill_options *options)
{
    const bool is_by_variable = options->backend == TWILL_BACKEND_AUTO;
    const int asked = is_by_variable ? read_variable() : options->backend;
    if (asked < 0)
        return asked;
    struct io_poller *const poller = memory_lines(sizeof *poller);
    if (!poller)
        return -ENOMEM;
    poller->callbacks = (struct poller){.flush = flush,
                                        .poll = poll_for_all,
                                        .interrupt = interrupt,
                                        .rescue = flush,
                                        .retire = retire,
                                        .has_requests = has_requests};
    poller->signal_fd = -1;
    write_why(poller, asked, is_by_variable);
    aio_prepare(&poller->aio, &poller->set, options->workers);
    scheduler->hooks.poller = &poller->callbacks;
    const int error = event_set_open(&poller->set);
    /* A uring makes system calls on its thread fail with EINTR, so it is never the default. */
    if (error || asked != TWILL_BACKEND_URING)
        return error;
    return uring_set_new(&poller->urings, &poller->set, options, scheduler->cpus);
}

void io_poller_stop(struct scheduler *scheduler)
{
    struct io_poller *const poller = io_poller_of(scheduler);
    if (!poller)
        return;
    if (poller->urings)
        uring_set_delete(poller->urings);
    aio_destroy(&poller->aio);
    event_set_close(&poller->set);
    if (poller->signal_fd >= 0)
        (void)SYSTEM_ONCE(syscall(SYS_close, poller->signal_fd));
    free(poller);
    scheduler->hooks.poller = NULL;
}

bool io_poller_has_work(struct scheduler *scheduler)
{
    if (!scheduler_poller(scheduler))
        return false;
    const struct io_poller *const poller = io_poller_of(scheduler);
    for (uint32_t i = 0; poller->urings && i < scheduler_worker_slots(scheduler); i++) {
        if (uring_set_has_queued(poller->urings, scheduler->workers[i]))
            return true;
    }
    return !inbox_is_empty(&poller->aio.queued) || event_set_has_events(&poller->set);
}

int io_poller_backend(const struct scheduler *scheduler, const char **why)
{
    const struct io_poller *const poller = io_poller_of(scheduler);
    if (why)
        *why = poller->why;
    return poller->urings ? TWILL_BACKEND_URING : TWILL_BACKEND_EPOLL;
}

struct io_counts io_poller_counts(const struct scheduler *scheduler)
{
    const struct io_poller *const poller = io_poller_of(scheduler);
    if (!poller)
        return (struct io_counts){0};
    struct io_counts counts = {.polls = load_relaxed(&poller->set.polls),
                               .events = load_relaxed(&poller->set.events),
                               .submissions = load_relaxed(&poller->aio.submissions),
                               .completions = load_relaxed(&poller->aio.completions)};
    if (poller->urings)
        uring_set_count(poller->urings, &counts);
    return counts;
}

void io_reset_after_fork(void)
{
    readiness_reset_after_fork();
    poll_threads_reset_after_fork();
}
