#include "sim/net/site.h"

#include <stdio.h>
#include <string.h>

#include "sim/simulation.h"

/* 240.0.0.0/4 */
#define LABELS UINT32_C(0xf0000000)
/* A host with no address of a family sends from 100.64.0.0 or fd74:776c::, plus its index. */
#define SPARE_V4 UINT32_C(0x64400000)
#define SPARE_V6 UINT32_C(0xfd74776c)

static struct in6_addr v4(uint32_t number)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), htonl(number)}};
}

static struct in6_addr loopback(bool is_v4)
{
    return is_v4 ? v4(INADDR_LOOPBACK) : in6addr_loopback;
}

static struct in6_addr spare_address(uint16_t index, bool is_v4)
{
    return is_v4 ? v4(SPARE_V4 + index)
                 : (struct in6_addr){.s6_addr32 = {htonl(SPARE_V6), 0, 0, htonl(index)}};
}

static bool is_alone(const struct twill_host *host)
{
    return host->simulation->hosts.count == 1;
}

/* The hash is FNV-1a. */
static struct in6_addr address_of_label(const char *label)
{
    uint32_t hash = UINT32_C(2166136261);
    for (; *label; label++)
        hash = (hash ^ (uint8_t)(*label | ('a' - 'A'))) * UINT32_C(16777619);
    return v4(LABELS | hash);
}

static int look_up_name(struct site_list *out, const struct twill_host *self, const char *name)
{
    const struct twill_host *const host = host_by_name(&self->simulation->hosts, name);
    if (host) {
        memcpy(out->ips, host->addresses, sizeof out->ips);
        out->count = host->address_count;
    } else if (strcasecmp(name, "localhost") == 0) {
        out->ips[out->count++] = loopback(true);
        out->ips[out->count++] = loopback(false);
    } else if (!is_alone(self)) {
        return -ENXIO;
    } else if (strlen(name) >= sizeof out->site.name) {
        return -ENAMETOOLONG;
    } else {
        memcpy(out->site.name, name, strlen(name) + 1);
        out->ips[out->count++] = address_of_label(name);
    }
    return 0;
}

int site_look_up(struct site_list *out, const struct twill_host *self, const char *text,
                 enum site_use use)
{
    struct endpoint endpoint;
    int error = address_parse(&endpoint, text);
    if (error)
        return error;
    *out = (struct site_list){.site.port = endpoint.port};
    if (endpoint.kind == HOST_NAMED) {
        error = look_up_name(out, self, endpoint.name);
    } else if (endpoint.kind == HOST_LITERAL) {
        error = site_from_address(&out->site, &endpoint.address, endpoint.address.length);
        out->ips[out->count++] = out->site.ip;
    } else if (use == SITE_TO_BIND) {
        out->ips[out->count++] = in6addr_any;
    } else {
        out->ips[out->count++] = loopback(false);
        out->ips[out->count++] = loopback(true);
    }
    out->site.ip = out->ips[0];
    return error;
}

int site_from_address(struct site *out, const void *bytes, socklen_t length)
{
    struct address address = {.local = {0}, .length = MIN(length, (socklen_t)sizeof address.local)};
    memcpy(&address.local, bytes, address.length);
    switch (address.any.sa_family) {
    case AF_INET:
        *out = (struct site){.ip = v4(ntohl(address.v4.sin_addr.s_addr)),
                             .port = ntohs(address.v4.sin_port)};
        return length < sizeof address.v4 ? -EINVAL : 0;
    case AF_INET6:
        *out = (struct site){.ip = address.v6.sin6_addr, .port = ntohs(address.v6.sin6_port)};
        return length < offsetof(struct sockaddr_in6, sin6_scope_id) ? -EINVAL : 0;
    case AF_UNIX:
        *out = (struct site){.is_path = true};
        return length <= sizeof(sa_family_t)
                   ? -EINVAL
                   : address_format(&address, out->name, sizeof out->name);
    default:
        return length < sizeof(sa_family_t) ? -EINVAL : -EAFNOSUPPORT;
    }
}

struct address site_to_address(const struct site *site, bool as_v6)
{
    if (site->is_path) {
        struct endpoint endpoint;
        return address_parse(&endpoint, site->name) ? (struct address){.length = 0}
                                                    : endpoint.address;
    }
    return as_v6 ? address_of_v6(site->ip, site->port)
                 : address_of_v4((struct in_addr){site->ip.s6_addr32[3]}, site->port);
}

int site_format(const struct site *site, char *text, size_t size)
{
    if (!site->name[0]) {
        const struct address address = site_to_address(site, true);
        return address_format(&address, text, size);
    }
    const int length = site->is_path ? snprintf(text, size, "%s", site->name)
                                     : snprintf(text, size, "%s:%hu", site->name, site->port);
    return (size_t)length < size ? 0 : -ENOSPC;
}

bool site_is_wildcard(const struct site *site)
{
    return site_is_v4(site) ? site->ip.s6_addr32[3] == INADDR_ANY
                            : IN6_IS_ADDR_UNSPECIFIED(&site->ip);
}

bool site_is_loopback(const struct site *site)
{
    return site_is_v4(site) ? site->ip.s6_addr[12] == IN_LOOPBACKNET
                            : IN6_IS_ADDR_LOOPBACK(&site->ip);
}

bool site_covers(const struct site *bound, const struct site *target)
{
    if (bound->port != target->port || bound->is_path != target->is_path)
        return false;
    if (bound->is_path)
        return strcmp(bound->name, target->name) == 0;
    if (site_is_wildcard(bound))
        return !site_is_v4(bound) || site_is_v4(target);
    if (bound->name[0] && target->name[0])
        return strcasecmp(bound->name, target->name) == 0;
    return IN6_ARE_ADDR_EQUAL(&bound->ip, &target->ip);
}

static struct in6_addr address_in_family(const struct twill_host *host, bool is_v4)
{
    for (size_t i = 0; i < host->address_count; i++) {
        if (IN6_IS_ADDR_V4MAPPED(&host->addresses[i]) == is_v4)
            return host->addresses[i];
    }
    return spare_address(host->index, is_v4);
}

struct twill_host *site_owner(struct twill_host *self, const struct site *site)
{
    const struct hosts *const hosts = &self->simulation->hosts;
    if (is_alone(self) || site->is_path || site_is_wildcard(site) || site_is_loopback(site))
        return self;
    struct twill_host *const owner = host_by_address(hosts, &site->ip);
    const uint16_t index = ntohs(site->ip.s6_addr16[7]);
    if (owner || index >= hosts->count)
        return owner;
    const struct in6_addr spare = address_in_family(hosts->all[index], site_is_v4(site));
    return IN6_ARE_ADDR_EQUAL(&spare, &site->ip) ? hosts->all[index] : NULL;
}

void site_aim(struct site *target)
{
    if (!target->is_path && site_is_wildcard(target))
        target->ip = loopback(site_is_v4(target));
}

struct in6_addr site_source(struct twill_host *self, const struct site *target)
{
    if (is_alone(self) || site_is_loopback(target))
        return loopback(site_is_v4(target));
    return site_owner(self, target) == self ? target->ip
                                            : address_in_family(self, site_is_v4(target));
}

int site_missing_path_error(const struct site *site)
{
    return site->name[strlen("unix:")] == '@' ? -ECONNREFUSED : -ENOENT;
}
