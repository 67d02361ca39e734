/* Socket addresses, to and from text. Nothing here waits. */
#ifndef TWILL_IO_NET_ADDRESS_H
#define TWILL_IO_NET_ADDRESS_H

#include <netinet/in.h>
#include <sys/un.h>

#include <twill/net.h>

/* The longest name that the DNS allows, a final dot, and the terminator. */
enum { HOST_NAME_SIZE = 255 };

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t length;
};

enum host_kind { HOST_LITERAL /* an IP address or a path */, HOST_NAMED, HOST_OMITTED };

struct endpoint {
    enum host_kind kind;
    uint16_t port;
    union {
        struct address address;    /* HOST_LITERAL */
        char name[HOST_NAME_SIZE]; /* HOST_NAMED */
    };
};

/* Returns 0, -EINVAL or -ENAMETOOLONG. `text` may be NULL. */
int address_parse(struct endpoint *out, const char *text);

/* Returns 0, -ENOSPC or -EAFNOSUPPORT. An IPv4 address mapped into IPv6 is written as IPv4. */
int address_format(const struct address *address, char *text, size_t size);

struct address address_of_v4(struct in_addr host, uint16_t port);
struct address address_of_v6(struct in6_addr host, uint16_t port);

#endif
