/* Fills in bridge/interface.h, and keeps each of its waits on the caller's thread. */
#include "bridge/interface.h"

#include <twill/fiber.h>

#include "arch/system_call.h"
#include "base/own_call.h"
#include "bridge/offload.h"
#include "bridge/retry.h"
#include "bridge/sight.h"
#include "bridge/ties.h"
#include "bridge/wakes.h"
#include "core/sched/slice.h"
#include "os/backoff.h"

/* NULL unless the caller is CALLER_ON_WORKER. */
static ALWAYS_INLINE struct worker *worker_of_caller(void)
{
    struct worker *const worker = this_worker();
    return worker && worker_runs_fiber(worker) && !worker->controlled && !own_call_is_under_way()
               ? worker
               : NULL;
}

static enum bridge_caller caller(void)
{
    if (worker_of_caller())
        return CALLER_ON_WORKER;
    return own_thread_fiber() && !this_worker() && !own_call_is_under_way() ? CALLER_ON_OWN_THREAD
                                                                            : CALLER_PLAIN;
}

/* A pin on anything but a fiber fails, and then there is no need of one. */
#define PINNED(call)                                    \
    __extension__({                                     \
        void *const outer_ = sight_begin();             \
        const bool is_pinned_ = !twill_pin(TWILL_HERE); \
        const __typeof__(call) result_ = (call);        \
        if (is_pinned_)                                 \
            twill_unpin();                              \
        sight_end(outer_);                              \
        result_;                                        \
    })

static bool has_used_budget(void)
{
    struct worker *const worker = this_worker();
    return worker && --worker->budget.left < 0;
}

static void give_way(void)
{
    (void)PINNED(budget_spend_slow(this_worker()));
}

static void yield(void)
{
    (void)PINNED(twill_yield());
}

static ssize_t retry(struct bridge_retry *call)
{
    return PINNED(retry_run(call));
}

static ssize_t offload(enum bridge_job kind, bridge_call call, void *arg)
{
    return PINNED(offload_call(kind, call, arg));
}

static int look_up(void (*run)(void *), void (*discard)(void *), void *arg)
{
    return PINNED(offload_lookup(run, discard, arg));
}

static enum bridge_tie tie(const void *lock, enum bridge_access access)
{
    struct worker *const worker = worker_of_caller();
    return worker ? ties_add(worker, lock, access) : TIE_NONE;
}

static bool untie(const void *lock)
{
    struct worker *const worker = this_worker();
    return worker && worker->switching.ties && !own_call_is_under_way() &&
           ties_remove(worker, lock);
}

/* It needs no pin: the tie brings the caller back. */
static int await_lock(twill_time deadline)
{
    return ties_await_newest(this_worker(), deadline);
}

/* What twill holds as it calls out must never be published, or a fiber would switch in twill. */
static bool may_publish(void)
{
    return worker_of_caller() || (!this_worker() && !own_call_is_under_way());
}

static bool is_tied_by_another(const void *lock)
{
    return may_publish() && ties_has_another(lock);
}

static bool is_intruder(const void *lock)
{
    const struct worker *const worker = worker_of_caller();
    return worker && !ties_has_own(worker, lock) && ties_has_another(lock);
}

static int wait_holding(const struct bridge_hold *holds, size_t n, int (*wait)(void *), void *arg)
{
    return !this_worker() && may_publish() ? ties_wait_holding(holds, n, wait, arg) : wait(arg);
}

static int await_wake(enum bridge_queue queue, const void *object, bool (*must_wait)(void *),
                      void *arg, twill_time deadline)
{
    if (!own_call_is_under_way())
        return PINNED(wakes_await(queue, object, must_wait, arg, deadline));
    /* No fiber may switch here. Only a once comes this way, and its test can be repeated. */
    for (struct backoff backoff = {0}; must_wait(arg);)
        backoff_wait(&backoff);
    return 0;
}

const struct bridge twill_libc_bridge = {
    .version = BRIDGE_VERSION,
    .caller = caller,
    .system_call = system_call,
    .count_edges = retry_count_edges,
    .may_be_awaited = retry_may_await,
    .has_used_budget = has_used_budget,
    .is_crowded = retry_is_crowded,
    .give_way = give_way,
    .yield = yield,
    .retry = retry,
    .before_close = retry_before_close,
    .after_close = retry_after_close,
    .call_briefly = offload_briefly,
    .offload = offload,
    .look_up = look_up,
    .tie = tie,
    .untie = untie,
    .await_lock = await_lock,
    .is_tied_by_another = is_tied_by_another,
    .is_intruder = is_intruder,
    .wait_holding = wait_holding,
    .await_wake = await_wake,
    .wake = wakes_give,
    .sight_begin = sight_begin,
    .sight_end = sight_end,
};
