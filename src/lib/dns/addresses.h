/* A host's addresses in the caller's array: IPv6 and IPv4 alternate, each in order of arrival. */
#ifndef TWILL_LIB_DNS_ADDRESSES_H
#define TWILL_LIB_DNS_ADDRESSES_H

#include <stdbool.h>
#include <sys/socket.h>

struct addresses {
    struct sockaddr_storage *items;
    size_t room;
    size_t count;
    size_t v6_seen; /* these two include those that found no room */
    size_t v4_seen;
};

/* `bytes` is a struct in6_addr or a struct in_addr. */
void addresses_add(struct addresses *list, int family, const void *bytes);

/* False if the text is not a numeric address. */
bool addresses_add_text(struct addresses *list, const char *text);

#endif
