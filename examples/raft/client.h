/* A client, which finds the leader and asks again until it is answered. */
#ifndef RAFT_CLIENT_H
#define RAFT_CLIENT_H

#include <twill.h>

#include "protocol.h"

struct client {
    const struct cluster *cluster;
    twill_io *socket;
    uint64_t id;
    uint64_t serial;
    uint32_t leader; /* its guess */
};

int client_open(struct client *client, const struct cluster *cluster);
void client_close(struct client *client);

/* Each returns 0, -EMSGSIZE, -ETIMEDOUT or a socket's error. A put that fails may yet take effect.
 */
int client_put(struct client *client, const char *key, const char *value, twill_time deadline);
int client_get(struct client *client, const char *key, char value[VALUE_SIZE], twill_time deadline);

#endif
