/*
 * The HTTP client. Part of <twill/http.h>.
 *
 * Any number of fibers and threads may use a client at once, and one at a time a response or an
 * upload. The deadline of a request covers all of it: the lookup, the connection, redirects, and
 * every write and read of a body. Besides the errors of twill_connect, of <twill/tls.h> and of the
 * connection, its calls give these, and can say more in words:
 *
 *     -EINVAL       a bad URL, method, header or option
 *     -EBADMSG      the response is malformed or cut short, or its head is past max_headers
 *     -ECONNRESET   the server left, or reset the stream, without an answer
 *     -EMSGSIZE     its body is past max_body or max_decoded
 *     -ELOOP        more than max_redirects
 *     -ETIMEDOUT, -ECANCELED, -EINTR, -ENOMEM
 *
 * Any error ends the request. A status such as 404 is not an error.
 */
#ifndef TWILL_HTTP_CLIENT_H
#define TWILL_HTTP_CLIENT_H

#include <twill/http_fields.h>
#include <twill/tls.h>

TWILL_BEGIN_DECLS

/** Settings, and a pool of connections. */
typedef struct twill_http_client twill_http_client;

/** A response that a client has received. All text that comes from it lasts until it is freed. */
typedef struct twill_http_response twill_http_response;

/** A request whose body is still being written. */
typedef struct twill_http_upload twill_http_upload;

/**
 * When a client speaks HTTP/2: if a TLS server offers it, never, or also without TLS, by prior
 * knowledge. A plain thread always speaks HTTP/1.1.
 */
enum { TWILL_HTTP2_IF_OFFERED, TWILL_HTTP2_NEVER, TWILL_HTTP2_PRIOR_KNOWLEDGE };

/** For max_redirects: a redirect is returned as any other response is. */
#define TWILL_HTTP_NO_REDIRECTS (-1)

/** A client's settings. Write TWILL_HTTP_CLIENT_OPTIONS(.trust_file = "ca.pem"). */
typedef struct twill_http_client_options {
    size_t size;
    /* As in twill_tls_options. The first request that needs them reads the files. */
    const char *trust_file; /* default: the system's store */
    const char *certificate_file;
    const char *key_file;
    twill_tls_config *tls; /* in place of those three; it must outlive the client */
    int http2;             /* default TWILL_HTTP2_IF_OFFERED */
    int max_redirects;     /* default 10 */
    size_t max_headers;    /* bytes of a response's headers, and of its trailers; default 256 KiB */
    size_t max_body;       /* bytes of a body that is held in memory; default 64 MiB */
    size_t max_decoded;    /* bytes that gzip may yield for one body; default 256 MiB */
    size_t max_per_origin; /* connections, past which requests wait in turn; default no limit */
    size_t max_idle;       /* idle connections, to all origins together; default 256 */
    int64_t idle_timeout;  /* ns after which an idle connection is not used again; default 60 s */
} twill_http_client_options;
#define TWILL_HTTP_CLIENT_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_http_client_options, __VA_ARGS__)

/** Makes a client. `options` may be NULL, and its text is copied. Returns 0, -EINVAL or -ENOMEM. */
TWILL_API int twill_http_client_new(twill_http_client **out,
                                    const twill_http_client_options *options);

/** Closes the connections and frees the client, once its responses are freed. NULL is ignored. */
TWILL_API void twill_http_client_free(twill_http_client *client);

/** One request. Write TWILL_HTTP_FETCH_OPTIONS(.method = "DELETE"). */
typedef struct twill_http_fetch_options {
    size_t size;
    const char *method;              /* default GET, or POST if there is a body */
    const twill_http_field *headers; /* none that frames the message, but "Connection: close" */
    const char *type;                /* the body's Content-Type; default none */
    const void *body;
    size_t body_size;
    size_t max_body;    /* default: the client's */
    size_t max_decoded; /* default: the client's */
    char *why;          /* gets the cause if no response comes, cut to why_size bytes */
    size_t why_size;
    unsigned no_decoding; /* nonzero adds no Accept-Encoding, and gives the body as it came */
} twill_http_fetch_options;
#define TWILL_HTTP_FETCH_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_http_fetch_options, __VA_ARGS__)

/**
 * Sends a request to an http or https URL, follows redirects, and waits for the head of the
 * response. `options` may be NULL, for a GET. Unless they have no_decoding, or the headers have
 * Accept-Encoding or Range, it asks for gzip and decodes it.
 *
 * Returns 0, or one of the errors above with *out set to NULL.
 */
TWILL_API int twill_http_fetch(twill_http_client *client, twill_http_response **out,
                               const char *url, const twill_http_fetch_options *options,
                               twill_time deadline);

/**
 * Begins a request whose body is written in parts. `length` may be TWILL_HTTP_UNKNOWN_LENGTH. The
 * options have no `body`, and their `why` must last until the upload ends.
 *
 * Returns 0, or fails as twill_http_fetch does.
 */
TWILL_API int twill_http_upload_begin(twill_http_client *client, twill_http_upload **out,
                                      const char *url, const twill_http_fetch_options *options,
                                      int64_t length, twill_time deadline);

/**
 * Sends n more bytes, and waits until the connection has taken them. What the server sends
 * meanwhile is kept, up to max_body.
 *
 * Returns 0, one of the errors above, -EOVERFLOW past the length, or -EPIPE if the server wants no
 * more. After any of them, twill_http_upload_finish gives the server's answer or the cause.
 */
TWILL_API int twill_http_upload_write(twill_http_upload *upload, const void *buf, size_t n);

/**
 * Ends the body, waits for the head of the response, and always frees the upload. `trailers` may be
 * NULL, and must be unless the length was unknown. A redirect that asks for the body again is
 * returned, and not followed.
 *
 * Returns 0, or fails as twill_http_fetch does, and with -ENODATA short of the length.
 */
TWILL_API int twill_http_upload_finish(twill_http_upload *upload, twill_http_response **out,
                                       const twill_http_field *trailers);

/** Gives up an upload, in a way that the server can tell, and frees it. NULL is ignored. */
TWILL_API void twill_http_upload_abort(twill_http_upload *upload);

/** Returns the status, such as 200. */
TWILL_API int twill_http_response_status(const twill_http_response *response);

/** Returns "HTTP/1.0", "HTTP/1.1" or "HTTP/2". */
TWILL_API const char *twill_http_response_version(const twill_http_response *response);

/** Returns the URL that answered, after any redirects. It has no user, password or fragment. */
TWILL_API const char *twill_http_response_url(const twill_http_response *response);

/**
 * Returns the header with that name in any letter case, or NULL. Repeated ones are joined with
 * ", ", so take Set-Cookie from the list.
 */
TWILL_API const char *twill_http_response_header(twill_http_response *response, const char *name);

/**
 * Returns the list of headers. A body that is decoded has no Content-Encoding or Content-Length,
 * and nor has a HEAD or a 304 that stands for one.
 */
TWILL_API const twill_http_field *twill_http_response_headers(const twill_http_response *response);

/** Returns the list of trailers, which is empty until the body has been read to its end. */
TWILL_API const twill_http_field *twill_http_response_trailers(const twill_http_response *response);

/**
 * Returns how many bytes reading the body will give in all, which is 0 for HEAD, 204 and 304. It is
 * TWILL_HTTP_UNKNOWN_LENGTH if the server gave no length, or the body is decoded.
 */
TWILL_API int64_t twill_http_response_body_length(const twill_http_response *response);

/**
 * Reads at least one byte of the body and at most n. Returns the count, which is 0 at the end or if
 * n is, or one of the errors above.
 */
TWILL_API ssize_t twill_http_response_read(twill_http_response *response, void *buf, size_t n);

/**
 * Reads the rest of the body and returns its length. *body has a NUL after it. A second call gives
 * the same again. It fails as twill_http_response_read does, and with -EMSGSIZE past max_body.
 */
TWILL_API ssize_t twill_http_response_read_all(twill_http_response *response, const char **body);

/** Returns the cause of the error that a read gave, or "" if none has failed. */
TWILL_API const char *twill_http_response_error(const twill_http_response *response);

/** Frees a response, and gives up what has not arrived of its body. NULL is ignored. */
TWILL_API void twill_http_response_free(twill_http_response *response);

TWILL_END_DECLS

#endif
