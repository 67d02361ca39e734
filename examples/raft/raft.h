/*
 * The rules of Raft, from "In Search of an Understandable Consensus Algorithm" (Ongaro and
 * Ousterhout, 2014), whose sections the comments cite. They do no I/O: they change the log in
 * memory and fill an outbox, and node.c syncs the one before it sends the other.
 */
#ifndef RAFT_RAFT_H
#define RAFT_RAFT_H

#include "log.h"
#include "node.h"
#include "store.h"

#define HEARTBEAT (50 * TWILL_MS)
#define ELECTION_TIMEOUT (150 * TWILL_MS) /* and up to twice that */

enum { MAX_BATCH = 32, MAX_REQUESTS = 32 };

enum role { FOLLOWER, CANDIDATE, LEADER };

/* What a candidate or a leader knows of a node, itself included. */
struct peer {
    bool has_voted;
    bool is_due; /* for a message, at the next tick */
    uint64_t next_index;
    uint64_t match_index;
    uint64_t round; /* the latest that it has answered */
};

/* A client's request, to be answered once `index` is applied and a majority has answered `round`.
 */
struct request {
    struct command command;
    uint64_t index;
    uint64_t round;
    char client[TWILL_ADDRESS_SIZE];
};

struct envelope {
    uint32_t to; /* NOBODY for a client */
    char client[TWILL_ADDRESS_SIZE];
    struct message message;
};

struct raft {
    const struct node_config *config;
    struct log log;
    struct store store;
    enum role role;
    uint32_t leader;
    uint64_t commit_index;
    uint64_t last_applied;
    twill_time election_time;  /* when to stand, unless it hears from a leader */
    twill_time heartbeat_time; /* when to write to every peer again */

    struct peer peers[MAX_NODES + 1];
    uint64_t no_op_index; /* the first of this leader's term */
    uint64_t round;       /* each read starts a new one */
    size_t request_count;
    struct request requests[MAX_REQUESTS];

    size_t outbox_count;
    struct envelope outbox[MAX_BATCH + MAX_NODES + MAX_REQUESTS]; /* what one pass can fill */
};

void raft_start(struct raft *raft);

/* When raft_tick next has work, if no message comes first. */
twill_time raft_deadline(const struct raft *raft);

/* A pass calls this up to MAX_BATCH times, then raft_tick, log_sync and raft_apply. */
void raft_receive(struct raft *raft, const struct message *message, const char *sender);

/* Starts an election if it is time, and writes to the peers that are due. */
void raft_tick(struct raft *raft);

/* Applies what is committed, and answers clients. Returns 0 or -ENOMEM. */
int raft_apply(struct raft *raft);

#endif
