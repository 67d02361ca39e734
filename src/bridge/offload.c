#include "bridge/offload.h"

#include <netdb.h>
#include <stdlib.h>

#include "base/memory.h"
#include "blocking/helpers.h"
#include "os/interrupter.h"
#include "os/signals.h"
#include "os/sigpipe.h"
#include "os/system.h"

struct offloaded {
    struct job job;
    bridge_call call;
    void *arg;
    ssize_t result;
    bool raised_sigpipe;
    struct spinlock lock;
    /* Under the lock. */
    const struct interrupter *interrupter; /* the helper's, while it is in the call */
    bool is_stopped;
};

struct lookup {
    struct job job;
    void (*run)(void *arg);
    void (*discard)(void *arg);
    void *arg;
};

ssize_t offload_briefly(bridge_call call, void *arg, int64_t limit)
{
    struct interrupter interrupter;
    if (interrupter_start(&interrupter, limit) != 0)
        return call(arg, 0);
    const ssize_t result = call(arg, interrupter.signal);
    interrupter_stop(&interrupter);
    return result;
}

static void run_to_its_end(struct job *job)
{
    struct offloaded *const offloaded = container_of(job, struct offloaded, job);
    offloaded->result = offloaded->call(offloaded->arg, 0);
}

/* The helper and the waiter each do their part, and the second sets the timer going. */
static void share(struct offloaded *offloaded, const struct interrupter *const *interrupter)
{
    spin_lock(&offloaded->lock);
    if (interrupter)
        offloaded->interrupter = *interrupter;
    else
        offloaded->is_stopped = true;
    if (offloaded->interrupter && offloaded->is_stopped)
        interrupter_set(offloaded->interrupter, STOP_GRACE);
    spin_unlock(&offloaded->lock);
}

static void call_until_stopped(struct offloaded *offloaded)
{
    struct interrupter interrupter;
    if (interrupter_start(&interrupter, 0) != 0) {
        run_to_its_end(&offloaded->job);
        return;
    }
    share(offloaded, &(const struct interrupter *){&interrupter});
    offloaded->result = offloaded->call(offloaded->arg, interrupter.signal);
    share(offloaded, &(const struct interrupter *){NULL});
    interrupter_stop(&interrupter);
}

/* SIGPIPE belongs to the caller's thread, which may have blocked it. */
static void run_until_stopped(struct job *job)
{
    struct offloaded *const offloaded = container_of(job, struct offloaded, job);
    const sigset_t sigpipe = signals_only(SIGPIPE);
    const struct sigpipe_guard guard = sigpipe_hold();
    call_until_stopped(offloaded);
    offloaded->raised_sigpipe =
        !guard.was_pending && SYSTEM(sigtimedwait(&sigpipe, NULL, &(struct timespec){0})) > 0;
    sigpipe_release(guard, false);
}

static void stop(struct job *job)
{
    share(container_of(job, struct offloaded, job), NULL);
}

ssize_t offload_call(enum bridge_job kind, bridge_call call, void *arg)
{
    static const enum job_lane lanes[] = {[JOB_ON_FILE] = LANE_FILE,
                                          [JOB_THAT_SYNCS] = LANE_SYNC,
                                          [JOB_THAT_WAITS] = LANE_LIBC,
                                          [JOB_THAT_STOPS] = LANE_LIBC};
    const bool stops = kind == JOB_THAT_STOPS;
    const enum wait_mode mode = stops ? WAIT_UNTIL_SIGNALLED : WAIT_GUARDED;
    struct offloaded offloaded = {.job = {.run = stops ? run_until_stopped : run_to_its_end,
                                          .stop = stops ? stop : NULL,
                                          .stops_on = mode,
                                          .lane = lanes[kind],
                                          .wait_kind = WAIT_BLOCKING},
                                  .call = call,
                                  .arg = arg};
    const int error = helpers_run(&offloaded.job, mode, TWILL_FOREVER);
    if (error)
        return error == -ECANCELED || error == -EINTR ? error : call(arg, 0);
    if (offloaded.raised_sigpipe)
        (void)raise(SIGPIPE);
    return offloaded.result == -EINTR && offloaded.is_stopped ? wait_consume_signal(wait_self())
                                                              : offloaded.result;
}

static void run_lookup(struct job *job)
{
    const struct lookup *const lookup = container_of(job, struct lookup, job);
    lookup->run(lookup->arg);
}

static void discard_lookup(struct job *job)
{
    struct lookup *const lookup = container_of(job, struct lookup, job);
    lookup->discard(lookup->arg);
    free(lookup);
}

int offload_lookup(void (*run)(void *arg), void (*discard)(void *arg), void *arg)
{
    struct lookup *const lookup = memory_alloc(sizeof *lookup);
    if (!lookup) {
        discard(arg);
        return -ENOMEM;
    }
    *lookup = (struct lookup){{.run = run_lookup,
                               .discard = discard_lookup,
                               .lane = LANE_LOOKUP,
                               .wait_kind = WAIT_BLOCKING,
                               .wait_object = (const void *)getaddrinfo},
                              run,
                              discard,
                              arg};
    const int error = helpers_run(&lookup->job, WAIT_UNTIL_SIGNALLED, TWILL_FOREVER);
    if (!error)
        free(lookup);
    return error; /* NOLINT(clang-analyzer-unix.Malloc): after a failure, `discard` frees it */
}
