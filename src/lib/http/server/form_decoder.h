/* The two encodings of forms: the URL Standard's, and RFC 7578's. It does no I/O. */
#ifndef TWILL_HTTP_SERVER_FORM_DECODER_H
#define TWILL_HTTP_SERVER_FORM_DECODER_H

#include <twill/http_form.h>

#include "lib/http/arena.h"

struct form {
    struct arena *arena;
    const char *boundary; /* NULL unless it is multipart */
    twill_http_form_field *fields;
    size_t count;
    size_t capacity;
    const char *complaint; /* static text, for any error but -ENOMEM */
};

/* `type` is the Content-Type, or NULL. Returns 0, -EMEDIUMTYPE, -EBADMSG or -ENOMEM. */
int form_start(struct form *form, struct arena *arena, const char *type);

/* The body has a NUL after it. Returns 0, -EBADMSG, -EMSGSIZE or -ENOMEM. */
int form_decode(struct form *form, const char *body, size_t size);

#endif
