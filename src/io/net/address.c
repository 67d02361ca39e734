#include "io/net/address.h"

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "base/compiler.h"

#define UNIX_PREFIX "unix:"
#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_" DIGITS
#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)

enum { LONGEST_LABEL = 63, LONGEST_NAME = 253 };

struct address address_of_v4(struct in_addr host, uint16_t port)
{
    return (struct address){
        .v4 = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = host},
        .length = sizeof(struct sockaddr_in)};
}

struct address address_of_v6(struct in6_addr host, uint16_t port)
{
    return (struct address){
        .v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = host},
        .length = sizeof(struct sockaddr_in6)};
}

/* Digits alone, up to `most`; otherwise -1. */
static int64_t parse_number(const char *text, int64_t most)
{
    int64_t number = *text ? 0 : -1;
    for (; *text; text++) {
        if (*text < '0' || *text > '9' || (number = number * 10 + (*text - '0')) > most)
            return -1;
    }
    return number;
}

static int parse_path(struct address *out, const char *path)
{
    const size_t length = strlen(path);
    const bool is_abstract = path[0] == '@';
    const size_t size = length + !is_abstract;
    if (length == (size_t)is_abstract)
        return -EINVAL;
    if (size > sizeof out->local.sun_path)
        return -ENAMETOOLONG;
    *out = (struct address){.local.sun_family = AF_UNIX, .length = (socklen_t)(PATH_OFFSET + size)};
    memcpy(out->local.sun_path, path, size);
    if (is_abstract)
        out->local.sun_path[0] = '\0';
    return 0;
}

static int64_t parse_zone(const char *zone)
{
    const int64_t number = parse_number(zone, UINT32_MAX);
    if (number >= 0)
        return number;
    const int saved = errno;
    const unsigned index = if_nametoindex(zone);
    errno = saved;
    return index ? (int64_t)index : -1;
}

/* `out->name` holds what stood between the brackets. */
static int parse_v6(struct endpoint *out)
{
    char *const zone = strchr(out->name, '%');
    const int64_t scope = zone ? parse_zone(zone + 1) : 0;
    if (zone)
        *zone = '\0';
    struct in6_addr host;
    if (scope < 0 || inet_pton(AF_INET6, out->name, &host) != 1)
        return -EINVAL;
    out->address = address_of_v6(host, out->port);
    out->address.v6.sin6_scope_id = (uint32_t)scope;
    return 0;
}

/* A last label that starts like a number is a mistyped IPv4 address. getaddrinfo might take it. */
static bool is_host_name(const char *name)
{
    for (const char *label = name;;) {
        const size_t length = strspn(label, NAME_CHARACTERS);
        const char *const end = label + length;
        if (length == 0 || length > LONGEST_LABEL || (*end != '.' && *end != '\0'))
            return false;
        if (*end == '\0' || end[1] == '\0')
            return end - name <= LONGEST_NAME && strspn(label, DIGITS) < length &&
                   strncasecmp(label, "0x", 2) != 0;
        label = end + 1;
    }
}

int address_parse(struct endpoint *out, const char *text)
{
    if (!text)
        return -EINVAL;
    out->kind = HOST_LITERAL;
    out->port = 0;
    if (strncmp(text, UNIX_PREFIX, strlen(UNIX_PREFIX)) == 0)
        return parse_path(&out->address, text + strlen(UNIX_PREFIX));

    const char *const colon = strrchr(text, ':');
    const int64_t port = colon ? parse_number(colon + 1, UINT16_MAX) : -1;
    if (port < 0 || colon - text >= HOST_NAME_SIZE)
        return -EINVAL;
    out->port = (uint16_t)port;
    const bool is_bracketed = text[0] == '[' && colon[-1] == ']';
    const size_t length = (size_t)(colon - text) - (is_bracketed ? 2 : 0);
    memcpy(out->name, text + is_bracketed, length);
    out->name[length] = '\0';
    if (is_bracketed)
        return parse_v6(out);

    struct in_addr host;
    if (inet_pton(AF_INET, out->name, &host) == 1) {
        out->address = address_of_v4(host, out->port);
        return 0;
    }
    out->kind = length == 0 ? HOST_OMITTED : HOST_NAMED;
    return length == 0 || is_host_name(out->name) ? 0 : -EINVAL;
}

/* These three return what snprintf does. */
static int format_v4(const void *bytes, in_port_t port, char *text, size_t size)
{
    char host[INET_ADDRSTRLEN];
    return snprintf(text, size, "%s:%u", inet_ntop(AF_INET, bytes, host, sizeof host), ntohs(port));
}

static int format_v6(const struct sockaddr_in6 *v6, char *text, size_t size)
{
    if (IN6_IS_ADDR_V4MAPPED(&v6->sin6_addr))
        return format_v4(&v6->sin6_addr.s6_addr[12], v6->sin6_port, text, size);
    char host[INET6_ADDRSTRLEN];
    (void)inet_ntop(AF_INET6, &v6->sin6_addr, host, sizeof host);
    if (v6->sin6_scope_id)
        return snprintf(text, size, "[%s%%%u]:%u", host, v6->sin6_scope_id, ntohs(v6->sin6_port));
    return snprintf(text, size, "[%s]:%u", host, ntohs(v6->sin6_port));
}

/* A socket that was never bound has an empty path. */
static int format_path(const struct address *address, char *text, size_t size)
{
    const char *const path = address->local.sun_path;
    const int length = (int)MIN(address->length - PATH_OFFSET, sizeof address->local.sun_path);
    if (length > 0 && path[0] == '\0')
        return snprintf(text, size, UNIX_PREFIX "@%.*s", length - 1, path + 1);
    return snprintf(text, size, UNIX_PREFIX "%.*s", length, path);
}

int address_format(const struct address *address, char *text, size_t size)
{
    int length;
    switch (address->any.sa_family) {
    case AF_INET:
        length = format_v4(&address->v4.sin_addr, address->v4.sin_port, text, size);
        break;
    case AF_INET6:
        length = format_v6(&address->v6, text, size);
        break;
    case AF_UNIX:
        length = format_path(address, text, size);
        break;
    default:
        return -EAFNOSUPPORT;
    }
    return (size_t)length < size ? 0 : -ENOSPC;
}
