/* The calls of <twill/http_response.h>, and the states that a response goes through. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/http/memory.h"
#include "lib/http/server/request.h"

enum { FILE_PIECE = 64 * 1024, SHORT_TEXT = 256 };

static const char plain_text[] = "text/plain; charset=utf-8";

/* After a failed send there is no telling what the client has. */
static int lose_on(struct response *response, int error)
{
    if (error) {
        response->state = RESPONSE_LOST;
        response->error = error;
    }
    return error;
}

/* Takes the protocol's result for n bytes of the body. */
static int note_sent(struct response *response, size_t n, int error)
{
    response->written += error ? response->partly_sent : n;
    return lose_on(response, error);
}

int twill_http_add_header(twill_http_request *request, const char *name, const char *value)
{
    struct response *const response = &request->response;
    if (response->state != RESPONSE_UNBEGUN)
        return -EALREADY;
    if (!name || !value || same_name(name, "content-type"))
        return -EINVAL;
    if (same_name(name, "connection") && same_name(value, "close")) {
        response->closes = true;
        return 0;
    }
    const int error = field_list_add_checked(&response->headers, &request->arena, name, value);
    response->has_date |= !error && same_name(name, "date");
    return error;
}

int response_default_header(twill_http_request *request, const char *name, const char *value)
{
    struct field_list *const headers = &request->response.headers;
    if (request->response.state != RESPONSE_UNBEGUN)
        return -EALREADY;
    if (fields_first(field_list_fields(headers), name))
        return 0;
    return field_list_add(headers, &request->arena, name, value);
}

static int begin(twill_http_request *request, int status, const char *type, int64_t length,
                 bool is_whole)
{
    struct response *const response = &request->response;
    if (response->state != RESPONSE_UNBEGUN)
        return -EALREADY;
    /* The error is kept, so that a handler which ignores it does not pass for a 204. */
    if (status < 200 || status > 599 || length < TWILL_HTTP_UNKNOWN_LENGTH ||
        (type && (!*type || !is_field_value(type))))
        return response->error = -EINVAL;
    if ((response->error = twill_cancelled() ? -ECANCELED : 0))
        return response->error;
    const bool is_empty = status == 204 || status == 304;
    response->state = RESPONSE_BEGUN;
    response->status = status;
    response->type = is_empty ? NULL : type || length == 0 ? type : plain_text;
    response->length = length;
    response->has_no_body = is_empty || strcmp(request->method, "HEAD") == 0;
    response->is_whole = is_whole;
    return lose_on(response, request->protocol->send_head(request, length));
}

static int finish(twill_http_request *request, const void *last, size_t size)
{
    struct response *const response = &request->response;
    const int error = request->protocol->finish(request, last, response->has_no_body ? 0 : size);
    if (!note_sent(response, size, error))
        response->state = RESPONSE_FINISHED;
    return error;
}

int twill_http_respond(twill_http_request *request, int status, const char *type, const void *body,
                       size_t size)
{
    if ((!body && size > 0) || size > INT64_MAX)
        return -EINVAL;
    const int error = begin(request, status, type, (int64_t)size, true);
    return error ? error : finish(request, body, size);
}

int twill_http_respond_text(twill_http_request *request, int status, const char *format, ...)
{
    char short_text[SHORT_TEXT];
    char *text = short_text;
    va_list arguments;
    va_start(arguments, format);
    const int size = vsnprintf(text, sizeof short_text, format, arguments);
    va_end(arguments);
    if (size < 0)
        return -EINVAL;
    if (size >= SHORT_TEXT) {
        if (!(text = arena_alloc(&request->arena, (size_t)size + 1)))
            return -ENOMEM;
        va_start(arguments, format);
        (void)vsnprintf(text, (size_t)size + 1, format, arguments);
        va_end(arguments);
    }
    return twill_http_respond(request, status, NULL, text, (size_t)size);
}

int twill_http_begin(twill_http_request *request, int status, const char *type, int64_t length)
{
    const int error = begin(request, status, type, length, false);
    return error || (!request->response.has_no_body && length != 0) ? error
                                                                    : finish(request, NULL, 0);
}

/* Returns 1 if n more bytes are to be sent, 0 if they are to be dropped, or an error. */
static int admit(struct response *response, size_t n)
{
    const bool has_length = response->length != TWILL_HTTP_UNKNOWN_LENGTH;
    if (response->state == RESPONSE_UNBEGUN || response->state == RESPONSE_LOST)
        return response->state == RESPONSE_LOST ? response->error : -EINVAL;
    if (response->has_no_body)
        return has_length ? 0 : -EPIPE;
    if (has_length && n > (uint64_t)response->length - response->written)
        return -EOVERFLOW;
    /* Even if it would not have to wait. An endless body has lost nothing by stopping here. */
    if (response->state == RESPONSE_BEGUN && twill_cancelled())
        return response->is_endless ? -ECANCELED : lose_on(response, -ECANCELED);
    return n > 0;
}

static bool is_last(const struct response *response, size_t n)
{
    return response->length >= 0 && n == (uint64_t)response->length - response->written;
}

int twill_http_write(twill_http_request *request, const void *buf, size_t n)
{
    struct response *const response = &request->response;
    const int error = buf || n == 0 ? admit(response, n) : -EINVAL;
    if (error <= 0)
        return error;
    if (is_last(response, n))
        return finish(request, buf, n);
    return note_sent(response, n, request->protocol->send_body(request, buf, n));
}

static int copy_file(twill_http_request *request, twill_io *file, off_t at, size_t n)
{
    char *const piece = http_alloc(MIN(n, (size_t)FILE_PIECE));
    int error = piece ? 0 : -ENOMEM;
    for (size_t done = 0; !error && done < n;) {
        const ssize_t count = twill_pread(file, piece, MIN(n - done, (size_t)FILE_PIECE),
                                          at + (off_t)done, TWILL_FOREVER);
        error = count > 0    ? twill_http_write(request, piece, (size_t)count)
                : count == 0 ? -ENODATA
                             : (int)count;
        done += (size_t)count;
    }
    http_free(piece);
    return error;
}

int twill_http_write_file(twill_http_request *request, twill_io *file, off_t at, size_t n)
{
    struct response *const response = &request->response;
    int error = file && at >= 0 && n <= (uint64_t)(INT64_MAX - at) ? admit(response, n) : -EINVAL;
    if (error <= 0)
        return error;
    const struct protocol *const protocol = request->protocol;
    error = protocol->send_file ? protocol->send_file(request, file, at, n) : -ENOTSUP;
    if (error == -ENOTSUP)
        return lose_on(response, copy_file(request, file, at, n));
    const bool ends = is_last(response, n);
    return note_sent(response, n, error) || !ends ? error : finish(request, NULL, 0);
}

int twill_http_flush(twill_http_request *request)
{
    struct response *const response = &request->response;
    const int error = admit(response, 0);
    if (error || response->state == RESPONSE_FINISHED)
        return error;
    return lose_on(response, request->protocol->flush(request));
}

int twill_http_add_trailer(twill_http_request *request, const char *name, const char *value)
{
    struct response *const response = &request->response;
    if (response->state == RESPONSE_UNBEGUN || response->length != TWILL_HTTP_UNKNOWN_LENGTH)
        return -EINVAL;
    return field_list_add_checked(&response->trailers, &request->arena, name, value);
}

void response_make_endless(twill_http_request *request)
{
    request->response.is_endless = true;
    request->protocol->cancel_on_stop(request);
}

int response_upgrade(twill_http_request *request, const char *to, struct upgraded *out)
{
    struct response *const response = &request->response;
    if (response->state != RESPONSE_UNBEGUN)
        return -EALREADY;
    const struct protocol *const protocol = request->protocol;
    const int error = protocol->upgrade ? protocol->upgrade(request, to, out) : -ENOTSUP;
    if (error == -ENOTSUP)
        return error;
    response->status = 101;
    response->state = RESPONSE_FINISHED;
    return lose_on(response, error);
}

int response_end(twill_http_request *request, int result)
{
    struct response *const response = &request->response;
    if (response->state == RESPONSE_UNBEGUN) {
        const int error = result < 0 ? result : response->error;
        return error ? response_send_failure(request, error)
                     : twill_http_respond(request, 204, NULL, NULL, 0);
    }
    if (response->state != RESPONSE_BEGUN)
        return response->error;
    if (result < 0 && !(response->is_endless && (result == -ECANCELED || result == -ETIMEDOUT)))
        return lose_on(response, result);
    /* A body of known length has finished with its last byte. */
    return response->length >= 0 ? lose_on(response, -ENODATA) : finish(request, NULL, 0);
}
