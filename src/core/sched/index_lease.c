#include "core/sched/index_lease.h"

#include "os/clock.h"

#define ANY_INDEX (-1)

/* In the scheduler's list, under the control lock, until it has an index. */
struct index_waiter {
    struct list_node node;
    struct worker *worker;
    int wanted;
    int granted;
    struct parker parker;
};

/* Never 0. */
static uint64_t turn_of(const struct worker *worker)
{
    return worker_turns(worker) + 1;
}

static bool is_held(const struct scheduler *scheduler, uint64_t holder)
{
    const struct worker *const worker = scheduler->workers[holder % TWILL_MAX_WORKERS];
    /* Pairs with slice_end_turn: we see what the last holder did with the index's state. */
    return load_acquire(&worker->queue.turns) < holder / TWILL_MAX_WORKERS;
}

static bool try_index(const struct worker *worker, unsigned index)
{
    ATOMIC(uint64_t) *const lease = &worker->scheduler->workers[index]->lease.holder;
    /* These pair with each other, so that a holder's worker is seen to exist. */
    uint64_t holder = load_acquire(lease);
    return !is_held(worker->scheduler, holder) &&
           cas(lease, &holder, turn_of(worker) * TWILL_MAX_WORKERS + worker->index, RELEASE);
}

/* Returns the index, or -1. */
static int try_lease(const struct worker *worker, int wanted)
{
    if (wanted != ANY_INDEX)
        return try_index(worker, (unsigned)wanted) ? wanted : -1;
    if (worker_duty(worker) == DUTY_REGULAR && try_index(worker, worker->index))
        return (int)worker->index;
    const struct scheduler *const scheduler = worker->scheduler;
    const uint32_t count =
        MIN(load_relaxed(&scheduler->worker_count), scheduler_worker_slots(scheduler));
    const twill_time now = clock_now();
    for (unsigned index = 0; index < count; index++) {
        if (worker_is_stuck(scheduler->workers[index], now) && try_index(worker, index))
            return (int)index;
    }
    for (unsigned index = 0; index < count; index++) {
        if (try_index(worker, index))
            return (int)index;
    }
    return -1;
}

static struct index_waiter *waiter_of(struct list_node *node)
{
    return container_of(node, struct index_waiter, node);
}

/* In order of arrival. With the control lock, which keeps each waiter from leaving. */
static void grant_lapsed(struct scheduler *scheduler)
{
    struct list *const waiters = &scheduler->spares.index_waiters;
    const struct list_node *const first = waiters->first;
    struct list left = {NULL};
    for (struct list_node *node; (node = list_shift(waiters));) {
        struct index_waiter *const waiter = waiter_of(node);
        if ((waiter->granted = try_lease(waiter->worker, waiter->wanted)) < 0) {
            list_append(&left, node);
            continue;
        }
        scheduler->spares.index_granted_at = clock_now();
        (void)parker_unpark(&waiter->parker);
    }
    *waiters = left;
    store_relaxed(&scheduler->spares.has_index_waiters, left.first != NULL);
    if (left.first && left.first != first)
        (void)parker_unpark(&waiter_of(left.first)->parker);
}

void index_lease_hand_on_slow(struct scheduler *scheduler)
{
    pthread_mutex_lock(&scheduler->control);
    grant_lapsed(scheduler);
    pthread_mutex_unlock(&scheduler->control);
}

static void report_wait(struct scheduler *scheduler)
{
    if (!exchange(&scheduler->spares.has_long_index_wait, true, RELAXED))
        (void)parker_unpark(&scheduler->all_busy.listener);
}

static NOINLINE int await_lease(struct worker *worker, int wanted)
{
    struct scheduler *const scheduler = worker->scheduler;
    struct index_waiter waiter = {.worker = worker, .wanted = wanted};
    const twill_time report_at = clock_now() + INDEX_REPORT_AFTER;
    pthread_mutex_lock(&scheduler->control);
    list_append(&scheduler->spares.index_waiters, &waiter.node);
    worker->lease.is_waiting = true;
    for (grant_lapsed(scheduler); waiter.granted < 0;) {
        const bool is_first = scheduler->spares.index_waiters.first == &waiter.node;
        pthread_mutex_unlock(&scheduler->control);
        const twill_time now = clock_now();
        if (is_first && now >= report_at)
            report_wait(scheduler);
        (void)parker_park(&waiter.parker, is_first ? now + WATCH_PERIOD : TWILL_FOREVER);
        pthread_mutex_lock(&scheduler->control);
        if (waiter.granted < 0)
            grant_lapsed(scheduler);
    }
    worker->lease.is_waiting = false;
    pthread_mutex_unlock(&scheduler->control);
    return waiter.granted;
}

static unsigned lease(struct worker *worker, int wanted)
{
    /* A worker whose every turn asks would otherwise never let go. */
    const bool others_wait = load_relaxed(&worker->scheduler->spares.has_index_waiters);
    int index = others_wait ? -1 : try_lease(worker, wanted);
    if (unlikely(index < 0))
        index = await_lease(worker, wanted);
    worker->lease.turn = turn_of(worker);
    return worker->lease.index = (unsigned)index;
}

int index_lease_held(const struct worker *worker)
{
    return worker->lease.turn == turn_of(worker) ? (int)worker->lease.index : -1;
}

void index_lease_take(struct worker *worker, unsigned index)
{
    if (worker->scheduler->spares.borrow_indexes && index_lease_held(worker) != (int)index)
        (void)lease(worker, (int)index);
}

unsigned index_lease_get(struct worker *worker)
{
    if (!worker->scheduler->spares.borrow_indexes)
        return worker->index;
    if (likely(index_lease_held(worker) >= 0))
        return worker->lease.index;
    struct twill_fiber *const self = worker->current;
    if (self->pins == 0)
        return lease(worker, ANY_INDEX);
    /* It keeps the index across waits, so on a regular worker it waits for that one's own. */
    const bool has_own = worker_duty(worker) == DUTY_REGULAR;
    self->kept_index = (uint16_t)(lease(worker, has_own ? (int)worker->index : ANY_INDEX) + 1);
    return worker->lease.index;
}
