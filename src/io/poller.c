#include "io/poller.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/log.h"
#include "base/memory.h"
#include "io/epoll/stand_in.h"
#include "io/uring/backend.h"

static_assert(offsetof(struct io_poller, callbacks) == 0, "io_poller_of relies on it");

static struct io_poller *from_callbacks(struct poller *callbacks)
{
    return container_of(callbacks, struct io_poller, callbacks);
}

static HOT void flush(struct poller *callbacks, struct worker *worker)
{
    struct rings *const rings = from_callbacks(callbacks)->rings;
    if (rings)
        rings_flush(rings, worker);
}

static HOT bool poll_for_all(struct poller *callbacks, struct worker *worker, twill_time deadline,
                             size_t room)
{
    const bool is_full = event_set_poll(&from_callbacks(callbacks)->set, deadline, room);
    /* A completion cuts its own thread's sleep short, with no event to show for it. */
    flush(callbacks, worker);
    return is_full;
}

static void interrupt(struct poller *callbacks)
{
    event_set_interrupt(&from_callbacks(callbacks)->set);
}

static void retire(struct poller *callbacks, struct worker *worker)
{
    struct rings *const rings = from_callbacks(callbacks)->rings;
    if (rings)
        rings_retire(rings, worker);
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

static int start_rings(struct io_poller *poller, const twill_options *options, unsigned cpus)
{
    int error = rings_new(&poller->rings, &poller->set, options, cpus);
    if (error || poller->asked != TWILL_BACKEND_URING)
        return error;
    if ((error = rings_check(poller->rings)))
        log_line("io_uring was asked for, but cannot start: %s", rings_explain(error));
    return error;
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
                                        .retire = retire};
    poller->asked = asked;
    poller->is_by_variable = is_by_variable;
    io_program_mask(&poller->program_mask);
    pthread_mutex_init(&poller->why_lock, NULL);
    scheduler->poller = &poller->callbacks;
    const int error = event_set_open(&poller->set);
    if (error || asked == TWILL_BACKEND_EPOLL)
        return error;
    return start_rings(poller, options, scheduler->cpus);
}

void io_poller_stop(struct scheduler *scheduler)
{
    struct io_poller *const poller = io_poller_of(scheduler);
    if (!poller)
        return;
    if (poller->rings)
        rings_delete(poller->rings);
    event_set_close(&poller->set);
    pthread_mutex_destroy(&poller->why_lock);
    free(poller);
    scheduler->poller = NULL;
}

static void write_why(struct io_poller *poller, int refusal)
{
    static const char on_epoll[] = "epoll for sockets and helper threads for files";
    char *const why = poller->why;
    const size_t size = sizeof poller->why;
    if (poller->asked != TWILL_BACKEND_AUTO)
        snprintf(why, size, "%s, as %s asks",
                 poller->rings ? "io_uring for sockets and files, but epoll for TCP reads"
                               : on_epoll,
                 poller->is_by_variable ? "TWILL_BACKEND" : "the backend option");
    else if (refusal)
        snprintf(why, size, "%s, as io_uring cannot start: %s", on_epoll, rings_explain(refusal));
    else
        snprintf(why, size, "io_uring for files and epoll for sockets, by default");
}

int io_poller_backend(const struct scheduler *scheduler, const char **why)
{
    struct io_poller *const poller = io_poller_of(scheduler);
    const int refusal = poller->rings ? rings_check(poller->rings) : 0;
    if (why) {
        pthread_mutex_lock(&poller->why_lock);
        if (!poller->why[0])
            write_why(poller, refusal);
        pthread_mutex_unlock(&poller->why_lock);
        *why = poller->why;
    }
    return poller->rings && !refusal ? TWILL_BACKEND_URING : TWILL_BACKEND_EPOLL;
}

struct io_counts io_poller_counts(const struct scheduler *scheduler)
{
    const struct io_poller *const poller = io_poller_of(scheduler);
    if (!poller)
        return (struct io_counts){0};
    struct io_counts counts = {.polls = load_relaxed(&poller->set.polls),
                               .events = load_relaxed(&poller->set.events)};
    if (poller->rings)
        rings_count(poller->rings, &counts);
    return counts;
}

void io_program_mask(sigset_t *out)
{
    const struct worker *const worker = this_worker();
    if (worker && worker->has_own_thread) {
        *out = io_poller_of(worker->scheduler)->program_mask;
        return;
    }
    sigemptyset(out);
    pthread_sigmask(SIG_BLOCK, NULL, out);
}

void io_reset_after_fork(void)
{
    readiness_reset_after_fork();
    stand_in_reset_after_fork();
}
