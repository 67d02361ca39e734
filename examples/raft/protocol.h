/* What nodes and clients say to each other. A message is one UDP datagram, so it may be lost. */
#ifndef RAFT_PROTOCOL_H
#define RAFT_PROTOCOL_H

#include <stddef.h>
#include <stdint.h>

/* The largest message fits in one Ethernet frame. */
enum { MAX_NODES = 7, MAX_ENTRIES = 4, KEY_SIZE = 32, VALUE_SIZE = 256 };

/* Nodes are numbered from 1. */
enum { NOBODY = 0 };

struct cluster {
    uint32_t size;
    const char *addresses[MAX_NODES + 1]; /* by node */
};

struct command {
    char key[KEY_SIZE];
    char value[VALUE_SIZE];
    uint64_t client; /* 0 in the no-op with which a leader begins its term */
    uint64_t serial; /* counts the client's commands; a retry has the same */
};

struct log_entry {
    uint64_t term;
    struct command command;
};

enum message_type {
    REQUEST_VOTE = 1, /* index and log_term are those of the candidate's last entry */
    VOTE_REPLY,
    APPEND_ENTRIES, /* index and log_term are those of the entry before the new ones */
    APPEND_REPLY,   /* the logs match up to index; or without success, at most up to there */
    GET,
    PUT,
    CLIENT_REPLY /* without success, ask the leader */
};

struct message {
    uint32_t type;
    uint32_t from;
    uint64_t term;
    uint64_t index;
    uint64_t log_term;
    uint64_t leader_commit;
    uint64_t round; /* of heartbeats; a reply repeats it */
    uint32_t leader;
    uint16_t success;
    uint16_t count; /* of entries; a client's message and its reply have one, for the command */
    struct log_entry entries[MAX_ENTRIES];
};

static inline size_t message_size(const struct message *message)
{
    return offsetof(struct message, entries) + message->count * sizeof(struct log_entry);
}

#endif
