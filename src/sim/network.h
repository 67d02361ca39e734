/*
 * What the rest of the simulator needs of the network, whose parts are in sim/net. Everything runs
 * on the simulation's one thread. Zero is empty.
 */
#ifndef TWILL_SIM_NETWORK_H
#define TWILL_SIM_NETWORK_H

#include <twill/sim_network.h>

#include "io/environment.h"

struct simulation;

struct network {
    struct list connections;
    struct list links;
    void *link_tree;
    struct list rules; /* the program's calls on links, oldest first */
    uint64_t rules_version;
    struct list due; /* events whose timers have fired */
};

enum protocol { PROTOCOL_STREAM, PROTOCOL_DATAGRAM, PROTOCOLS };

/* A host's listeners and datagram sockets. */
struct ports {
    struct list bound[PROTOCOLS];
    unsigned picked;
};

extern const struct io_environment simulated_environment;

/* On the scheduler's stack, after timers have fired. */
void network_run_due(struct network *network);

/* Once the host's fibers have ended, and before its handles are discarded. */
void network_end_process(struct twill_host *host);

/* At the end of a run. Handles that are still open can only be closed afterwards. */
void network_unplug(struct simulation *simulation);
/* In place of that, before the handles are discarded. It wakes nobody. */
void network_abandon(struct simulation *simulation);

/* Exploration's faults on one link, which add to what the program has set. `options` may be NULL.
 */
void network_inject(struct twill_host *from, struct twill_host *to, bool is_cut,
                    const twill_link_options *options);

#endif
