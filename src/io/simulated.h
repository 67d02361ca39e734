/* Where the network calls go in a simulation. Defined in the debug layer. */
#ifndef TWILL_IO_SIMULATED_H
#define TWILL_IO_SIMULATED_H

#include <twill/net.h>

/*
 * The arguments are checked, and the address is well formed (see io/net/address.h). `options` is
 * complete, with 0 for the default backlog. Connect has been through wait_enter.
 */
int on_simulated_listen(twill_io **out, const char *address, const twill_listen_options *options);
int on_simulated_connect(twill_io **out, const char *address, twill_time deadline);

#endif
