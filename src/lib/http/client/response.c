/* What a caller reads from a response. */
#include "lib/http/client/fetch.h"
#include "lib/http/client/gunzip.h"
#include "lib/http/memory.h"

/* A stated length is believed this far; beyond it, memory is taken as the bytes come. */
enum { TRUSTED_LENGTH = 1 << 20, FIRST_ROOM = 4096 };

static const char reading[] = "reading the response's body";

static ssize_t read_encoded(void *arg, void *buf, size_t n)
{
    twill_http_response *const response = arg;
    struct exchange *const exchange = &response->exchange;
    if (!exchange->connection)
        return 0;
    ssize_t got = fetch_may_go_on(twill_now(), response->deadline);
    if (got == 0)
        got = exchange->connection->transport->read(exchange, buf, n);
    if (got < 0)
        return fetch_fail_while(response, (int)got, reading);
    response->received += (uint64_t)got;
    if (got == 0 || exchange->has_ended)
        fetch_release(response);
    return got;
}

static ssize_t read_decoded(twill_http_response *response, void *buf, size_t n)
{
    const char *why = NULL;
    const size_t most = response->options.max_decoded;
    const uint64_t left = most - response->decoded;
    /* At the limit, one byte more tells the end from an excess. */
    const ssize_t got = gunzip_read(response->gunzip, buf, (size_t)MIN(n, MAX(left, 1)), &why);
    if (got < 0)
        return response->error ? response->error
                               : fetch_fail(response, (int)got, "cannot decode the body's gzip: %s",
                                            why ? why : twill_strerror((int)got));
    if ((uint64_t)got > left)
        return fetch_fail(response, -EMSGSIZE,
                          "the body's gzip yields more than max_decoded (%zu bytes)", most);
    response->decoded += (uint64_t)got;
    return got;
}

static int start_decoding(twill_http_response *response)
{
    struct field_list kept = {.count = 0};
    for (const twill_http_field *field = response->exchange.headers; field->name; field++) {
        if (!same_name(field->name, "content-encoding") &&
            !same_name(field->name, "content-length") &&
            field_list_add(&kept, &response->arena, field->name, field->value) < 0)
            return -ENOMEM;
    }
    response->exchange.headers = field_list_fields(&kept);
    /* The answer to a HEAD has lost the same headers as that to a GET, and has nothing to decode.
     */
    if (response->exchange.body_length == 0)
        return 0;
    response->gunzip = gunzip_new(read_encoded, response);
    return response->gunzip ? 0 : -ENOMEM;
}

int response_open_body(twill_http_response *response)
{
    const struct exchange *const exchange = &response->exchange;
    if (exchange->has_ended)
        fetch_release(response);
    if (!response->asks_for_gzip)
        return 0;
    const char *coding;
    const int result =
        fields_joined(exchange->headers, "content-encoding", &response->arena, &coding);
    if (result < 0 || !coding || !(same_name(coding, "gzip") || same_name(coding, "x-gzip")))
        return result;
    return start_decoding(response);
}

int twill_http_response_status(const twill_http_response *response)
{
    return response->exchange.status;
}

const char *twill_http_response_version(const twill_http_response *response)
{
    return response->exchange.version;
}

const char *twill_http_response_url(const twill_http_response *response)
{
    return response->url.text;
}

const char *twill_http_response_header(twill_http_response *response, const char *name)
{
    const twill_http_field *const headers = response->exchange.headers;
    const char *value;
    return fields_joined(headers, name, &response->arena, &value) == 0
               ? value
               : fields_first(headers, name);
}

const twill_http_field *twill_http_response_headers(const twill_http_response *response)
{
    return response->exchange.headers;
}

const twill_http_field *twill_http_response_trailers(const twill_http_response *response)
{
    return response->exchange.trailers ? response->exchange.trailers : no_fields;
}

int64_t twill_http_response_body_length(const twill_http_response *response)
{
    return response->gunzip ? TWILL_HTTP_UNKNOWN_LENGTH : response->exchange.body_length;
}

ssize_t twill_http_response_read(twill_http_response *response, void *buf, size_t n)
{
    if (response->error || n == 0)
        return response->error;
    return response->gunzip ? read_decoded(response, buf, n) : read_encoded(response, buf, n);
}

static int refuse_long_body(twill_http_response *response)
{
    return fetch_fail(response, -EMSGSIZE,
                      "the response's body is longer than max_body (%zu bytes)",
                      response->options.max_body);
}

static int make_first_room(twill_http_response *response)
{
    const int64_t length = twill_http_response_body_length(response);
    const bool is_known = length != TWILL_HTTP_UNKNOWN_LENGTH;
    const uint64_t left = is_known ? (uint64_t)length - response->received : 0;
    if (left > response->options.max_body)
        return refuse_long_body(response);
    const size_t room = is_known ? (size_t)MIN(left, TRUSTED_LENGTH) + 1 : FIRST_ROOM;
    if (room < response->arena.room)
        response->whole_body = buffer_over(arena_alloc(&response->arena, room), room);
    return buffer_reserve(&response->whole_body, room) ? 0 : -ENOMEM;
}

/* Leaves room for a NUL. */
static int read_whole_body(twill_http_response *response)
{
    struct buffer *const body = &response->whole_body;
    const int result = make_first_room(response);
    if (result < 0)
        return result;
    for (;;) {
        char *const room = buffer_reserve(body, 1);
        const ssize_t got =
            room ? twill_http_response_read(response, room, buffer_room(body)) : -ENOMEM;
        if (got <= 0)
            return (int)got;
        body->end += (size_t)got;
        if (buffer_size(body) > response->options.max_body)
            return refuse_long_body(response);
    }
}

ssize_t twill_http_response_read_all(twill_http_response *response, const char **body)
{
    if (!response->error && !response->has_whole_body) {
        const int result = read_whole_body(response);
        if (result < 0 && !response->error)
            (void)fetch_fail_while(response, result, reading);
        response->has_whole_body = true;
    }
    if (response->error)
        return response->error;
    const size_t size = buffer_size(&response->whole_body);
    buffer_data(&response->whole_body)[size] = '\0';
    *body = buffer_data(&response->whole_body);
    return (ssize_t)size;
}

const char *twill_http_response_error(const twill_http_response *response)
{
    return response->why ? response->why : "";
}

void twill_http_response_free(twill_http_response *response)
{
    if (!response)
        return;
    fetch_release(response);
    gunzip_free(response->gunzip);
    buffer_free(&response->kept);
    buffer_free(&response->whole_body);
    arena_free(&response->arena);
    http_free(response);
}
