/* Looking up a name: one query for each family, so that a silent one cannot hold up the other. */
#include <arpa/inet.h>
#include <pthread.h>
#include <string.h>

#include <twill/fiber.h>
#include <twill/net.h>

#include "dns/channel.h"

/*
 * RFC 8305 suggests 50 ms, for a client that adds late answers to a race already begun. Ours are
 * lost, and with them the fallback, so the wait is longer.
 */
#define RESOLUTION_DELAY (500 * TWILL_MS)
#define MAX_NAME_SIZE 255

struct query {
    bool done;
    int error;
    struct ares_addrinfo *answer;
    const struct ares_addrinfo_node *next; /* the next address to hand out */
};

static pthread_mutex_t installed_lock = PTHREAD_MUTEX_INITIALIZER;
static struct settings installed;

static void take_answer(void *arg, int status, int timeouts, struct ares_addrinfo *answer)
{
    (void)timeouts;
    struct query *const query = arg;
    *query = (struct query){true, channel_error(status), answer, answer ? answer->nodes : NULL};
}

static void ask(struct channel *channel, const char *name, int family, struct query *query)
{
    /* Sorting would connect a socket to each address; twill_connect finds out by racing them. */
    const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_family = family};
    ares_getaddrinfo(channel->ares, name, NULL, &hints, take_answer, query);
}

static int await_answers(struct channel *channel, const struct query *v6, const struct query *v4,
                         twill_time deadline)
{
    bool have_some = false;
    bool was_late = false;
    while (!v6->done || !v4->done) {
        if (!have_some && (v6->next || v4->next)) {
            have_some = true;
            const twill_time enough = twill_after(RESOLUTION_DELAY);
            deadline = enough < deadline ? enough : deadline;
        }
        /* A poll that finds a packet succeeds however late it is, even a useless packet. */
        const int result = was_late ? -ETIMEDOUT : channel_step(channel, deadline);
        was_late = twill_now() >= deadline;
        if (result < 0)
            return result == -ETIMEDOUT && have_some ? 0 : result;
    }
    return 0;
}

/* Some versions of c-ares give addresses of a family that was not asked for. */
static bool take_address(struct query *query, int family, struct sockaddr_storage *address)
{
    while (query->next && query->next->ai_family != family)
        query->next = query->next->ai_next;
    if (!query->next)
        return false;
    memset(address, 0, sizeof *address);
    memcpy(address, query->next->ai_addr, query->next->ai_addrlen);
    query->next = query->next->ai_next;
    return true;
}

static int gather(struct query *v6, struct query *v4, struct sockaddr_storage *found, size_t room)
{
    size_t count = 0;
    while (count < room && (v6->next || v4->next)) {
        count += take_address(v6, AF_INET6, &found[count]);
        if (count < room)
            count += take_address(v4, AF_INET, &found[count]);
    }
    if (count > 0)
        return (int)count;
    /* A name has no address only if both families said so. */
    if (v6->error < 0 && v6->error != -ENXIO)
        return v6->error;
    return v4->error < 0 ? v4->error : -ENXIO;
}

static bool read_numeric(const char *name, struct sockaddr_storage *address)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};
    memset(address, 0, sizeof *address);
    if (inet_pton(AF_INET, name, &v4.sin_addr) == 1)
        memcpy(address, &v4, sizeof v4);
    else if (inet_pton(AF_INET6, name, &v6.sin6_addr) == 1)
        memcpy(address, &v6, sizeof v6);
    return address->ss_family != AF_UNSPEC;
}

static int look_up(const struct settings *settings, const char *name,
                   struct sockaddr_storage *found, size_t room, twill_time deadline)
{
    if (!name || name[0] == '\0' || strlen(name) >= MAX_NAME_SIZE || !found || room == 0)
        return -EINVAL;
    if (deadline != TWILL_NOWAIT && twill_cancelled())
        return -ECANCELED;
    if (read_numeric(name, found))
        return 1;
    const int saved = errno;
    struct channel channel;
    int result = channel_open(&channel, settings);
    if (result == 0) {
        struct query v6 = {.done = false};
        struct query v4 = {.done = false};
        ask(&channel, name, AF_INET6, &v6);
        ask(&channel, name, AF_INET, &v4);
        result = await_answers(&channel, &v6, &v4, deadline);
        channel_close(&channel);
        if (result == 0)
            result = gather(&v6, &v4, found, room);
        if (v6.answer)
            ares_freeaddrinfo(v6.answer);
        if (v4.answer)
            ares_freeaddrinfo(v4.answer);
    }
    errno = saved;
    return result;
}

int twill_dns_lookup(const char *name, struct sockaddr_storage *found, size_t room,
                     const twill_dns_options *options, twill_time deadline)
{
    struct settings settings;
    const int result = settings_read(&settings, options);
    return result < 0 ? result : look_up(&settings, name, found, room, deadline);
}

static int resolve(void *unused, const char *name, struct sockaddr_storage *found, size_t room,
                   twill_time deadline)
{
    (void)unused;
    pthread_mutex_lock(&installed_lock);
    const struct settings settings = installed;
    pthread_mutex_unlock(&installed_lock);
    return look_up(&settings, name, found, room, deadline);
}

/* Opening a channel is how c-ares checks a list of servers. */
static int check(const struct settings *settings)
{
    const int saved = errno;
    struct channel channel;
    const int result = channel_open(&channel, settings);
    if (result == 0)
        channel_close(&channel);
    errno = saved;
    return result;
}

int twill_dns_install(const twill_dns_options *options)
{
    struct settings settings;
    int result = settings_read(&settings, options);
    if (result == 0)
        result = check(&settings);
    if (result < 0)
        return result;
    pthread_mutex_lock(&installed_lock);
    installed = settings;
    pthread_mutex_unlock(&installed_lock);
    twill_set_resolver(resolve, NULL);
    return 0;
}
