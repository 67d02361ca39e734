/* One server of the cluster. It is the same code for real and in a simulation. */
#ifndef RAFT_NODE_H
#define RAFT_NODE_H

#include "protocol.h"

struct node_config {
    uint32_t id;
    const char *directory;
    const struct cluster *cluster;

    /* For whoever watches the node. Any may be NULL. */
    void (*on_recover)(void *watcher, uint32_t id, uint64_t last_index);
    void (*on_send)(void *watcher, const struct message *message, uint32_t to);
    void (*on_apply)(void *watcher, uint32_t id, uint64_t index, const struct log_entry *entry);
    void *watcher;
};

/* Recovers, and serves until it is cancelled or its disk fails. Returns the error. */
int node_run(const struct node_config *config);

#endif
