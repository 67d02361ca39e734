/* A request's way through the router, the middleware and its handler, to the log. */
#include <string.h>

#include "lib/http/server/request.h"
#include "lib/http/server/server.h"

static bool covers(struct span prefix, const char *path)
{
    return prefix.size == 0 || (strncmp(path, prefix.bytes, prefix.size) == 0 &&
                                (path[prefix.size] == '\0' || path[prefix.size] == '/'));
}

int twill_http_next(twill_http_request *request)
{
    const struct router *const router = &request->server->router;
    const size_t first = request->next_middleware;
    for (size_t i = first; i < router->middleware_count; i++) {
        const struct middleware *const middleware = &router->middleware[i];
        if (covers(middleware->prefix, request->path)) {
            request->next_middleware = i + 1;
            const int result = middleware->handler(request, middleware->arg);
            /* So that a second call, as to retry, skips no guard. */
            request->next_middleware = first;
            return result;
        }
    }
    const struct route *const route = request->route;
    return route ? route->handler(request, route->arg) : response_send_not_found(request);
}

static int run_handlers(twill_http_request *request)
{
    const twill_http_server *const server = request->server;
    struct span path;
    int error = target_decode(request, &path);
    if (error == -EBADMSG)
        request->complaint = "the target encodes a NUL";
    if (error || (error = router_match(&server->router, request, path)))
        return error;
    const struct route *const route = request->route;
    request->max_body = route ? route->max_body : server->options.max_body;
    const int64_t timeout = route ? route->handler_timeout : server->options.handler_timeout;
    if (timeout == TWILL_FOREVER)
        return twill_http_next(request);
    twill_deadline stretch;
    twill_deadline_begin(&stretch, twill_after(timeout));
    return twill_deadline_end(&stretch, twill_http_next(request));
}

static void wrap_up(twill_http_request *request, int result, twill_time began)
{
    struct response *const response = &request->response;
    const int send_error = response_end(request, result);
    cleanups_run(&request->cleanups);
    const twill_http_server_options *const options = &request->server->options;
    if (options->log) {
        const twill_http_outcome outcome = {response->status, result < 0 ? result : send_error,
                                            response->has_no_body ? 0 : response->written,
                                            twill_now() - began};
        options->log(request, &outcome, options->log_arg);
    }
}

static void wrap_up_cancelled(twill_http_request *request, int result, twill_time began)
{
    if (result < 0 && !request->response.is_endless)
        request->server->cancelled_requests++;
    twill_deadline stretch;
    twill_shield();
    twill_deadline_begin(&stretch, twill_after(PARTING_TIME));
    wrap_up(request, result, began);
    twill_deadline_end(&stretch, 0);
    twill_unshield();
}

static twill_time begin(twill_http_request *request)
{
    request->path = "";
    request->queries = no_fields;
    if (!request->trailers)
        request->trailers = no_fields;
    return request->server->options.log ? twill_now() : 0;
}

static bool end(twill_http_request *request, int result, twill_time began)
{
    /* That only told the handler to stop writing a body which is left out. */
    if (result == -EPIPE && request->response.has_no_body &&
        request->response.state == RESPONSE_FINISHED)
        result = 0;
    const bool is_cancelled = twill_cancelled();
    request->result = is_cancelled ? -ECANCELED : result;
    if (is_cancelled)
        wrap_up_cancelled(request, result, began);
    else
        wrap_up(request, result, began);
    buffer_free(&request->whole_body);
    arena_free(&request->arena);
    return request->response.state == RESPONSE_FINISHED;
}

bool request_serve(twill_http_request *request)
{
    const twill_time began = begin(request);
    return end(request, run_handlers(request), began);
}

bool request_refuse(twill_http_request *request, int status, const char *why)
{
    const char **const texts[] = {&request->method, &request->target, &request->host,
                                  &request->version};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!*texts[i])
            *texts[i] = "";
    }
    if (!request->headers)
        request->headers = no_fields;
    const twill_time began = begin(request);
    return end(request, response_send_error(request, status, why), began);
}
