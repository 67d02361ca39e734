/* What the clients saw, and whether a single copy of the store could have shown it. */
#ifndef RAFT_HISTORY_H
#define RAFT_HISTORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_OPERATIONS = 1024 };

/* The end of an operation that was never answered. It may take effect at any later time, or not. */
#define UNKNOWN UINT64_MAX

struct operation {
    bool is_put;
    unsigned key;
    uint64_t value; /* each key starts as 0, and no two puts have the same */
    uint64_t start; /* from 1, by any clock that all clients share */
    uint64_t end;
};

/* Returns NULL if the history is linearizable, and otherwise a get that helps to show it is not. */
const struct operation *history_check(const struct operation *history, size_t count);

#endif
