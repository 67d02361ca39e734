/* From an endpoint to the addresses that are worth trying. */
#ifndef TWILL_IO_NET_RESOLVE_H
#define TWILL_IO_NET_RESOLVE_H

#include "io/net/address.h"

enum { MAX_ADDRESSES = 16 };

/* Decides what an omitted host means. */
enum address_use { ADDRESS_TO_BIND, ADDRESS_TO_REACH };

struct address_list {
    size_t count; /* at least 1 */
    struct address at[];
};

/* May wait, for a name. The list is best first, alternating IPv6 and IPv4. The caller frees it. */
int resolve(struct address_list **out, const struct endpoint *endpoint, enum address_use use,
            twill_time deadline);

#endif
