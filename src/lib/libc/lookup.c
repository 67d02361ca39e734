/* getaddrinfo. Cancellation leaves a lookup to finish on its helper, so that has its own copies. */
#include <arpa/inet.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "caller.h"

struct lookup {
    struct addrinfo hints;
    bool has_hints;
    const char *service; /* NULL, or in `texts` */
    struct addrinfo *answers;
    int status;
    int errno_value;
    char texts[]; /* the name first */
};

static void run(void *arg)
{
    struct lookup *const lookup = arg;
    lookup->status = REAL(getaddrinfo)(lookup->texts, lookup->service,
                                       lookup->has_hints ? &lookup->hints : NULL, &lookup->answers);
    lookup->errno_value = errno;
}

static void discard(void *arg)
{
    struct lookup *const lookup = arg;
    if (lookup->answers)
        freeaddrinfo(lookup->answers);
    free(lookup);
}

static bool needs_resolver(const char *name, const struct addrinfo *hints)
{
    struct in6_addr address;
    return name && !(hints && hints->ai_flags & AI_NUMERICHOST) &&
           inet_pton(AF_INET, name, &address) != 1 && inet_pton(AF_INET6, name, &address) != 1;
}

INTERPOSED int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                           struct addrinfo **answers)
{
    if (!is_on_fiber() || !needs_resolver(name, hints) || must_not_switch())
        return REAL(getaddrinfo)(name, service, hints, answers);
    const size_t name_size = strlen(name) + 1;
    const size_t service_size = service ? strlen(service) + 1 : 0;
    struct lookup *const lookup = calloc(1, sizeof *lookup + name_size + service_size);
    if (!lookup)
        return EAI_MEMORY;
    memcpy(lookup->texts, name, name_size);
    if (service)
        lookup->service = memcpy(lookup->texts + name_size, service, service_size);
    if ((lookup->has_hints = hints != NULL))
        lookup->hints = *hints;

    if (with_errno(BRIDGE.look_up(run, discard, lookup)) < 0)
        return EAI_SYSTEM; /* NOLINT(clang-analyzer-unix.Malloc): `discard` frees it */
    const int status = lookup->status;
    if (status == 0)
        *answers = lookup->answers;
    if (status == EAI_SYSTEM)
        errno = lookup->errno_value;
    free(lookup);
    return status;
}
