/* The far end of the one TCP socket that a model has. Each call is one step, and orders no memory.
 */
#ifndef TWILL_TESTS_MODEL_KERNEL_H
#define TWILL_TESTS_MODEL_KERNEL_H

#include <stddef.h>

/* Far above the process's own descriptors. It starts open, with nothing to read and no room. */
enum { MODEL_SOCKET = 1 << 20 };

void peer_send(size_t bytes);
void peer_shut_down(void);
void peer_make_room(size_t bytes);

/* What has been sent and not yet read. This is no step. */
size_t socket_unread(void);

#endif
