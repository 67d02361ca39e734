/* The state machine: keys with their values. All zero is an empty store. */
#ifndef RAFT_STORE_H
#define RAFT_STORE_H

#include "protocol.h"

/* Both are tsearch trees, of the latest command for each. */
struct store {
    void *keys;
    void *clients;
};

/* A retry can put a command in the log twice, but it takes effect once. Returns 0 or -ENOMEM. */
int store_apply(struct store *store, const struct command *command);

/* Fills in the value of the command's key, which is "" if it has never been put. */
void store_get(const struct store *store, struct command *command);

void store_free(struct store *store);

#endif
