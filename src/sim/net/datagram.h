/* UDP and Unix datagram sockets: entries for the simulated environment. */
#ifndef TWILL_SIM_NET_DATAGRAM_H
#define TWILL_SIM_NET_DATAGRAM_H

#include "io/net/address.h"

int datagram_open(twill_io **out, const char *address, const twill_listen_options *options);
int datagram_look_up(twill_io *io, const char *text, struct address *out);

bool datagram_is(const twill_io *io);
ssize_t datagram_receive(twill_io *io, struct msghdr *message, int flags, twill_time deadline);
ssize_t datagram_send(twill_io *io, const struct msghdr *message, twill_time deadline);

#endif
