/* What closing needs to know of the TCP socket at the bottom of a transport. Nothing here waits. */
#ifndef TWILL_LIB_TLS_TCP_H
#define TWILL_LIB_TLS_TCP_H

#include <stdbool.h>
#include <sys/types.h>

/* The bytes that a reset would drop. */
struct tcp_queue {
    int unacknowledged;
    int unsent; /* those of them that have not left yet */
};

bool tcp_is_socket(int fd);
struct tcp_queue tcp_queue_of(int fd);

/* True if both ends have one IP address, so that no network lies between them. */
bool tcp_peer_is_local(int fd);

/* True if the program has set SO_LINGER to zero. */
bool tcp_asks_for_reset(int fd);

/* As twill_read with TWILL_NOWAIT, for a socket whose handle has been aborted. */
ssize_t tcp_read(int fd, void *buf, size_t n);

#endif
