/*
 * A simulation's network: listeners, and the links between two handles. The seed decides delays,
 * short reads and resets. Everything here runs on the simulation's one thread.
 */
#ifndef TWILL_SIM_NETWORK_H
#define TWILL_SIM_NETWORK_H

#include <twill/io_ops.h>

#include "io/environment.h"

struct network {
    uint64_t random;
    unsigned reset_percent;
    unsigned ports_picked;
    struct list listeners;
    struct list links;
};

extern const struct io_environment simulated_environment;

/* At the end of a run. Handles that are still open can only be closed afterwards. */
void network_unplug(struct network *network);

int64_t network_draw_delay(struct network *network);

/* Waits for network_wake, as the only such waiter. */
int network_wait(struct twill_fiber **waiter, enum wait_kind kind, const twill_io *io,
                 twill_time deadline);
void network_wake(struct twill_fiber *waiter);

/* Writes an address as twill_io_local_address does. */
int network_copy_address(const char *address, char *text, size_t size);

/* Makes both ends of a connection. Returns 0 or -ENOMEM. */
int link_new(struct network *network, const char *const addresses[2], twill_io *ends[2]);
/* Resets the connection of an end. */
void link_reset(twill_io *end);
void link_unplug_all(struct network *network);

#endif
