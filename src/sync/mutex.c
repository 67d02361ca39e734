/* The mutex: the waiting around the protocol in lockfree/mutex_word.h. */
#include "sync/mutex.h"

#include "base/log.h"
#include "base/race.h"
#include "core/sched/observe.h"
#include "lockfree/mutex_word.h"
#include "os/backoff.h"
#include "sync/contention.h"

static_assert(sizeof(struct mutex_word) == sizeof(twill_mutex), "the mutex is one word");

static NOINLINE void unlock_slow(struct mutex_word *word)
{
    struct backoff backoff = {0};
    struct verdict *woken;
    enum mutex_step step;
    while ((step = mutex_unlock(word, &woken)) == MUTEX_BUSY)
        backoff_wait(&backoff);
    if (step == MUTEX_NOT_LOCKED)
        fatal("twill_mutex_unlock: the mutex is not locked");
    if (woken) {
        wait_resume(fiber_of_verdict(woken));
        contention_yield_soon();
    }
}

static ALWAYS_INLINE void unlock(twill_mutex *mutex)
{
    if (unlikely(!mutex_try_unlock_alone(mutex_word_of(mutex))))
        unlock_slow(mutex_word_of(mutex));
}

static bool spin_for(struct mutex_word *word, const struct mutex_waiter *waiter)
{
    for (unsigned tries = 0; !mutex_try_lock_as(word, waiter); tries++) {
        if (!contention_spin(tries))
            return false;
    }
    return true;
}

/* False if the mutex was free after all. */
static bool enqueue(struct mutex_word *word, struct mutex_waiter *waiter, uint32_t heeded)
{
    struct backoff backoff = {0};
    enum mutex_step step;
    while ((step = mutex_enqueue(word, waiter, heeded)) == MUTEX_BUSY)
        backoff_wait(&backoff);
    return step == MUTEX_DONE;
}

/* Gives up the waiter's place, or passes on what an unlock has given it. */
static void on_pause(struct pause_hook *hook, int outcome)
{
    (void)outcome;
    struct mutex_attempt *const attempt = container_of(hook, struct mutex_attempt, hook);
    struct mutex_waiter *const waiter = &attempt->waiter;
    struct backoff backoff = {0};
    while (mutex_withdraw(attempt->word, waiter) == MUTEX_BUSY)
        backoff_wait(&backoff);
    if (waiter->place == MUTEX_OWNER ||
        (waiter->place == MUTEX_WOKEN && mutex_decline(attempt->word)))
        unlock_slow(attempt->word);
    waiter->place = MUTEX_OUTSIDE;
}

bool mutex_lock_or_prepare(struct mutex_attempt *attempt, enum wait_mode mode)
{
    struct mutex_waiter *const waiter = &attempt->waiter;
    const struct worker *const worker = this_worker();
    struct twill_fiber *const self = wait_self_on(worker);
    waiter->verdict = &self->verdict;
    while (waiter->place != MUTEX_OWNER && !spin_for(attempt->word, waiter)) {
        waiter->starving = contention_before_sleep(&attempt->since);
        wait_describe(worker, self, WAIT_MUTEX, attempt->word);
        /* A woken waiter that means to give up queues too: that is how it clears WAKING. */
        if (enqueue(attempt->word, waiter, wait_heeded(self, mode))) {
            pause_hook_push(worker, self, &attempt->hook, on_pause);
            return false;
        }
    }
    race_acquire(attempt->word);
    hook_lock_acquired(attempt->word, WAIT_MUTEX);
    return true;
}

void mutex_end_wait(struct mutex_attempt *attempt, int error)
{
    if (!pause_hook_pop(wait_self(), &attempt->hook) && error)
        on_pause(&attempt->hook, error);
    wait_stop_if_crashed(error);
}

void mutex_unlock_abandoned(twill_mutex *mutex)
{
    race_release(mutex);
    unlock(mutex);
}

static NOINLINE int lock_slow(struct mutex_word *word, enum wait_mode mode, twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    struct mutex_attempt attempt = {.word = word};
    while (!mutex_lock_or_prepare(&attempt, mode)) {
        const int error = wait_block(wait_self(), mode, deadline);
        mutex_end_wait(&attempt, error);
        if (error && error != WAIT_SET_ASIDE)
            return error;
    }
    return 0;
}

static ALWAYS_INLINE int lock(twill_mutex *mutex, enum wait_mode mode, twill_time deadline)
{
    if (unlikely(!mutex_try_lock(mutex_word_of(mutex))))
        return lock_slow(mutex_word_of(mutex), mode, deadline);
    race_acquire(mutex);
    hook_lock_acquired(mutex, WAIT_MUTEX);
    return 0;
}

NOINLINE int mutex_acquire(twill_mutex *mutex, twill_time deadline)
{
    return lock(mutex, WAIT_GUARDED, deadline);
}

STARTS_LINE void twill_mutex_lock(twill_mutex *m)
{
    if (unlikely(!wait_enter_guarded_fast())) {
        wait_enter_guarded(TWILL_FOREVER);
        (void)mutex_acquire(m, TWILL_FOREVER);
    } else if (unlikely(!mutex_try_lock(mutex_word_of(m)))) {
        (void)lock_slow(mutex_word_of(m), WAIT_GUARDED, TWILL_FOREVER);
    }
}

int twill_mutex_lock_until(twill_mutex *m, twill_time deadline)
{
    const int error = m ? wait_enter(deadline) : -EINVAL;
    return error ? error : lock(m, WAIT_UNTIL_SIGNALLED, deadline);
}

NOINLINE void mutex_release(twill_mutex *mutex)
{
    race_release(mutex);
    hook_lock_released(mutex);
    unlock(mutex);
}

STARTS_LINE void twill_mutex_unlock(twill_mutex *m)
{
    if (likely(fast_worker())) {
        unlock(m);
    } else {
        scheduling_point();
        mutex_release(m);
    }
}
