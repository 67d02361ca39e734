/* Carrying bytes both ways between two connections. */
#ifndef PROXY_RELAY_H
#define PROXY_RELAY_H

#include <twill.h>

/*
 * Relays until both sides have finished sending; when one has, the other is told and may go on.
 * Returns 0, -ETIMEDOUT if no byte moved either way for `idle` ns, or the first error.
 */
int relay(twill_io *client, twill_io *server, int64_t idle);

#endif
