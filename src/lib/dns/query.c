/* There is one query for each family, so that a silent one cannot hold up the other. */
#include "lib/dns/query.h"

#include <arpa/nameser.h>
#include <netdb.h>

/*
 * RFC 8305 suggests 50 ms, for a client that adds late answers to a race already begun. Ours are
 * lost, and with them the fallback, so the wait is longer.
 */
#define RESOLUTION_DELAY (500 * TWILL_MS)

struct query {
    int family;
    struct addresses *found;
    bool done;
    int status; /* of c-ares */
};

static void take_answer(void *arg, int status, int timeouts, unsigned char *answer, int size)
{
    (void)timeouts;
    struct query *const query = arg;
    struct hostent *host = NULL;
    if (status == ARES_SUCCESS) {
        status = query->family == AF_INET6 ? ares_parse_aaaa_reply(answer, size, &host, NULL, NULL)
                                           : ares_parse_a_reply(answer, size, &host, NULL, NULL);
        /* It is the answer that is bad, not the caller's name. */
        if (status == ARES_EBADNAME || status == ARES_EBADSTR)
            status = ARES_EBADRESP;
    }
    if (host) {
        for (char *const *bytes = host->h_addr_list; *bytes; bytes++)
            addresses_add(query->found, host->h_addrtype, *bytes);
        ares_free_hostent(host);
    }
    query->done = true;
    query->status = status;
}

/*
 * "No such name" speaks for both families. But some servers say it, or nothing at all, to any
 * question about IPv6 (RFC 4074), so only the answer for IPv4 is taken at its word.
 */
static bool is_settled(const struct query *v4)
{
    return v4->found->count > 0 || (v4->done && v4->status == ARES_ENOTFOUND);
}

static int await_answers(struct channel *channel, const struct query *v6, const struct query *v4,
                         twill_time deadline)
{
    twill_time enough = TWILL_FOREVER;
    bool was_late = false;
    while (!v6->done || !v4->done) {
        if (enough == TWILL_FOREVER && is_settled(v4))
            enough = twill_after(RESOLUTION_DELAY);
        const twill_time until = enough < deadline ? enough : deadline;
        /* A poll that finds a packet succeeds however late it is, even a useless packet. */
        const int result = was_late ? -ETIMEDOUT : channel_step(channel, until);
        was_late = twill_now() >= until;
        if (result == -ETIMEDOUT && (v4->found->count > 0 || enough < deadline))
            return 0;
        if (result < 0)
            return result;
    }
    return 0;
}

/* Why there is no address. An answer may succeed and hold only an alias. */
static int error_of(const struct query *v6, const struct query *v4)
{
    if (v4->status == ARES_ENOTFOUND)
        return -ENXIO;
    const int v6_error = channel_error(v6->status);
    const int error = v6_error && v6_error != -ENXIO ? v6_error : channel_error(v4->status);
    return error ? error : -ENXIO;
}

int query_name(const struct settings *settings, const char *name, struct addresses *found,
               twill_time deadline)
{
    struct channel channel;
    int error = channel_open(&channel, settings);
    if (error)
        return error;
    struct query v6 = {.family = AF_INET6, .found = found};
    struct query v4 = {.family = AF_INET, .found = found};
    ares_query(channel.ares, name, ns_c_in, ns_t_aaaa, take_answer, &v6);
    ares_query(channel.ares, name, ns_c_in, ns_t_a, take_answer, &v4);
    error = await_answers(&channel, &v6, &v4, deadline);
    channel_close(&channel);
    return error || found->count > 0 ? error : error_of(&v6, &v4);
}
