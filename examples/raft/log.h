/* Raft's persistent state. Changes are made in memory, and log_sync makes them durable together. */
#ifndef RAFT_LOG_H
#define RAFT_LOG_H

#include <twill.h>

#include "protocol.h"

struct log {
    uint64_t current_term;
    uint32_t voted_for;
    struct log_entry *entries; /* from index 1; the owner frees them */
    uint64_t last_index;

    uint64_t capacity;
    uint64_t synced_index;
    bool is_vote_synced;
    int error; /* once set, it stays */
    twill_io *lock;
    twill_io *file;
};

/* Recovers a zeroed log from a directory, which it makes if need be. Close it even on failure. */
int log_open(struct log *log, const char *directory);
void log_close(struct log *log);

/* Returns 0 where there is no entry. */
uint64_t log_term_at(const struct log *log, uint64_t index);

/* Stores an entry at an index up to last_index + 1, and deletes all that follow it. */
void log_put(struct log *log, uint64_t index, const struct log_entry *entry);

void log_set_vote(struct log *log, uint64_t term, uint32_t voted_for);

/* After an error nobody knows what the disk holds, and the node must stop. */
int log_sync(struct log *log);

#endif
