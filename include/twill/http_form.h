/* Forms that browsers and curl post, with their files. Part of <twill/http.h>. */
#ifndef TWILL_HTTP_FORM_H
#define TWILL_HTTP_FORM_H

#include <twill/http_request.h>

TWILL_BEGIN_DECLS

/** The most fields that a form may have. */
#define TWILL_HTTP_MAX_FORM_FIELDS 10000

/**
 * One field of a form. A list of them keeps its order and its repeats, and ends with an entry whose
 * name is NULL. The client chooses `filename` and `type`, so never use the first as a path. A file
 * input that was left empty has "" for its filename.
 */
typedef struct twill_http_form_field {
    const char *name;
    const char *value; /* has a NUL after it, and may have others in it */
    size_t size;
    const char *filename; /* NULL unless it is a file */
    const char *type;     /* the part's Content-Type, or NULL */
} twill_http_form_field;

/**
 * Reads a body of type application/x-www-form-urlencoded or multipart/form-data, and returns the
 * number of fields. *fields is a decoded copy, which lasts as long as the request. Character sets
 * are not converted.
 *
 * It fails as twill_http_read_all does, with -EMEDIUMTYPE for any other type, -EBADMSG for a
 * malformed form, and -EMSGSIZE past TWILL_HTTP_MAX_FORM_FIELDS or 16 KiB of headers in a part.
 */
TWILL_API int twill_http_read_form(twill_http_request *request,
                                   const twill_http_form_field **fields);

/** Returns the first field with just that name, or NULL. For the next, pass the result plus 1. */
TWILL_API const twill_http_form_field *twill_http_form_find(const twill_http_form_field *fields,
                                                            const char *name);

TWILL_END_DECLS

#endif
