/* The lines of fields that follow a start line or the last chunk (RFC 9112, section 5). */
#ifndef TWILL_HTTP_H1_LINES_H
#define TWILL_HTTP_H1_LINES_H

#include <sys/types.h>

#include "lib/http/h1/parser.h"

enum line_rules {
    LINES_MAY_END_IN_LF = 1,
    LINES_MAY_FOLD = 2,
};

static inline int h1_refuse(struct h1_refusal *refusal, int status, const char *why)
{
    *refusal = (struct h1_refusal){status, why};
    return -EBADMSG;
}

/* The size of the CRLF or LF that text starts with, 0 for neither, or -EAGAIN if it may be one. */
static inline int line_end_size(const char *text, size_t size)
{
    if (size > 0 && text[0] != '\r')
        return text[0] == '\n';
    if (size < 2)
        return -EAGAIN;
    return text[1] == '\n' ? 2 : 0;
}

/*
 * Looks for the first empty line, from where `scan` left off. Returns the size up to and with it,
 * -EAGAIN, or -EMSGSIZE once the lines before it are sure to pass the limit.
 */
ssize_t lines_find_end(const char *text, size_t size, size_t limit, struct h1_scan *scan);

/* Copies text for the two calls below, which read a little past its end. NULL without memory. */
char *lines_copy(struct arena *arena, const char *text, size_t size);

/* Returns the first control character but tab. */
char *lines_skip_text(char *text);

/*
 * Splits lines in place, up to the empty one, into at most `count` fields. Returns 0, -ENOMEM, or
 * -EBADMSG with a refusal.
 */
int lines_split(char *text, size_t count, enum line_rules rules, struct arena *arena,
                twill_http_field **out, struct h1_refusal *refusal);

#endif
