/*
 * pthread_once, and the guards of C++ statics. The libraries' own would block a thread, and give no
 * way to look again, so these are complete, for threads too.
 *
 * The word is 0, a finished value in its low byte, or above that the id of the process in which the
 * initializer is running. The child of a fork starts an unfinished one again.
 */
#include <pthread.h>

#include "caller.h"
#include "held.h"

/* The second is the C++ ABI's, which compilers test in line. The first is glibc's. */
enum { ONCE_FINISHED = 2, GUARD_FINISHED = 1, FINISHED_BITS = 0xff, PROCESS_SHIFT = 8 };

typedef _Atomic(uint32_t) once_word;

static uint32_t running_here(void)
{
    return (uint32_t)RAW(SYS_getpid) << PROCESS_SHIFT;
}

static bool is_running(void *word)
{
    return atomic_load_explicit((once_word *)word, memory_order_relaxed) == running_here();
}

static int await_initializer(void *word)
{
    return BRIDGE.await_wake(QUEUE_OF_ONCE, word, is_running, word, TWILL_FOREVER);
}

/* True if the caller is to run the initializer, and then call `end`. */
static bool begin(once_word *word)
{
    /* Both pair with the exchange in `end`: the caller sees what an initializer has done. */
    for (uint32_t seen;
         !((seen = atomic_load_explicit(word, memory_order_acquire)) & FINISHED_BITS);) {
        const uint32_t running = running_here();
        if (seen == running) {
            (void)held_wait(await_initializer, word);
        } else if (atomic_compare_exchange_strong_explicit(
                       word, &seen, running, memory_order_acquire, memory_order_relaxed)) {
            (void)BRIDGE.tie(word, ACCESS_MUTEX);
            return true;
        }
    }
    return false;
}

static void end(once_word *word, uint32_t value)
{
    (void)atomic_exchange_explicit(word, value, memory_order_release);
    /* Pairs with the fence in await_wake: we see the waiter, or it sees the value. */
    __sync_synchronize();
    BRIDGE.untie(word);
    BRIDGE.wake(word, true);
}

/* libstdc++'s std::call_once passes the first to pthread_once, and its function in the others. */
void __once_proxy(void) __attribute__((weak, visibility("default")));
extern _Thread_local void *_ZSt15__once_callable __attribute__((weak, visibility("default")));
extern _Thread_local void *_ZSt11__once_call __attribute__((weak, visibility("default")));

/* Other fibers on this thread may overwrite those while we wait for an attempt that then throws. */
static bool begin_for_libstdcxx(once_word *word)
{
    void *const callable = _ZSt15__once_callable;
    void *const call = _ZSt11__once_call;
    const bool begins = begin(word);
    _ZSt15__once_callable = callable;
    _ZSt11__once_call = call;
    return begins;
}

struct attempt {
    once_word *word;
    uint32_t outcome;
};

static void end_attempt(const struct attempt *attempt)
{
    end(attempt->word, attempt->outcome);
}

INTERPOSED int pthread_once(pthread_once_t *control, void (*initialize)(void))
{
    if (!(initialize == __once_proxy ? begin_for_libstdcxx : begin)((once_word *)control))
        return 0;
    /* This also runs when an exception or pthread_cancel unwinds through here. */
    struct attempt attempt __attribute__((cleanup(end_attempt))) = {(once_word *)control, 0};
    initialize();
    attempt.outcome = ONCE_FINISHED;
    return 0;
}

INTERPOSED int __cxa_guard_acquire(once_word *guard)
{
    return begin(guard);
}

INTERPOSED void __cxa_guard_release(once_word *guard)
{
    end(guard, GUARD_FINISHED);
}

INTERPOSED void __cxa_guard_abort(once_word *guard)
{
    end(guard, 0);
}
