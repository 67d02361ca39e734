/*
 * What a handler reads. Part of <twill/http.h>.
 *
 * A request, and all text that comes from it, lasts until the handler returns. One fiber at a time
 * may use it. Calls take no deadline, as the server's limits on slow clients apply; a stretch of
 * <twill/deadline.h> can set a tighter one.
 */
#ifndef TWILL_HTTP_REQUEST_H
#define TWILL_HTTP_REQUEST_H

#include <twill/http_fields.h>
#include <twill/io.h>

TWILL_BEGIN_DECLS

/** A request that a server has received, and its response. */
typedef struct twill_http_request twill_http_request;

/** Returns the method, such as "GET". */
TWILL_API const char *twill_http_method(const twill_http_request *request);

/** Returns the path and query as they were sent. They have no space or control character. */
TWILL_API const char *twill_http_target(const twill_http_request *request);

/**
 * Returns the path, as routes see it: decoded, with "." and ".." resolved and repeated slashes
 * merged. An encoded slash stays "%2F", so /a%2Fb and /a%252Fb both give "/a%2Fb". Do not decode it
 * again: twill_http_param and twill_http_target tell the two apart.
 */
TWILL_API const char *twill_http_path(const twill_http_request *request);

/** Returns the host that the client asked for, with its port if it gave one, or "". */
TWILL_API const char *twill_http_host(const twill_http_request *request);

/** Returns "HTTP/1.0", "HTTP/1.1" or "HTTP/2". */
TWILL_API const char *twill_http_version(const twill_http_request *request);

/** Returns the connection, to ask for its addresses or about its TLS, and for nothing else. */
TWILL_API const twill_io *twill_http_connection(const twill_http_request *request);

/**
 * Returns the header with that name in any letter case, or NULL. Repeated ones are joined with
 * ", ", or for Cookie with "; ".
 */
TWILL_API const char *twill_http_header(twill_http_request *request, const char *name);

/** Returns the list of headers. */
TWILL_API const twill_http_field *twill_http_headers(const twill_http_request *request);

/** Returns the list of trailers, which is empty until the body has been read to its end. */
TWILL_API const twill_http_field *twill_http_trailers(const twill_http_request *request);

/** Returns the decoded text that stands for {name} or {name...} in the route, or NULL. */
TWILL_API const char *twill_http_param(const twill_http_request *request, const char *name);

/** Returns the first decoded value with that name in the query, or NULL. */
TWILL_API const char *twill_http_query(const twill_http_request *request, const char *name);

/** Returns the decoded query as a list. */
TWILL_API const twill_http_field *twill_http_queries(const twill_http_request *request);

/** Returns the length that the client gave for the body, or TWILL_HTTP_UNKNOWN_LENGTH. */
TWILL_API int64_t twill_http_body_length(const twill_http_request *request);

/**
 * Reads at least one byte of the body and at most n. Returns the count, which is 0 at the end or if
 * n is. The first read tells a client that sent "Expect: 100-continue" to go on.
 *
 * It fails with -EBADMSG if the body is malformed or cut short, -ETIMEDOUT if it comes too slowly,
 * -ECANCELED, -EINTR, or the connection's error.
 */
TWILL_API ssize_t twill_http_read(twill_http_request *request, void *buf, size_t n);

/**
 * Reads the rest of the body and returns its length. *body has a NUL after it. A second call gives
 * the same again.
 *
 * It fails as twill_http_read does, with -ENOMEM, and with -EMSGSIZE past max_body.
 */
TWILL_API ssize_t twill_http_read_all(twill_http_request *request, const char **body);

/** Keeps a value for the rest of the request, as from middleware. Returns 0 or -ENOMEM. */
TWILL_API int twill_http_set_local(twill_http_request *request, const char *name, void *value);

/** Returns the value last kept under that name, or NULL. */
TWILL_API void *twill_http_local(const twill_http_request *request, const char *name);

TWILL_END_DECLS

#endif
