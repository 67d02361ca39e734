/* Compressing responses. Part of <twill/http.h>. */
#ifndef TWILL_HTTP_GZIP_H
#define TWILL_HTTP_GZIP_H

#include <twill/http_request.h>

TWILL_BEGIN_DECLS

/**
 * Middleware that compresses text of 256 bytes or more for clients that accept gzip. Write
 * twill_http_use(server, "/", twill_http_gzip, NULL). It leaves alone ranges, event streams, and
 * responses with a Content-Encoding, a digest or "Cache-Control: no-transform".
 *
 * Returns what twill_http_next does, or -ENOMEM.
 */
TWILL_API int twill_http_gzip(twill_http_request *request, void *unused);

TWILL_END_DECLS

#endif
