#include "sync/abandon.h"

#include <twill/locks.h>

#include "sync/broadcast.h"
#include "sync/mutex.h"
#include "sync/permits.h"
#include "sync/select.h"

void sync_abandon_object(void *object, enum wait_kind kind)
{
    /* For these, all zeros is the public initial state. */
    static const uint8_t sizes[WAIT_KINDS] = {
        [WAIT_MUTEX] = sizeof(twill_mutex),         [WAIT_READ_LOCK] = sizeof(twill_rwlock),
        [WAIT_WRITE_LOCK] = sizeof(twill_rwlock),   [WAIT_COND] = sizeof(twill_cond),
        [WAIT_WAITGROUP] = sizeof(twill_waitgroup), [WAIT_ONCE] = sizeof(twill_once),
    };
    if (sizes[kind] > 0)
        memset(object, 0, sizes[kind]);
    else if (kind == WAIT_SEND || kind == WAIT_RECV)
        chan_abandon(object);
    else if (kind == WAIT_SELECT)
        select_abandon(object);
    else if (kind == WAIT_BROADCAST)
        subscriber_abandon(object);
    else if (kind == WAIT_SEM)
        permits_abandon(object);
}

void sync_unlock_abandoned(void *lock, enum wait_kind kind)
{
    if (kind == WAIT_MUTEX)
        mutex_unlock_abandoned(lock);
    else if (kind == WAIT_ONCE)
        once_abandon_run(lock);
    else if (kind == WAIT_SEM)
        permits_give_abandoned(lock, 1, 0);
    else
        rwlock_unlock_abandoned(lock, kind);
}
