/* A response's body on its way through zlib, as a protocol that stands in front of the real one. */
#ifndef TWILL_HTTP_SERVER_DEFLATER_H
#define TWILL_HTTP_SERVER_DEFLATER_H

#include "lib/http/server/request.h"

/*
 * Makes the rest of the response gzip, by changing the request's protocol and compressor. `length`
 * is the body's, if known. False, with nothing changed, if there is no memory.
 */
bool deflater_install(twill_http_request *request, int64_t length);

#endif
