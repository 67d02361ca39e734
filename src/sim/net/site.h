/*
 * Simulated addresses, and whose they are.
 *
 * Until a second host starts, every address is the first one's, and an unknown name is a label: it
 * stands for an address made from its letters.
 */
#ifndef TWILL_SIM_NET_SITE_H
#define TWILL_SIM_NET_SITE_H

#include "io/net/address.h"
#include "sim/host.h"

struct site {
    struct in6_addr ip; /* IPv4 ones are mapped */
    uint16_t port;
    bool is_path;
    char name[TWILL_ADDRESS_SIZE - sizeof ":65535"]; /* "unix:" and a path, a label, or empty */
};

/* What an address's text stands for: `site`, with each of `ips` in turn. */
struct site_list {
    struct site site;
    struct in6_addr ips[MAX_HOST_ADDRESSES];
    size_t count;
};

enum site_use { SITE_TO_BIND, SITE_TO_REACH };

/* Returns 0, -EINVAL, -ENXIO or -ENAMETOOLONG. */
int site_look_up(struct site_list *out, const struct twill_host *self, const char *text,
                 enum site_use use);

/* Returns 0, -EINVAL or -EAFNOSUPPORT. */
int site_from_address(struct site *out, const void *bytes, socklen_t length);
struct address site_to_address(const struct site *site, bool as_v6);
/* As twill_io_local_address. */
int site_format(const struct site *site, char *text, size_t size);

static inline bool site_is_v4(const struct site *site)
{
    return IN6_IS_ADDR_V4MAPPED(&site->ip);
}

bool site_is_wildcard(const struct site *site);
bool site_is_loopback(const struct site *site);
/* Whether a socket that is bound to the first gets what is sent to the second. */
bool site_covers(const struct site *bound, const struct site *target);

/* The host that `self` reaches at the site, or NULL if nobody has it. */
struct twill_host *site_owner(struct twill_host *self, const struct site *site);
/* Makes a wildcard into loopback, as Linux does with a destination. */
void site_aim(struct site *target);
/* The address from which `self` sends to the target. */
struct in6_addr site_source(struct twill_host *self, const struct site *target);
/* What is wrong when no Unix socket has the name. */
int site_missing_path_error(const struct site *site);

#endif
