#include "held.h"

#include "caller.h"

/* An allocator may lock, so finding this must not allocate. */
static _Thread_local struct {
    size_t count;
    struct bridge_hold holds[BRIDGE_MOST_HOLDS]; /* oldest first */
} held __attribute__((tls_model("initial-exec")));

static void remove_at(size_t index)
{
    for (held.count--; index < held.count; index++)
        held.holds[index] = held.holds[index + 1];
}

void held_add(const void *lock, enum bridge_access access)
{
    if (held.count == BRIDGE_MOST_HOLDS)
        remove_at(0);
    held.holds[held.count++] = (struct bridge_hold){lock, access};
}

void held_remove(const void *lock)
{
    size_t end = held.count;
    while (end > 0 && held.holds[end - 1].lock != lock)
        end--;
    if (end > 0)
        remove_at(end - 1);
}

bool held_any(void)
{
    return held.count > 0;
}

int held_wait(int (*wait)(void *arg), void *arg)
{
    return BRIDGE.wait_holding(held.holds, held.count, wait, arg);
}
