/* Redirects (RFC 9110, section 15.4). */
#include <string.h>

#include "lib/http/client/fetch.h"
#include "lib/http/memory.h"

static bool turns_into_get(const twill_http_response *fetch)
{
    const int status = fetch->exchange.status;
    return status == 303 || (status <= 302 && strcmp(fetch->request.method, "POST") == 0);
}

bool redirect_applies(const twill_http_response *fetch)
{
    const int status = fetch->exchange.status;
    return ((status >= 301 && status <= 303) || status == 307 || status == 308) &&
           fetch->client->options.max_redirects != TWILL_HTTP_NO_REDIRECTS &&
           fields_first(fetch->exchange.headers, "location") &&
           (!fetch->request.is_streamed || turns_into_get(fetch));
}

static bool describes_body(const char *name)
{
    return span_is(name, strnlen(name, strlen("content-")), "content-") ||
           same_name(name, "digest") || same_name(name, "expect") || same_name(name, "trailer");
}

/* A secret can go by any name, so only headers that are known to hold none may leave the origin. */
static bool may_be_secret(const char *name)
{
    static const char *const harmless[] = {
        "accept",        "accept-encoding",  "accept-language",
        "cache-control", "content-encoding", "content-language",
        "content-type",  "if-match",         "if-modified-since",
        "if-none-match", "if-range",         "if-unmodified-since",
        "range",         "user-agent",
    };
    for (size_t i = 0; i < COUNT_OF(harmless); i++) {
        if (same_name(name, harmless[i]))
            return false;
    }
    return true;
}

static void drop_fields(struct field_list *list, bool (*is_dropped)(const char *name))
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (!is_dropped(list->fields[i].name))
            list->fields[kept++] = list->fields[i];
    }
    if (kept < list->count)
        list->fields[kept] = no_fields[0];
    list->count = kept;
}

int redirect_follow(twill_http_response *fetch)
{
    struct url next;
    const char *why = NULL;
    const char *const location = fields_first(fetch->exchange.headers, "location");
    const int result = url_parse(&next, location, &fetch->url, false, &fetch->arena, &why);
    if (result == -EINVAL)
        return fetch_fail(fetch, -EBADMSG, "a redirect's Location was refused: %s", why);
    if (result < 0)
        return result;
    if (turns_into_get(fetch)) {
        const struct outgoing *const last = &fetch->request;
        fetch->request = (struct outgoing){.method = last->is_head ? "HEAD" : "GET",
                                           .is_head = last->is_head,
                                           .closes = last->closes};
        drop_fields(&fetch->fields, describes_body);
    }
    if (!url_same_origin(&next, &fetch->url)) {
        drop_fields(&fetch->fields, may_be_secret);
        fetch->host = NULL;
    }
    fetch->url = next;
    fetch_aim(fetch);
    return 0;
}
