#include "raft.h"

#include <string.h>
#include <sys/param.h>

static uint32_t cluster_size(const struct raft *raft)
{
    return raft->config->cluster->size;
}

static bool is_majority(const struct raft *raft, uint32_t count)
{
    return count > cluster_size(raft) / 2;
}

/* Adds a message to the outbox, for the caller to fill in. */
static struct message *post(struct raft *raft, uint32_t to, enum message_type type)
{
    struct envelope *const envelope = &raft->outbox[raft->outbox_count++];
    envelope->to = to;
    envelope->message = (struct message){.type = type,
                                         .from = raft->config->id,
                                         .term = raft->log.current_term,
                                         .leader = raft->leader};
    return &envelope->message;
}

static void make_all_due(struct raft *raft)
{
    for (uint32_t id = 1; id <= cluster_size(raft); id++)
        raft->peers[id].is_due = true;
    raft->heartbeat_time = twill_after(HEARTBEAT);
}

static void append_command(struct raft *raft, const struct command *command)
{
    log_put(&raft->log, raft->log.last_index + 1,
            &(struct log_entry){raft->log.current_term, *command});
}

/* Leader election (5.2) */

static void reset_election_timer(struct raft *raft)
{
    raft->election_time =
        twill_after(ELECTION_TIMEOUT + (int64_t)(twill_random() % ELECTION_TIMEOUT));
}

static void become_follower(struct raft *raft, uint64_t term)
{
    if (raft->role == LEADER)
        reset_election_timer(raft);
    log_set_vote(&raft->log, term, NOBODY);
    raft->role = FOLLOWER;
    raft->leader = NOBODY;
    raft->request_count = 0; /* their clients will ask again */
}

static void become_leader(struct raft *raft)
{
    raft->role = LEADER;
    raft->leader = raft->config->id;
    /* It learns what is committed only by committing an entry of its own term (8). */
    raft->no_op_index = raft->log.last_index + 1;
    append_command(raft, &(struct command){0});
    for (uint32_t id = 1; id <= cluster_size(raft); id++)
        raft->peers[id] = (struct peer){.next_index = raft->no_op_index};
    make_all_due(raft);
}

static void count_vote(struct raft *raft, uint32_t voter)
{
    raft->peers[voter].has_voted = true;
    uint32_t votes = 0;
    for (uint32_t id = 1; id <= cluster_size(raft); id++)
        votes += raft->peers[id].has_voted;
    if (is_majority(raft, votes))
        become_leader(raft);
}

static void become_candidate(struct raft *raft)
{
    log_set_vote(&raft->log, raft->log.current_term + 1, raft->config->id);
    raft->role = CANDIDATE;
    raft->leader = NOBODY;
    memset(raft->peers, 0, sizeof raft->peers);
    reset_election_timer(raft);
    make_all_due(raft);
    count_vote(raft, raft->config->id);
}

static void send_request_vote(struct raft *raft, uint32_t to)
{
    struct message *const request = post(raft, to, REQUEST_VOTE);
    request->index = raft->log.last_index;
    request->log_term = log_term_at(&raft->log, request->index);
}

static void on_request_vote(struct raft *raft, const struct message *request)
{
    struct log *const log = &raft->log;
    /* The election restriction (5.4.1): a leader must have every committed entry. */
    const uint64_t last_term = log_term_at(log, log->last_index);
    const bool is_up_to_date = request->log_term != last_term ? request->log_term > last_term
                                                              : request->index >= log->last_index;
    const bool is_granted = request->term == log->current_term && is_up_to_date &&
                            (log->voted_for == NOBODY || log->voted_for == request->from);
    if (is_granted) {
        log_set_vote(log, log->current_term, request->from);
        reset_election_timer(raft);
    }
    post(raft, request->from, VOTE_REPLY)->success = is_granted;
}

/* Log replication (5.3) */

static void send_append_entries(struct raft *raft, uint32_t to)
{
    struct peer *const peer = &raft->peers[to];
    struct message *const request = post(raft, to, APPEND_ENTRIES);
    request->index = peer->next_index - 1;
    request->log_term = log_term_at(&raft->log, request->index);
    request->leader_commit = raft->commit_index;
    request->round = raft->round;
    /* It assumes that they arrive. If not, the next message fails the consistency check. */
    while (request->count < MAX_ENTRIES && peer->next_index <= raft->log.last_index)
        request->entries[request->count++] = raft->log.entries[peer->next_index++];
}

/* Skips the whole of a conflicting term, to save a round trip for each of its entries. */
static uint64_t last_possible_match(const struct raft *raft, uint64_t mismatch)
{
    const struct log *const log = &raft->log;
    uint64_t index = MIN(mismatch, log->last_index);
    while (index > raft->commit_index && log_term_at(log, index) == log_term_at(log, mismatch))
        index--;
    return index;
}

static void on_append_entries(struct raft *raft, const struct message *request)
{
    struct log *const log = &raft->log;
    struct message *const reply = post(raft, request->from, APPEND_REPLY);
    if (request->term < log->current_term)
        return;
    raft->role = FOLLOWER;
    raft->leader = request->from;
    reset_election_timer(raft);
    reply->round = request->round;
    if (request->index > log->last_index || log_term_at(log, request->index) != request->log_term) {
        reply->index = last_possible_match(raft, request->index);
        return;
    }
    uint64_t index = request->index;
    for (uint16_t i = 0; i < request->count; i++) {
        /* Only a conflict may delete entries, since this message may be an old one. */
        if (log_term_at(log, ++index) != request->entries[i].term)
            log_put(log, index, &request->entries[i]);
    }
    raft->commit_index = MAX(raft->commit_index, MIN(request->leader_commit, index));
    reply->index = index;
    reply->success = true;
}

static void on_append_reply(struct raft *raft, const struct message *reply)
{
    struct peer *const peer = &raft->peers[reply->from];
    /* With no round, it answers a message of an earlier term, and says nothing of its log. */
    if (reply->round == 0 || reply->index > raft->log.last_index)
        return;
    peer->round = MAX(peer->round, reply->round);
    if (reply->success)
        peer->match_index = MAX(peer->match_index, reply->index);
    else
        peer->next_index = MIN(peer->next_index, reply->index + 1);
    peer->next_index = MAX(peer->next_index, peer->match_index + 1);
    peer->is_due |= peer->next_index <= raft->log.last_index;
}

static bool majority_has_reached(const struct raft *raft, uint64_t index, uint64_t round)
{
    uint32_t count = 0;
    for (uint32_t id = 1; id <= cluster_size(raft); id++)
        count += raft->peers[id].match_index >= index && raft->peers[id].round >= round;
    return is_majority(raft, count);
}

static void advance_commit_index(struct raft *raft)
{
    raft->peers[raft->config->id].match_index = raft->log.last_index;
    raft->peers[raft->config->id].round = raft->round;
    /* Entries of earlier terms are never committed by counting replicas (5.4.2). */
    uint64_t index = MAX(raft->commit_index + 1, raft->no_op_index);
    while (majority_has_reached(raft, index, 0))
        raft->commit_index = index++;
}

/* Client interaction (8) */

static void answer(struct raft *raft, const char *client, const struct command *command,
                   bool success)
{
    memcpy(raft->outbox[raft->outbox_count].client, client, strlen(client) + 1);
    struct message *const reply = post(raft, NOBODY, CLIENT_REPLY);
    reply->success = success;
    reply->entries[reply->count++].command = *command;
}

static void on_client_request(struct raft *raft, const struct message *message, const char *client)
{
    const struct command *const command = &message->entries[0].command;
    if (raft->role != LEADER || raft->request_count == MAX_REQUESTS) {
        answer(raft, client, command, false);
        return;
    }
    struct request *const request = &raft->requests[raft->request_count++];
    *request = (struct request){.command = *command};
    memcpy(request->client, client, strlen(client) + 1);
    if (message->type == PUT) {
        append_command(raft, command);
        request->index = raft->log.last_index;
    } else {
        /* It may have been deposed and not know, so a majority must answer it once more. */
        request->round = ++raft->round;
        request->index = MAX(raft->commit_index, raft->no_op_index);
    }
    make_all_due(raft);
}

static void answer_finished_requests(struct raft *raft)
{
    for (size_t i = raft->request_count; i-- > 0;) {
        struct request *const request = &raft->requests[i];
        if (raft->last_applied < request->index || !majority_has_reached(raft, 0, request->round))
            continue;
        store_get(&raft->store, &request->command);
        answer(raft, request->client, &request->command, true);
        *request = raft->requests[--raft->request_count];
    }
}

/* Rules for servers (figure 2) */

void raft_start(struct raft *raft)
{
    raft->round = 1;
    reset_election_timer(raft);
}

twill_time raft_deadline(const struct raft *raft)
{
    if (raft->role == CANDIDATE)
        return MIN(raft->election_time, raft->heartbeat_time);
    return raft->role == LEADER ? raft->heartbeat_time : raft->election_time;
}

void raft_receive(struct raft *raft, const struct message *message, const char *sender)
{
    if (message->type == GET || message->type == PUT) {
        on_client_request(raft, message, sender);
        return;
    }
    if (message->term > raft->log.current_term)
        become_follower(raft, message->term);
    const bool is_current = message->term == raft->log.current_term;
    if (message->type == REQUEST_VOTE)
        on_request_vote(raft, message);
    else if (message->type == APPEND_ENTRIES)
        on_append_entries(raft, message);
    else if (message->type == VOTE_REPLY && is_current && raft->role == CANDIDATE &&
             message->success)
        count_vote(raft, message->from);
    else if (message->type == APPEND_REPLY && is_current && raft->role == LEADER)
        on_append_reply(raft, message);
}

void raft_tick(struct raft *raft)
{
    if (raft->role != LEADER && twill_now() >= raft->election_time)
        become_candidate(raft);
    if (raft->role == FOLLOWER)
        return;
    if (twill_now() >= raft->heartbeat_time)
        make_all_due(raft);
    for (uint32_t id = 1; id <= cluster_size(raft); id++) {
        if (id == raft->config->id || !raft->peers[id].is_due)
            continue;
        raft->peers[id].is_due = false;
        if (raft->role == LEADER)
            send_append_entries(raft, id);
        else
            send_request_vote(raft, id);
    }
}

int raft_apply(struct raft *raft)
{
    const struct node_config *const config = raft->config;
    if (raft->role == LEADER)
        advance_commit_index(raft);
    while (raft->last_applied < raft->commit_index) {
        const struct log_entry *const entry = &raft->log.entries[++raft->last_applied];
        const int error = store_apply(&raft->store, &entry->command);
        if (error)
            return error;
        if (config->on_apply)
            config->on_apply(config->watcher, config->id, raft->last_applied, entry);
    }
    answer_finished_requests(raft);
    return 0;
}
