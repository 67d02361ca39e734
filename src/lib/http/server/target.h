/* Decoding a request's target into its path and its query. */
#ifndef TWILL_HTTP_SERVER_TARGET_H
#define TWILL_HTTP_SERVER_TARGET_H

#include <twill/http.h>

struct span {
    const char *bytes;
    size_t size;
};

/* Writes at most `size` bytes, and returns how many. A % that begins no escape stays, as in
 * browsers. */
size_t percent_decode(char *out, const char *text, size_t size, bool plus_is_space);

/*
 * Sets the request's path and queries. *path becomes the path for routing, in which a NUL stands
 * for an encoded slash. Returns 0, -ENOMEM, or -EBADMSG if the target encodes a NUL.
 */
int target_decode(twill_http_request *request, struct span *path);

#endif
