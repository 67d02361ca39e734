/* Asking the servers for the addresses of one full name. */
#ifndef TWILL_LIB_DNS_QUERY_H
#define TWILL_LIB_DNS_QUERY_H

#include "lib/dns/addresses.h"
#include "lib/dns/channel.h"

/*
 * Adds to `found`, which starts empty, and returns 0 if there was something to add. It returns
 * -ENXIO only if the servers said that there is nothing, and otherwise fails as twill_dns_lookup.
 */
int query_name(const struct settings *settings, const char *name, struct addresses *found,
               twill_time deadline);

#endif
