/* The mutex: the waiting around the protocol in lockfree/mutex_word.h. */
#include "sync/mutex.h"

#include "base/log.h"
#include "base/race.h"
#include "lockfree/mutex_word.h"
#include "os/backoff.h"
#include "sched/notes.h"
#include "sync/contention.h"
#include "wait/pause_hook.h"

static_assert(sizeof(struct mutex_word) == sizeof(twill_mutex), "the mutex is one word");

struct sleeper {
    struct mutex_waiter waiter;
    struct pause_hook hook;
    struct mutex_word *word;
};

static NOINLINE void unlock_contended(struct mutex_word *word)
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
        contention_make_way_soon();
    }
}

static ALWAYS_INLINE void unlock(twill_mutex *mutex)
{
    if (unlikely(!mutex_try_unlock_alone(mutex_word_of(mutex))))
        unlock_contended(mutex_word_of(mutex));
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

static void withdraw(struct sleeper *sleeper)
{
    struct backoff backoff = {0};
    while (mutex_withdraw(sleeper->word, &sleeper->waiter) == MUTEX_BUSY)
        backoff_wait(&backoff);
}

static void step_aside(struct pause_hook *hook, int outcome)
{
    struct sleeper *const sleeper = container_of(hook, struct sleeper, hook);
    if (outcome) {
        withdraw(sleeper);
        return;
    }
    if (sleeper->waiter.place == MUTEX_OWNER || mutex_decline(sleeper->word))
        unlock_contended(sleeper->word);
    sleeper->waiter.place = MUTEX_OUTSIDE;
}

/* Returns 0 if the waiter is to try again, or has been handed the mutex. */
static int sleep_once(struct sleeper *sleeper, enum wait_mode mode, twill_time deadline)
{
    const struct worker *const worker = this_worker();
    struct twill_fiber *const self = wait_self_on(worker);
    int error = 0;
    pause_hook_push(worker, self, &sleeper->hook, step_aside);
    wait_describe(worker, self, WAIT_MUTEX, sleeper->word);
    /* A woken waiter that means to give up queues too: that is how it clears WAKING. */
    if (enqueue(sleeper->word, &sleeper->waiter, wait_heeded(self, mode)))
        error = wait_block(self, mode, deadline);
    if (!pause_hook_pop(self, &sleeper->hook) && error)
        withdraw(sleeper);
    return error == WAIT_SET_ASIDE ? 0 : error;
}

static NOINLINE int lock_contended(struct mutex_word *word, enum wait_mode mode,
                                   twill_time deadline)
{
    if (deadline == TWILL_NOWAIT)
        return -ETIMEDOUT;
    struct sleeper sleeper;
    sleeper.waiter =
        (struct mutex_waiter){.verdict = &wait_self()->verdict, .place = MUTEX_OUTSIDE};
    sleeper.word = word;
    twill_time since = 0;
    while (sleeper.waiter.place != MUTEX_OWNER && !spin_for(word, &sleeper.waiter)) {
        sleeper.waiter.starving = contention_before_sleep(&since);
        const int error = sleep_once(&sleeper, mode, deadline);
        if (error)
            return error;
    }
    race_acquire(word);
    note_taken(word, WAIT_MUTEX);
    return 0;
}

static ALWAYS_INLINE int lock(twill_mutex *mutex, enum wait_mode mode, twill_time deadline)
{
    if (unlikely(!mutex_try_lock(mutex_word_of(mutex))))
        return lock_contended(mutex_word_of(mutex), mode, deadline);
    race_acquire(mutex);
    note_taken(mutex, WAIT_MUTEX);
    return 0;
}

void mutex_acquire(twill_mutex *mutex)
{
    (void)lock(mutex, WAIT_GUARDED, TWILL_FOREVER);
}

static NOINLINE void lock_in_general(twill_mutex *mutex)
{
    wait_enter_guarded(TWILL_FOREVER);
    (void)lock(mutex, WAIT_GUARDED, TWILL_FOREVER);
}

STARTS_LINE void twill_mutex_lock(twill_mutex *m)
{
    struct worker *const worker = wait_enter_guarded_quickly();
    if (unlikely(!worker || !mutex_try_lock(mutex_word_of(m))))
        lock_in_general(m);
}

int twill_mutex_lock_until(twill_mutex *m, twill_time deadline)
{
    const int error = m ? wait_enter(deadline) : -EINVAL;
    return error ? error : lock(m, WAIT_UNTIL_SIGNALLED, deadline);
}

void mutex_release(twill_mutex *mutex)
{
    race_release(mutex);
    note_given(mutex);
    unlock(mutex);
}

static NOINLINE void unlock_in_general(twill_mutex *mutex)
{
    switch_if_simulated();
    mutex_release(mutex);
}

STARTS_LINE void twill_mutex_unlock(twill_mutex *m)
{
    if (likely(quick_worker()))
        unlock(m);
    else
        unlock_in_general(m);
}
