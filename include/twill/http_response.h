/*
 * What a handler writes. Part of <twill/http.h>.
 *
 * The server adds Date and the headers that frame the body, and leaves the body out for HEAD, 204
 * and 304. Besides the errors named here, a call that sends gives -ENOMEM, -ECANCELED, -EINTR,
 * -ETIMEDOUT if the client reads too slowly, or the connection's error. The response is then lost.
 */
#ifndef TWILL_HTTP_RESPONSE_H
#define TWILL_HTTP_RESPONSE_H

#include <twill/http_request.h>

TWILL_BEGIN_DECLS

/**
 * Adds a header to the response, beside any of the same name. Both strings are copied.
 * "Connection: close" ends an HTTP/1 connection after the response.
 *
 * Returns 0, -ENOMEM, -EALREADY once the response has begun, or -EINVAL: for a name that is no
 * token, a value with CR, LF or another control character but tab, Content-Type, or a header that
 * frames the message or that HTTP/2 forbids: Content-Length, Transfer-Encoding, TE, Upgrade,
 * Keep-Alive, Proxy-Connection, and any other Connection.
 */
TWILL_API int twill_http_add_header(twill_http_request *request, const char *name,
                                    const char *value);

/**
 * Sends a whole response. `type` is its Content-Type, or NULL for plain text in UTF-8.
 *
 * Returns 0, -EALREADY, or -EINVAL for a bad type or a status outside 200 to 599.
 */
TWILL_API int twill_http_respond(twill_http_request *request, int status, const char *type,
                                 const void *body, size_t size);

/** twill_http_respond with plain text, formatted as by printf. */
TWILL_API int twill_http_respond_text(twill_http_request *request, int status, const char *format,
                                      ...) __attribute__((format(printf, 3, 4)));

/**
 * Begins a response whose body is written in parts, and ends when the handler returns. `length` may
 * be TWILL_HTTP_UNKNOWN_LENGTH. It fails as twill_http_respond does.
 */
TWILL_API int twill_http_begin(twill_http_request *request, int status, const char *type,
                               int64_t length);

/**
 * Adds n bytes to the body. It buffers a little, and then waits for the client to take them. What
 * is buffered is also sent before twill_http_read waits.
 *
 * Returns 0, -EINVAL before twill_http_begin, or -EOVERFLOW past the length. Where the body is left
 * out and its length unknown, it gives -EPIPE, so that an endless loop ends. A handler may
 * return that, and it is not logged as an error.
 */
TWILL_API int twill_http_write(twill_http_request *request, const void *buf, size_t n);

/**
 * twill_http_write of n bytes of a file from an offset, with sendfile where the connection allows.
 * It gives -ENODATA if the file ends first.
 */
TWILL_API int twill_http_write_file(twill_http_request *request, twill_io *file, off_t at,
                                    size_t n);

/** Sends what is buffered. Returns 0, or -EINVAL before twill_http_begin. */
TWILL_API int twill_http_flush(twill_http_request *request);

/**
 * Adds a trailer, to follow a body of unknown length. HTTP/1.0 has none, and drops it. It fails as
 * twill_http_add_header does, and with -EINVAL for any other body.
 */
TWILL_API int twill_http_add_trailer(twill_http_request *request, const char *name,
                                     const char *value);

TWILL_END_DECLS

#endif
