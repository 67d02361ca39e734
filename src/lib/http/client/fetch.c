#include "lib/http/client/fetch.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/http/client/h1.h"
#include "lib/http/client/upgrade.h"
#include "lib/http/memory.h"

enum { MAX_REFUSALS_ALONE = 3, WHY_ROOM = 1024 };

/* After a shorter rest than this, a request that can be repeated saves the system call of a check.
 */
#define TRUSTED_REST (10 * TWILL_MS)

void fetch_release(twill_http_response *fetch)
{
    struct client_connection *const connection = fetch->exchange.connection;
    if (!connection)
        return;
    connection->transport->release(&fetch->exchange);
    fetch->exchange.connection = NULL;
    if (connection->origin)
        pool_release(&fetch->client->pool, connection);
    else
        connection->transport->close(connection);
}

int fetch_fail(twill_http_response *fetch, int error, const char *format, ...)
{
    char text[WHY_ROOM];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const char *const why = arena_copy(&fetch->arena, text, strlen(text));
    fetch->why = why ? why : twill_strerror(error);
    fetch->error = error;
    fetch_release(fetch);
    return error;
}

int fetch_fail_while(twill_http_response *fetch, int error, const char *doing)
{
    const char *const why = fetch->exchange.why;
    return fetch_fail(fetch, error, "while %s: %s", doing, why ? why : twill_strerror(error));
}

/* RFC 9110, section 9.2.2. */
static bool can_be_repeated(const struct outgoing *request)
{
    static const char *const idempotent[] = {"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"};
    for (size_t i = 0; i < COUNT_OF(idempotent); i++) {
        if (strcmp(request->method, idempotent[i]) == 0)
            return !request->is_streamed;
    }
    return false;
}

/* Returns the caller's runtime, if the request may use HTTP/2. That needs a fiber to read. */
static const twill_runtime *runtime_for_h2(const twill_http_response *fetch)
{
    const int choice = fetch->client->options.http2;
    const bool is_wanted =
        fetch->url.is_secure ? choice != TWILL_HTTP2_NEVER : choice == TWILL_HTTP2_PRIOR_KNOWLEDGE;
    return is_wanted ? twill_runtime_self() : NULL;
}

static bool seems_good(const twill_http_response *fetch, const struct claim *claim, twill_time now)
{
    return claim->idle_since == TWILL_FOREVER ||
           (now - claim->idle_since < TRUSTED_REST && can_be_repeated(&fetch->request)) ||
           claim->connection->transport->is_alive(claim->connection);
}

/*
 * A server that retires connections after a few requests refuses those that come late on one. So a
 * request that is refused again and again asks for a place twice as early each time, until it is
 * alone on a new connection. Only a refusal there shows that the server will not have it.
 */
static size_t latest_place(const twill_http_response *fetch)
{
    return fetch->refusals.count < 2 ? SIZE_MAX : fetch->refusals.latest_place;
}

bool fetch_note_refusal(twill_http_response *fetch, int result)
{
    if (result >= 0 || !fetch->exchange.is_unprocessed)
        return false;
    struct refusals *const refusals = &fetch->refusals;
    refusals->while_alone += latest_place(fetch) == 0;
    refusals->latest_place = fetch->place / 2;
    refusals->count++;
    return refusals->while_alone < MAX_REFUSALS_ALONE;
}

static int get_connection(twill_http_response *fetch, bool wants_fresh,
                          struct client_connection **out)
{
    struct pool *const pool = &fetch->client->pool;
    bool is_h2 = false;
    if (fetch->request.upgrade_to)
        return fetch_dial(fetch, false, out, &is_h2);
    for (;;) {
        struct claim claim = {.runtime = runtime_for_h2(fetch),
                              .wants_fresh = wants_fresh,
                              .latest_place = latest_place(fetch)};
        const twill_time now = twill_now();
        int result = fetch_may_go_on(now, fetch->deadline);
        if (result == 0)
            result = pool_claim(pool, &fetch->url, &claim, now, fetch->deadline);
        if (result < 0)
            return fetch_fail(fetch, result, "while waiting for a connection to %s: %s",
                              fetch->url.authority, twill_strerror(result));
        fetch->place = claim.place;
        fetch->is_reused = claim.connection != NULL;
        if (!fetch->is_reused) {
            result = fetch_dial(fetch, claim.runtime != NULL, &claim.connection, &is_h2);
            pool_dialled(pool, &claim, is_h2);
        }
        if (!fetch->is_reused || seems_good(fetch, &claim, now)) {
            *out = claim.connection;
            return result;
        }
        pool_release(pool, claim.connection);
    }
}

/* Leaves it to the caller to make a failure final. */
static int try_exchange(twill_http_response *fetch, struct client_connection *connection,
                        const char **doing)
{
    fetch->exchange = (struct exchange){.connection = connection,
                                        .request = &fetch->request,
                                        .arena = &fetch->arena,
                                        .deadline = fetch->deadline,
                                        .max_held = fetch->options.max_body};
    *doing = "sending the request";
    const int result = connection->transport->begin(&fetch->exchange);
    fetch->is_cut_off = result == -EPIPE;
    if (result < 0 && !fetch->is_cut_off)
        return result;
    *doing = "waiting for the response";
    return fetch->request.is_streamed ? 0 : connection->transport->receive(&fetch->exchange);
}

/* Some servers say 408 as they close an idle connection, and that can cross our request. */
static bool met_stale_connection(const twill_http_response *fetch, int result)
{
    return fetch->is_reused &&
           (result < 0 ? fetch->exchange.is_unanswered : fetch->exchange.status == 408);
}

int fetch_send(twill_http_response *fetch)
{
    bool was_repeated = false;
    for (;;) {
        struct client_connection *connection = NULL;
        int result = get_connection(fetch, was_repeated, &connection);
        if (!connection)
            return result;
        const char *doing = NULL;
        result = try_exchange(fetch, connection, &doing);
        if (!fetch_note_refusal(fetch, result)) {
            /* Only once: it may be this very request that makes the server drop connections. */
            if (was_repeated || !met_stale_connection(fetch, result) ||
                !can_be_repeated(&fetch->request))
                return result < 0 ? fetch_fail_while(fetch, result, doing) : 0;
            was_repeated = true;
        }
        fetch_release(fetch);
    }
}

int fetch_arrive(twill_http_response *fetch)
{
    const int most = fetch->client->options.max_redirects;
    for (int count = 0; redirect_applies(fetch); count++) {
        if (count == most)
            return fetch_fail(fetch, -ELOOP, "more than max_redirects (%d) redirects", most);
        fetch_release(fetch);
        fetch->refusals = (struct refusals){.count = 0};
        int result = redirect_follow(fetch);
        if (result == 0)
            result = fetch_send(fetch);
        if (result < 0)
            return result;
    }
    return response_open_body(fetch);
}

int fetch_conclude(twill_http_response *fetch, int result, twill_http_response **out)
{
    *out = result < 0 ? NULL : fetch;
    if (result < 0 && fetch) {
        snprintf(fetch->options.why, fetch->options.why_size, "%s",
                 fetch->why ? fetch->why : twill_strerror(result));
        twill_http_response_free(fetch);
    }
    return result;
}

int twill_http_fetch(twill_http_client *client, twill_http_response **out, const char *url,
                     const twill_http_fetch_options *options, twill_time deadline)
{
    if (!out)
        return -EINVAL;
    twill_http_response *fetch;
    int result = fetch_new(&fetch, client, url, options, NULL, NULL, deadline);
    if (result == 0)
        result = fetch_send(fetch);
    if (result == 0)
        result = fetch_arrive(fetch);
    return fetch_conclude(fetch, result, out);
}

static int switch_protocols(twill_http_response *fetch, struct upgraded *upgraded)
{
    const char *const to = fetch->request.upgrade_to;
    if (!list_has(twill_http_response_header(fetch, "upgrade"), to) ||
        !list_has(twill_http_response_header(fetch, "connection"), "upgrade"))
        return fetch_fail(fetch, -EBADMSG, "the server's 101 does not upgrade to %s", to);
    h1_client_hand_over(fetch->exchange.connection, upgraded);
    fetch->exchange.connection = NULL;
    return 0;
}

int client_upgrade(twill_http_client *client, twill_http_response **out, const char *url,
                   const char *to, const twill_http_fetch_options *options, twill_time deadline,
                   struct upgraded *upgraded)
{
    *upgraded = (struct upgraded){.io = NULL};
    twill_http_response *fetch;
    int result = fetch_new(&fetch, client, url, options, NULL, to, deadline);
    if (result == 0)
        result = fetch_send(fetch);
    if (result == 0)
        result = fetch->exchange.status == 101 ? switch_protocols(fetch, upgraded)
                                               : response_open_body(fetch);
    return fetch_conclude(fetch, result, out);
}
