/* What the TLS server shares with the plain ones. */
#ifndef BENCH_TWILL_SERVERS_H
#define BENCH_TWILL_SERVERS_H

#include "workloads.h"

/* Announces a port, and hands each client to `welcome`. Every wait for a request has a deadline. */
void serve_keep_alive(struct bench *bench, void (*welcome)(twill_io *client));

/* The deadline for a wait on a client that begins now. */
twill_time client_deadline(void);

/* A twill_ready_fn: answers what the client has sent, and then waits for more with no stack. */
int answer_and_leave_stack(void *client, int status);

#endif
