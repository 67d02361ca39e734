/* The responses that the server makes up itself. They quote nothing from the request. */
#include <string.h>

#include "lib/http/memory.h"
#include "lib/http/server/request.h"
#include "lib/http/status.h"

int response_send_error(twill_http_request *request, int status, const char *why)
{
    /* The page is harmless without it. */
    (void)twill_http_add_header(request, "X-Content-Type-Options", "nosniff");
    return twill_http_respond_text(request, status, "%d %s%s%s\n", status, status_reason(status),
                                   why ? ": " : "", why ? why : "");
}

int response_send_not_found(twill_http_request *request)
{
    const bool asks_options = strcmp(request->method, "OPTIONS") == 0;
    if (request->allowed.count == 0)
        return asks_options && strcmp(request->path, "*") == 0
                   ? twill_http_respond(request, 204, NULL, NULL, 0)
                   : response_send_error(request, 404, NULL);
    for (size_t i = 0; i < request->allowed.count; i++)
        request->allowed.fields[i].name = "allow";
    const char *methods;
    int error = fields_joined(request->allowed.fields, "allow", &request->arena, &methods);
    if (error || (error = twill_http_add_header(request, "Allow", methods)))
        return error;
    return asks_options ? twill_http_respond(request, 204, NULL, NULL, 0)
                        : response_send_error(request, 405, NULL);
}

/* These were meant for the body that the handler did not send. */
static bool describes_body(const char *name)
{
    static const char *const names[] = {
        "cache-control", "content-disposition", "content-encoding", "content-range", "etag",
        "expires",       "last-modified"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (same_name(name, names[i]))
            return true;
    }
    return false;
}

static int status_of(const twill_http_request *request, int error)
{
    switch (error) {
    case -EBADMSG:
        return request->trailers_were_too_large ? 431 : 400;
    case -EMSGSIZE:
        return 413;
    case -EMEDIUMTYPE:
        return 415;
    case -ETIMEDOUT:
    case -ECANCELED:
        return request->body_was_late ? 408 : 503;
    default:
        return 500;
    }
}

int response_send_failure(twill_http_request *request, int error)
{
    struct field_list *const headers = &request->response.headers;
    size_t kept = 0;
    for (size_t i = 0; i < headers->count; i++) {
        if (!describes_body(headers->fields[i].name))
            headers->fields[kept++] = headers->fields[i];
    }
    if (kept < headers->count)
        headers->fields[headers->count = kept] = no_fields[0];
    const int status = status_of(request, error);
    return response_send_error(request, status, status < 500 ? request->complaint : NULL);
}
