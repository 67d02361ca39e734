/* Making sockets. */
#ifndef TWILL_IO_NET_SOCKET_H
#define TWILL_IO_NET_SOCKET_H

#include "io/handle.h"
#include "io/net/address.h"

/* Returns a non-blocking, close-on-exec socket, or an error. */
int socket_open(const struct address *address, int type);
int socket_set(int fd, int level, int option, int value);
void socket_close(int fd);

/* Sets TCP_NODELAY where that applies. Owns fd on success. */
int socket_wrap_connection(twill_io **out, int fd, enum io_kind kind);

static inline enum io_kind socket_stream_kind(const struct address *address)
{
    return address->any.sa_family == AF_UNIX ? IO_STREAM : IO_TCP;
}

/* True of an error that only says that this host cannot use an address of that sort. */
static inline bool socket_error_is_local(int error)
{
    return error == -EAFNOSUPPORT || error == -EADDRNOTAVAIL || error == -ENETUNREACH;
}

#endif
