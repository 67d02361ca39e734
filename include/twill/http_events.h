/*
 * Server-sent events, as a browser's EventSource reads them. Part of <twill/http.h>.
 *
 * Each call sends at once, and can fail as those of <twill/http_response.h> do.
 */
#ifndef TWILL_HTTP_EVENTS_H
#define TWILL_HTTP_EVENTS_H

#include <twill/http_request.h>

TWILL_BEGIN_DECLS

/**
 * Begins a stream of events. From then on the handler is cancelled as soon as the client leaves or
 * the server stops. Returns 0, -EALREADY, or -EPIPE once it has answered a HEAD request.
 */
TWILL_API int twill_http_begin_events(twill_http_request *request);

/** What an event has besides data. Write TWILL_HTTP_EVENT_OPTIONS(.name = "tick"). */
typedef struct twill_http_event_options {
    size_t size;
    const char *name; /* default none, which a browser calls "message" */
    const char *id;   /* comes back as Last-Event-ID when the client reconnects; default none */
    int64_t retry;    /* ns that the client is to wait before it reconnects; default unchanged */
} twill_http_event_options;
#define TWILL_HTTP_EVENT_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_http_event_options, __VA_ARGS__)

/**
 * Sends an event. `data` is UTF-8 text, whose line ends all arrive as LF; with NULL, only the id
 * and the retry time take effect. `options` may be NULL.
 *
 * Returns 0, or -EINVAL before the stream has begun, or for a name or an id with CR or LF.
 */
TWILL_API int twill_http_send_event(twill_http_request *request, const char *data,
                                    const twill_http_event_options *options);

/**
 * Sends text that the client ignores, to keep a quiet stream open through proxies. Returns 0, or
 * -EINVAL before the stream has begun.
 */
TWILL_API int twill_http_send_comment(twill_http_request *request, const char *text);

TWILL_END_DECLS

#endif
