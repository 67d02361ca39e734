/* Checks Raft's safety properties from outside the nodes, by what they recover, send and apply. */
#ifndef RAFT_SAFETY_H
#define RAFT_SAFETY_H

#include <stdbool.h>

#include "protocol.h"

/* Far more than a run reaches. */
enum { MAX_TERMS = 512, MAX_COMMITTED = 2048 };

struct safety {
    bool is_violated;
    uint32_t leaders[MAX_TERMS];
    uint32_t votes[MAX_TERMS][MAX_NODES + 1];
    uint64_t last_applied[MAX_NODES + 1]; /* since the node last started */
    uint64_t commit_index;
    struct log_entry committed[MAX_COMMITTED];
};

/* For a node_config whose watcher is a struct safety, zeroed at first. */
void safety_on_recover(void *watcher, uint32_t id, uint64_t last_index);
void safety_on_send(void *watcher, const struct message *message, uint32_t to);
void safety_on_apply(void *watcher, uint32_t id, uint64_t index, const struct log_entry *entry);

#endif
