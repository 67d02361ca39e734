/* Making connections: the entries of the simulated environment for both sides. */
#ifndef TWILL_SIM_NET_LISTENER_H
#define TWILL_SIM_NET_LISTENER_H

#include <twill/net.h>

int listener_open(twill_io **out, const char *address, const twill_listen_options *options);
int listener_connect(twill_io **out, const char *address, twill_time deadline);

#endif
