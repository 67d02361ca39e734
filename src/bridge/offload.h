/* Calls that cannot be told not to wait. See bridge/interface.h. */
#ifndef TWILL_BRIDGE_OFFLOAD_H
#define TWILL_BRIDGE_OFFLOAD_H

#include "bridge/interface.h"

ssize_t offload_briefly(bridge_call call, void *arg, int64_t limit);
ssize_t offload_call(enum bridge_job kind, bridge_call call, void *arg);
int offload_lookup(void (*run)(void *arg), void (*discard)(void *arg), void *arg);

#endif
