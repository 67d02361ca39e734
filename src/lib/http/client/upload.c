/*
 * Requests whose bodies are written in parts. An upload is a fetch that has no response yet. What
 * has been written is kept for as long as the server may still say that it did not process it.
 */
#include "lib/http/client/fetch.h"
#include "lib/http/memory.h"

/* However large a first window the server gives. */
enum { MOST_KEPT = 16 << 20 };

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

static int send_part(twill_http_response *fetch, const void *buf, size_t n)
{
    return n > 0 ? fetch->exchange.connection->transport->write(&fetch->exchange, buf, n) : 0;
}

static int send_end(twill_http_response *fetch, const twill_http_field *trailers)
{
    return fetch->exchange.connection->transport->end(&fetch->exchange, trailers);
}

static void commit(twill_http_response *fetch)
{
    fetch->is_committed = true;
    buffer_free(&fetch->kept);
}

/* For bytes that have gone. Without the memory for them, the upload merely cannot start over. */
static void keep(twill_http_response *fetch, const void *buf, size_t n)
{
    if (fetch->is_committed || n == 0)
        return;
    if (fetch->written > MIN(fetch->exchange.max_unprocessed, (size_t)MOST_KEPT) ||
        buffer_append(&fetch->kept, buf, n) < 0)
        commit(fetch);
}

static bool may_start_over(twill_http_response *fetch, int result)
{
    return !fetch->error && !fetch->is_committed && fetch_note_refusal(fetch, result);
}

/* Sends the head and what was kept. Returns as a transport does, unless it has failed the fetch. */
static int start_over(twill_http_response *fetch)
{
    const struct buffer *const kept = &fetch->kept;
    fetch_release(fetch);
    const int result = fetch_send(fetch);
    if (result < 0 || fetch->is_cut_off)
        return result < 0 ? result : -EPIPE;
    return buffer_size(kept) > 0 ? send_part(fetch, buffer_data(kept), buffer_size(kept)) : 0;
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
    if (result == 0)
        result = send_part(fetch, buf, n);
    while (may_start_over(fetch, result)) {
        if ((result = start_over(fetch)) == 0)
            result = send_part(fetch, buf, n);
    }
    if (result == 0) {
        keep(fetch, buf, n);
        return 0;
    }
    commit(fetch);
    fetch->is_cut_off = result == -EPIPE;
    return fetch->error || fetch->is_cut_off ? result : fetch_fail_while(fetch, result, sending);
}

static int check_end(twill_http_response *fetch, const twill_http_field *trailers,
                     struct field_list *checked)
{
    const bool has_length = fetch->request.length != TWILL_HTTP_UNKNOWN_LENGTH;
    if (has_length && fetch->written < (uint64_t)fetch->request.length)
        return fetch_fail(fetch, -ENODATA, "the request's body is shorter than its length");
    for (; trailers && trailers->name; trailers++) {
        if (has_length)
            return fetch_fail(fetch, -EINVAL, "only a body of unknown length can have trailers");
        const int result =
            field_list_add_checked(checked, &fetch->arena, trailers->name, trailers->value);
        if (result == -EINVAL)
            return fetch_fail(fetch, result, "a trailer is malformed, or is the library's to set");
        if (result < 0)
            return result;
    }
    return 0;
}

/* Ends the body, and waits for the head of the response. */
static int await_answer(twill_http_response *fetch, const twill_http_field *trailers)
{
    int result = fetch->is_cut_off ? -EPIPE : send_end(fetch, trailers);
    while (!fetch->error) {
        if (result < 0 && result != -EPIPE)
            return fetch_fail_while(fetch, result, sending);
        result = fetch->exchange.connection->transport->receive(&fetch->exchange);
        if (!may_start_over(fetch, result))
            return result < 0 ? fetch_fail_while(fetch, result, "waiting for the response") : 0;
        if ((result = start_over(fetch)) == 0)
            result = send_end(fetch, trailers);
    }
    return fetch->error;
}

int twill_http_upload_finish(twill_http_upload *upload, twill_http_response **out,
                             const twill_http_field *trailers)
{
    twill_http_response *const fetch = fetch_of(upload);
    struct field_list checked = {.count = 0};
    int result = fetch->error;
    if (result == 0 && !fetch->is_cut_off)
        result = check_end(fetch, trailers, &checked);
    if (result == 0)
        result = await_answer(fetch, field_list_fields(&checked));
    commit(fetch);
    if (result == 0)
        result = fetch_arrive(fetch);
    return fetch_conclude(fetch, result, out);
}

void twill_http_upload_abort(twill_http_upload *upload)
{
    twill_http_response_free(fetch_of(upload));
}
