/* The calls of <twill/http_form.h>. */
#include <string.h>

#include "lib/http/server/form_decoder.h"
#include "lib/http/server/request.h"

int twill_http_read_form(twill_http_request *request, const twill_http_form_field **fields)
{
    struct form form;
    /* The type comes first, so that a client is not asked for a body that is of no use. */
    int error = form_start(&form, &request->arena, twill_http_header(request, "content-type"));
    if (!error) {
        const char *body;
        const ssize_t size = twill_http_read_all(request, &body);
        error = size < 0 ? (int)size : form_decode(&form, body, (size_t)size);
    }
    if (form.complaint)
        request->complaint = form.complaint;
    if (error)
        return error;
    *fields = form.fields;
    return (int)form.count;
}

const twill_http_form_field *twill_http_form_find(const twill_http_form_field *fields,
                                                  const char *name)
{
    while (fields->name && strcmp(fields->name, name) != 0)
        fields++;
    return fields->name ? fields : NULL;
}
