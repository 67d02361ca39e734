/* Queues of waiters for the C library's condition variables and onces. See bridge/interface.h. */
#ifndef TWILL_BRIDGE_WAKES_H
#define TWILL_BRIDGE_WAKES_H

#include "bridge/interface.h"

int wakes_await(enum bridge_queue queue, const void *object, bool (*must_wait)(void *arg),
                void *arg, twill_time deadline);
void wakes_give(const void *object, bool wakes_all);

#endif
