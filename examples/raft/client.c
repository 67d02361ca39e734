#include "client.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define PATIENCE (100 * TWILL_MS) /* with one node */
#define PAUSE (20 * TWILL_MS)     /* while no leader can serve */

int client_open(struct client *client, const struct cluster *cluster)
{
    *client = (struct client){.cluster = cluster,
                              .id = twill_random() | 1,
                              .leader = 1 + (uint32_t)(twill_random() % cluster->size)};
    return twill_bind(&client->socket, ":0", NULL);
}

void client_close(struct client *client)
{
    (void)twill_close(client->socket);
}

static int ask(const struct client *client, const struct message *request, struct message *reply,
               twill_time deadline)
{
    const size_t size = message_size(request);
    const struct command *const answered = &reply->entries[0].command;
    ssize_t n = twill_send_to(client->socket, request, size,
                              client->cluster->addresses[client->leader], deadline);
    if (n == -EINVAL)
        return -EINVAL;
    /* Replies to earlier commands may still be on their way. */
    while ((n = twill_recv_from(client->socket, reply, sizeof *reply, NULL, deadline)) >= 0) {
        if ((size_t)n == size && reply->type == CLIENT_REPLY && answered->client == client->id &&
            answered->serial == client->serial)
            return 0;
    }
    return (int)n;
}

static int call(struct client *client, enum message_type type, const char *key, const char *value,
                struct message *reply, twill_time deadline)
{
    struct message request = {.type = type, .count = 1};
    struct command *const command = &request.entries[0].command;
    *command = (struct command){.client = client->id, .serial = ++client->serial};
    if (snprintf(command->key, KEY_SIZE, "%s", key) >= KEY_SIZE ||
        snprintf(command->value, VALUE_SIZE, "%s", value) >= VALUE_SIZE)
        return -EMSGSIZE;
    const uint32_t nodes = client->cluster->size;
    while (twill_now() < deadline) {
        int error = ask(client, &request, reply, MIN(deadline, twill_after(PATIENCE)));
        if (error ? error != -ETIMEDOUT : reply->success)
            return error;
        const bool is_redirected = !error && reply->leader != NOBODY && reply->leader <= nodes &&
                                   reply->leader != client->leader;
        client->leader = is_redirected ? reply->leader : client->leader % nodes + 1;
        if (!error && !is_redirected && (error = twill_sleep(PAUSE)))
            return error;
    }
    return -ETIMEDOUT;
}

int client_put(struct client *client, const char *key, const char *value, twill_time deadline)
{
    struct message reply;
    return call(client, PUT, key, value, &reply, deadline);
}

int client_get(struct client *client, const char *key, char value[VALUE_SIZE], twill_time deadline)
{
    struct message reply;
    const int error = call(client, GET, key, "", &reply, deadline);
    if (!error)
        (void)snprintf(value, VALUE_SIZE, "%.*s", VALUE_SIZE - 1, reply.entries[0].command.value);
    return error;
}
