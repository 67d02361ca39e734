#include "io/net/resolve.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/race.h"
#include "blocking/helpers.h"
#include "core/wait/queue.h"
#include "os/clock.h"

/* The resolver may offer more than is tried, so that one family cannot crowd out the other. */
enum { MAX_FOUND = 4 * MAX_ADDRESSES };

struct lookup {
    struct job job;
    struct addrinfo *answers;
    int error;
    char name[HOST_NAME_SIZE];
};

static int error_of(int status)
{
    switch (status) {
    case 0:
        return 0;
    case EAI_AGAIN:
    case EAI_FAIL:
        return -EAGAIN;
    case EAI_MEMORY:
        return -ENOMEM;
    case EAI_SYSTEM:
        /* These two would pass for the end of the caller's own wait. */
        return !errno || errno == ETIMEDOUT || errno == ECANCELED ? -EAGAIN : -errno;
    default:
        return -ENXIO;
    }
}

static void look_up(struct job *job)
{
    struct lookup *const lookup = container_of(job, struct lookup, job);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    int status;
    do {
        errno = 0;
        status = getaddrinfo(lookup->name, NULL, &hints, &lookup->answers);
    } while (status == EAI_SYSTEM && errno == EINTR);
    lookup->error = error_of(status);
}

static void discard(struct job *job)
{
    struct lookup *const lookup = container_of(job, struct lookup, job);
    if (lookup->answers)
        freeaddrinfo(lookup->answers);
    free(lookup);
}

static int ask_the_system(void *unused, const char *name, struct sockaddr_storage *found,
                          size_t room, twill_time deadline)
{
    (void)unused;
    struct lookup *const lookup = memory_zeroed(1, sizeof *lookup);
    if (!lookup)
        return -ENOMEM;
    lookup->job = (struct job){.run = look_up,
                               .discard = discard,
                               .lane = LANE_LOOKUP,
                               .wait_kind = WAIT_BLOCKING,
                               .wait_object = (const void *)getaddrinfo};
    memcpy(lookup->name, name, strlen(name) + 1);
    int error = helpers_run(&lookup->job, WAIT_UNTIL_SIGNALLED, deadline);
    if (error)
        return error;
    size_t count = 0;
    for (const struct addrinfo *at = lookup->answers; at && count < room; at = at->ai_next)
        memcpy(&found[count++], at->ai_addr, at->ai_addrlen);
    error = lookup->error;
    discard(&lookup->job);
    return error ? error : (int)count;
}

/* Under the shared lock for its address. */
static struct hook {
    twill_resolver resolver;
    void *arg;
} hook = {ask_the_system, NULL};

void twill_set_resolver(twill_resolver resolver, void *arg)
{
    struct spinlock *const lock = wait_queue_lock_for(&hook);
    race_release(&hook);
    spin_lock(lock);
    hook = (struct hook){resolver ? resolver : ask_the_system, arg};
    spin_unlock(lock);
}

static struct hook current_hook(void)
{
    struct spinlock *const lock = wait_queue_lock_for(&hook);
    spin_lock(lock);
    const struct hook current = hook;
    spin_unlock(lock);
    race_acquire(&hook);
    return current;
}

static struct address with_port(const struct sockaddr_storage *found, uint16_t port)
{
    struct address address = {.v6 = {0}};
    memcpy(&address.v6, found, sizeof address.v6);
    if (found->ss_family == AF_INET)
        return address_of_v4(address.v4.sin_addr, port);
    address.v6.sin6_port = htons(port);
    address.length = sizeof address.v6;
    return address;
}

/* RFC 8305, section 4: the families alternate, starting with that of the best address. */
static void interleave(struct address_list *list, const struct sockaddr_storage *found,
                       size_t count, uint16_t port)
{
    const bool v4_leads = found[0].ss_family == AF_INET;
    const sa_family_t families[] = {v4_leads ? AF_INET : AF_INET6, v4_leads ? AF_INET6 : AF_INET};
    size_t next[] = {0, 0};
    for (unsigned which = 0; list->count < MAX_ADDRESSES && MIN(next[0], next[1]) < count;
         which ^= 1) {
        while (next[which] < count && found[next[which]].ss_family != families[which])
            next[which]++;
        if (next[which] < count)
            list->at[list->count++] = with_port(&found[next[which]++], port);
    }
}

static int resolve_name(struct address_list *list, const struct endpoint *endpoint,
                        twill_time deadline)
{
    struct sockaddr_storage *const found = memory_zeroed(MAX_FOUND, sizeof *found);
    if (!found)
        return -ENOMEM;
    const struct hook current = current_hook();
    const int saved = errno;
    const int count = current.resolver(current.arg, endpoint->name, found, MAX_FOUND, deadline);
    errno = saved;
    if (count > 0)
        interleave(list, found, (size_t)MIN(count, MAX_FOUND), endpoint->port);
    free(found);
    /* A resolver's own timeout is a failure that may pass. */
    if (count == -ETIMEDOUT && clock_now() < deadline)
        return -EAGAIN;
    if (count < 0)
        return count;
    return list->count > 0 ? 0 : -ENXIO;
}

int resolve(struct address_list **out, const struct endpoint *endpoint, enum address_use use,
            twill_time deadline)
{
    const size_t room = endpoint->kind == HOST_NAMED ? MAX_ADDRESSES : 2;
    struct address_list *const list = memory_alloc(sizeof *list + room * sizeof list->at[0]);
    if (!list)
        return -ENOMEM;
    list->count = 0;
    int error = 0;
    if (endpoint->kind == HOST_LITERAL) {
        list->at[list->count++] = endpoint->address;
    } else if (endpoint->kind == HOST_OMITTED) {
        const bool binds = use == ADDRESS_TO_BIND;
        const struct in_addr v4 = {htonl(binds ? INADDR_ANY : INADDR_LOOPBACK)};
        list->at[list->count++] =
            address_of_v6(binds ? in6addr_any : in6addr_loopback, endpoint->port);
        list->at[list->count++] = address_of_v4(v4, endpoint->port);
    } else {
        error = resolve_name(list, endpoint, deadline);
    }
    if (error)
        free(list);
    else
        *out = list;
    return error;
}
