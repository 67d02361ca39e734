/* Requests whose bodies are written in parts. An upload is a fetch that has no response yet. */
#include "lib/http/client/fetch.h"

static const char sending[] = "sending the request's body";

static twill_http_response *fetch_of(twill_http_upload *upload)
{
    return (twill_http_response *)upload;
}

int twill_http_upload_begin(twill_http_client *client, twill_http_upload **out, const char *url,
                            const twill_http_fetch_options *options, int64_t length,
                            twill_time deadline)
{
    if (!out)
        return -EINVAL;
    twill_http_response *fetch;
    int result = fetch_new(&fetch, client, url, options, &length, NULL, deadline);
    if (result == 0)
        result = fetch_send(fetch);
    result = fetch_conclude(fetch, result, &fetch);
    *out = (twill_http_upload *)fetch;
    return result;
}

/* Takes the result of a transport's call that sends. */
static int note_sent(twill_http_response *fetch, int result)
{
    fetch->is_cut_off = result == -EPIPE;
    return result < 0 && !fetch->is_cut_off ? fetch_fail_while(fetch, result, sending) : result;
}

int twill_http_upload_write(twill_http_upload *upload, const void *buf, size_t n)
{
    twill_http_response *const fetch = fetch_of(upload);
    const int64_t length = fetch->request.length;
    if (fetch->error || fetch->is_cut_off)
        return fetch->error ? fetch->error : -EPIPE;
    if (length != TWILL_HTTP_UNKNOWN_LENGTH && n > (uint64_t)length - fetch->written)
        return fetch_fail(fetch, -EOVERFLOW, "the request's body is longer than its length");
    fetch->written += n;
    int result = fetch_may_go_on(twill_now(), fetch->deadline);
    if (result == 0 && n > 0)
        result = fetch->exchange.connection->transport->write(&fetch->exchange, buf, n);
    return note_sent(fetch, result);
}

static int end_body(twill_http_response *fetch, const twill_http_field *trailers)
{
    const bool has_length = fetch->request.length != TWILL_HTTP_UNKNOWN_LENGTH;
    if (has_length && fetch->written < (uint64_t)fetch->request.length)
        return fetch_fail(fetch, -ENODATA, "the request's body is shorter than its length");
    struct field_list checked = {.count = 0};
    for (; trailers && trailers->name; trailers++) {
        if (has_length)
            return fetch_fail(fetch, -EINVAL, "only a body of unknown length can have trailers");
        const int result =
            field_list_add_checked(&checked, &fetch->arena, trailers->name, trailers->value);
        if (result == -EINVAL)
            return fetch_fail(fetch, result, "a trailer is malformed, or is the library's to set");
        if (result < 0)
            return result;
    }
    const struct transport *const transport = fetch->exchange.connection->transport;
    const int result =
        note_sent(fetch, transport->end(&fetch->exchange, field_list_fields(&checked)));
    return fetch->is_cut_off ? 0 : result;
}

int twill_http_upload_finish(twill_http_upload *upload, twill_http_response **out,
                             const twill_http_field *trailers)
{
    twill_http_response *const fetch = fetch_of(upload);
    int result = fetch->error;
    if (result == 0 && !fetch->is_cut_off)
        result = end_body(fetch, trailers);
    if (result == 0)
        result = fetch_receive(fetch);
    if (result == 0)
        result = fetch_arrive(fetch);
    return fetch_conclude(fetch, result, out);
}

void twill_http_upload_abort(twill_http_upload *upload)
{
    twill_http_response_free(fetch_of(upload));
}
