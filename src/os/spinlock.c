#include "os/spinlock.h"

#include "os/backoff.h"

NOINLINE void spin_await_unlocked(const struct spinlock *lock)
{
    struct backoff backoff = {0};
    while (spin_is_locked(lock))
        backoff_wait(&backoff);
}
