/* Checking what a caller asks for, and making a request of it. */
#include <stdio.h>

#include "lib/http/client/fetch.h"
#include "lib/http/memory.h"
#include "lib/http/options.h"

static int add_callers_header(twill_http_response *fetch, const char *name, const char *value)
{
    if (!is_token(name))
        return fetch_fail(fetch, -EINVAL, "a header's name is not a token");
    if (!value || !is_field_value(value))
        return fetch_fail(fetch, -EINVAL, "the value of %s is NULL or has a control character",
                          name);
    if (same_name(name, "connection") && same_name(value, "close")) {
        fetch->request.closes = true;
        return 0;
    }
    if (is_framing_field(name))
        return fetch_fail(fetch, -EINVAL, "%s is the library's to set", name);
    if (!same_name(name, "host"))
        return field_list_add_copy(&fetch->fields, &fetch->arena, name, value);
    if (fetch->host || !*value || strpbrk(value, " \t/?#@\\"))
        return fetch_fail(fetch, -EINVAL, "Host is repeated, or is not a host and port");
    fetch->host = arena_copy(&fetch->arena, value, strlen(value));
    return fetch->host ? 0 : -ENOMEM;
}

static bool has_header(const twill_http_response *fetch, const char *name)
{
    return fields_first(field_list_fields(&fetch->fields), name) != NULL;
}

static int add_unless_given(twill_http_response *fetch, const char *name, const char *value)
{
    return has_header(fetch, name) ? 0 : field_list_add(&fetch->fields, &fetch->arena, name, value);
}

static int add_headers(twill_http_response *fetch)
{
    const twill_http_fetch_options *const options = &fetch->options;
    int result = 0;
    for (const twill_http_field *field = options->headers; field && field->name; field++) {
        if ((result = add_callers_header(fetch, field->name, field->value)) < 0)
            return result;
    }
    if (options->type && has_header(fetch, "content-type"))
        return fetch_fail(fetch, -EINVAL, "both `type` and a header give the Content-Type");
    if (options->type)
        result = add_callers_header(fetch, "Content-Type", options->type);
    if (result == 0 && fetch->url.credentials)
        result = add_unless_given(fetch, "Authorization", fetch->url.credentials);
    if (result == 0)
        result = add_unless_given(fetch, "User-Agent", "twill");
    /* A range of a compressed body could not be decoded. */
    fetch->asks_for_gzip = !options->no_decoding && !fetch->request.upgrade_to &&
                           !has_header(fetch, "accept-encoding") && !has_header(fetch, "range");
    if (result == 0 && fetch->asks_for_gzip)
        result = field_list_add(&fetch->fields, &fetch->arena, "Accept-Encoding", "gzip");
    return result;
}

static int set_body(twill_http_response *fetch, const int64_t *streamed_length)
{
    const twill_http_fetch_options *const options = &fetch->options;
    if (options->body_size > PTRDIFF_MAX || (options->body_size > 0 && !options->body))
        return fetch_fail(fetch, -EINVAL, "body_size is not the size of a body");
    if (streamed_length && (options->body || *streamed_length < TWILL_HTTP_UNKNOWN_LENGTH))
        return fetch_fail(fetch, -EINVAL, "an upload has a `body`, or a negative length");
    fetch->request.is_streamed = streamed_length != NULL;
    fetch->request.body = options->body;
    fetch->request.length = streamed_length ? *streamed_length : (int64_t)options->body_size;
    return 0;
}

static int set_method(twill_http_response *fetch)
{
    struct outgoing *const request = &fetch->request;
    const char *const given = fetch->options.method;
    if (given && (!is_token(given) || strcmp(given, "CONNECT") == 0))
        return fetch_fail(fetch, -EINVAL, "the method is not a token, or is CONNECT");
    const char *const method = given ? arena_copy(&fetch->arena, given, strlen(given))
                               : request->body || request->is_streamed ? "POST"
                                                                       : "GET";
    if (!method)
        return -ENOMEM;
    request->method = method;
    request->is_head = strcmp(method, "HEAD") == 0;
    /* RFC 9110, section 8.6: a length of 0 is stated only where a body is expected. */
    request->states_length =
        request->length > 0 ||
        (request->length == 0 && (strcmp(method, "POST") == 0 || strcmp(method, "PUT") == 0 ||
                                  strcmp(method, "PATCH") == 0));
    return 0;
}

void fetch_aim(twill_http_response *fetch)
{
    fetch->request.scheme = fetch->url.is_secure ? "https" : "http";
    fetch->request.authority = fetch->host ? fetch->host : fetch->url.authority;
    fetch->request.target = fetch->url.target;
    fetch->request.fields = field_list_fields(&fetch->fields);
}

static int prepare(twill_http_response *fetch, const char *url, const int64_t *streamed_length)
{
    const char *why = NULL;
    int result =
        url_parse(&fetch->url, url, NULL, fetch->request.upgrade_to != NULL, &fetch->arena, &why);
    if (result == -EINVAL)
        return fetch_fail(fetch, result, "the URL was refused: %s", why);
    if (result == 0)
        result = set_body(fetch, streamed_length);
    if (result == 0)
        result = set_method(fetch);
    if (result == 0)
        result = add_headers(fetch);
    fetch_aim(fetch);
    return result;
}

int fetch_new(twill_http_response **out, twill_http_client *client, const char *url,
              const twill_http_fetch_options *options, const int64_t *streamed_length,
              const char *upgrade_to, twill_time deadline)
{
    twill_http_fetch_options copy;
    *out = NULL;
    if (!options_copy(&copy, sizeof copy, options))
        return -EINVAL;
    copy.why_size = copy.why ? copy.why_size : 0;
    twill_http_response *const fetch = http_alloc(sizeof *fetch);
    if (!fetch) {
        snprintf(copy.why, copy.why_size, "%s", twill_strerror(-ENOMEM));
        return -ENOMEM;
    }
    memset(fetch, 0, offsetof(twill_http_response, words));
    fetch->client = client;
    fetch->options = copy;
    fetch->deadline = deadline;
    fetch->arena = arena_over(fetch->words, FETCH_WORDS);
    fetch->request.upgrade_to = upgrade_to;
    *out = fetch;
    if (!client || !url)
        return fetch_fail(fetch, -EINVAL, "the client or the URL is NULL");
    fetch->options.max_body = copy.max_body ? copy.max_body : client->options.max_body;
    fetch->options.max_decoded = copy.max_decoded ? copy.max_decoded : client->options.max_decoded;
    return prepare(fetch, url, streamed_length);
}
