/* Lists of names and values: headers, trailers and queries. Part of <twill/http.h>. */
#ifndef TWILL_HTTP_FIELDS_H
#define TWILL_HTTP_FIELDS_H

#include <twill/base.h>

TWILL_BEGIN_DECLS

/**
 * One entry of a list, which ends with an entry whose name is NULL. Lists keep their order and
 * their repeats. The names of received headers and trailers are in lower case.
 */
typedef struct twill_http_field {
    const char *name;
    const char *value;
} twill_http_field;

/** As the length of a body: not known until it ends. */
#define TWILL_HTTP_UNKNOWN_LENGTH (-1)

/** For `protocols` in a server's TWILL_TLS_OPTIONS, so that clients can choose HTTP/2. */
#define TWILL_HTTP_PROTOCOLS "h2,http/1.1"

TWILL_END_DECLS

#endif
