#include "lib/dns/addresses.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/param.h>

static void store(struct sockaddr_storage *to, int family, const void *bytes)
{
    memset(to, 0, sizeof *to);
    if (family == AF_INET6) {
        struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
        memcpy(&v6.sin6_addr, bytes, sizeof v6.sin6_addr);
        memcpy(to, &v6, sizeof v6);
    } else {
        struct sockaddr_in v4 = {.sin_family = AF_INET};
        memcpy(&v4.sin_addr, bytes, sizeof v4.sin_addr);
        memcpy(to, &v4, sizeof v4);
    }
}

void addresses_add(struct addresses *list, int family, const void *bytes)
{
    /* It goes after the rest of its family, and after the other family's that rank before it. */
    const size_t place = family == AF_INET6 ? list->v6_seen + MIN(list->v6_seen, list->v4_seen)
                                            : list->v4_seen + MIN(list->v4_seen + 1, list->v6_seen);
    list->v6_seen += family == AF_INET6;
    list->v4_seen += family == AF_INET;
    if (place >= list->room)
        return;
    list->count = MIN(list->count + 1, list->room);
    memmove(&list->items[place + 1], &list->items[place],
            (list->count - place - 1) * sizeof *list->items);
    store(&list->items[place], family, bytes);
}

bool addresses_add_text(struct addresses *list, const char *text)
{
    const int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    struct in6_addr bytes;
    if (inet_pton(family, text, &bytes) != 1)
        return false;
    addresses_add(list, family, &bytes);
    return true;
}
