/*
 * A node's loop: take every message that has come, sync once for them all, and only then answer.
 * Messages queue up during a sync, so the slower the disk, the more share the next: group commit.
 */
#include "node.h"

#include <stdlib.h>

#include "raft.h"

static bool is_well_formed(const struct message *message, size_t size, uint32_t nodes)
{
    if (size < offsetof(struct message, entries) || size != message_size(message))
        return false;
    if (message->type == GET || message->type == PUT)
        return message->count == 1;
    return message->type >= REQUEST_VOTE && message->type <= APPEND_REPLY && message->from >= 1 &&
           message->from <= nodes;
}

static int receive_batch(struct raft *raft, twill_io *socket)
{
    for (int i = 0; i < MAX_BATCH; i++) {
        struct message message;
        char sender[TWILL_ADDRESS_SIZE];
        const ssize_t size = twill_recv_from(socket, &message, sizeof message, sender,
                                             i == 0 ? raft_deadline(raft) : TWILL_NOWAIT);
        if (size < 0)
            return size == -ETIMEDOUT ? 0 : (int)size;
        if (is_well_formed(&message, (size_t)size, raft->config->cluster->size))
            raft_receive(raft, &message, sender);
    }
    return 0;
}

static void send_outbox(struct raft *raft, twill_io *socket)
{
    const struct node_config *const config = raft->config;
    for (size_t i = 0; i < raft->outbox_count; i++) {
        const struct envelope *const envelope = &raft->outbox[i];
        const struct message *const message = &envelope->message;
        if (config->on_send)
            config->on_send(config->watcher, message, envelope->to);
        /* A failure is one more lost message. */
        (void)twill_send_to(socket, message, message_size(message),
                            envelope->to ? config->cluster->addresses[envelope->to]
                                         : envelope->client,
                            twill_after(HEARTBEAT));
    }
    raft->outbox_count = 0;
}

static int serve(struct raft *raft, twill_io *socket)
{
    const struct node_config *const config = raft->config;
    if (config->on_recover)
        config->on_recover(config->watcher, config->id, raft->log.last_index);
    raft_start(raft);
    for (;;) {
        int error = receive_batch(raft, socket);
        if (error)
            return error;
        raft_tick(raft);
        if ((error = log_sync(&raft->log)) || (error = raft_apply(raft)))
            return error;
        send_outbox(raft, socket);
    }
}

static void free_memory(void *arg)
{
    struct raft *const raft = arg;
    store_free(&raft->store);
    free(raft->log.entries);
    free(raft);
}

int node_run(const struct node_config *config)
{
    struct raft *const raft = calloc(1, sizeof *raft);
    if (!raft)
        return -ENOMEM;
    raft->config = config;
    /* A simulated crash runs none of the code below. It closes the handles, and calls this. */
    twill_simulation_track(raft, free_memory);
    twill_io *socket = NULL;
    int error;
    if (!(error = twill_bind(&socket, config->cluster->addresses[config->id], NULL)) &&
        !(error = log_open(&raft->log, config->directory)))
        error = serve(raft, socket);
    (void)twill_close(socket);
    log_close(&raft->log);
    twill_simulation_untrack(raft);
    free_memory(raft);
    return error;
}
