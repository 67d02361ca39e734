/* Preconditions and ranges: sections 13 and 14 of RFC 9110. */
#ifndef TWILL_HTTP_SERVER_CONDITIONS_H
#define TWILL_HTTP_SERVER_CONDITIONS_H

#include <time.h>

#include <twill/http.h>

struct representation {
    const char *etag; /* a strong one, with its quotes */
    time_t modified;
    uint64_t size;
};

struct byte_range {
    uint64_t start;
    uint64_t size;
};

/* Returns the status that the request's headers call for, and sets *range for 200 and 206. */
int conditions_evaluate(const char *method, const twill_http_field *headers,
                        const struct representation *current, struct byte_range *range);

#endif
