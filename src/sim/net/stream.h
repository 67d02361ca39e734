/* The handle of a connection's end. Its results are those that docs/io.md gives a real one. */
#ifndef TWILL_SIM_NET_STREAM_H
#define TWILL_SIM_NET_STREAM_H

#include "sim/net/tcp.h"

/* Returns 0 or -ENOMEM. */
int stream_open(struct end *end, twill_io **out);

/* As twill_recvmsg and twill_sendmsg. They give -ENOTSUP for any other kind of handle. */
ssize_t stream_receive(twill_io *io, struct msghdr *message, int flags, twill_time deadline);
ssize_t stream_send(twill_io *io, const struct msghdr *message, twill_time deadline);

#endif
