/* The calls of <twill/http_request.h>. */
#include "lib/http/server/request.h"

#include <string.h>

#include "lib/http/memory.h"

/* The most that is set aside for a body before any of it has come. */
enum { FIRST_PIECE = 16 * 1024 };

struct local {
    struct local *next;
    const char *name;
    void *value;
};

const char *twill_http_method(const twill_http_request *request)
{
    return request->method;
}

const char *twill_http_target(const twill_http_request *request)
{
    return request->target;
}

const char *twill_http_path(const twill_http_request *request)
{
    return request->path;
}

const char *twill_http_host(const twill_http_request *request)
{
    return request->host;
}

const char *twill_http_version(const twill_http_request *request)
{
    return request->version;
}

const twill_io *twill_http_connection(const twill_http_request *request)
{
    return request->io;
}

const char *twill_http_header(twill_http_request *request, const char *name)
{
    const char *value;
    /* A header that seemed absent could let a request past a guard, so nothing may be sent. */
    if (fields_joined(request->headers, name, &request->arena, &value) != 0) {
        response_send_error(request, 503, "out of memory");
        return "";
    }
    return value;
}

const twill_http_field *twill_http_headers(const twill_http_request *request)
{
    return request->headers;
}

const twill_http_field *twill_http_trailers(const twill_http_request *request)
{
    return request->trailers;
}

static const char *value_of(const twill_http_field *fields, const char *name)
{
    while (fields->name && strcmp(fields->name, name) != 0)
        fields++;
    return fields->value;
}

const char *twill_http_param(const twill_http_request *request, const char *name)
{
    return value_of(field_list_fields(&request->params), name);
}

const char *twill_http_query(const twill_http_request *request, const char *name)
{
    return value_of(request->queries, name);
}

const twill_http_field *twill_http_queries(const twill_http_request *request)
{
    return request->queries;
}

int64_t twill_http_body_length(const twill_http_request *request)
{
    return request->body_length;
}

ssize_t twill_http_read(twill_http_request *request, void *buf, size_t n)
{
    if (n == 0)
        return 0;
    if (!buf)
        return -EINVAL;
    return twill_cancelled() ? -ECANCELED : request->protocol->read(request, buf, n);
}

ssize_t twill_http_read_all(twill_http_request *request, const char **body)
{
    struct buffer *const whole = &request->whole_body;
    const int64_t length = request->body_length;
    const bool is_too_long = length > 0 && (uint64_t)length > request->max_body;
    while (!request->has_whole_body) {
        const size_t size = buffer_size(whole);
        if (is_too_long || size > request->max_body) {
            request->complaint = "the body is longer than this server takes";
            return -EMSGSIZE;
        }
        /* The byte to spare is for seeing the end, and then for the NUL. */
        const size_t first = length >= 0 && length < FIRST_PIECE ? (size_t)length + 1 : FIRST_PIECE;
        char *const room = buffer_reserve(whole, size > 0 ? 1 : first);
        const ssize_t count = room ? twill_http_read(request, room, buffer_room(whole)) : -ENOMEM;
        if (count < 0)
            return count;
        whole->end += (size_t)count;
        if ((request->has_whole_body = count == 0))
            *room = '\0';
    }
    *body = buffer_data(whole);
    return (ssize_t)buffer_size(whole);
}

int twill_http_set_local(twill_http_request *request, const char *name, void *value)
{
    struct local *const local = arena_alloc(&request->arena, sizeof *local);
    const char *const copy = arena_copy(&request->arena, name, strlen(name));
    if (!local || !copy)
        return -ENOMEM;
    *local = (struct local){request->locals, copy, value};
    request->locals = local;
    return 0;
}

void *twill_http_local(const twill_http_request *request, const char *name)
{
    for (const struct local *local = request->locals; local; local = local->next) {
        if (strcmp(local->name, name) == 0)
            return local->value;
    }
    return NULL;
}
