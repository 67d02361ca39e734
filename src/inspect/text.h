/* A growing string. Zero is empty. Lack of memory is remembered, so check only at the end. */
#ifndef TWILL_INSPECT_TEXT_H
#define TWILL_INSPECT_TEXT_H

#include "base/compiler.h"

struct text {
    char *bytes;
    size_t length;
    size_t room;
    bool failed;
};

enum quoting { QUOTE_AS_JSON, QUOTE_AS_LABEL /* of Prometheus */ };

void text_add(struct text *text, const char *bytes, size_t length);
PRINTF_LIKE(2, 3) void text_printf(struct text *text, const char *format, ...);

/* Adds a user's bytes in double quotes, as valid UTF-8 with no control character. */
void text_quote(struct text *text, const char *bytes, enum quoting quoting);
/* As JSON, but only the first `most` bytes, with "..." after the quotes if there are more. */
void text_quote_start(struct text *text, const char *bytes, size_t most);
void text_duration(struct text *text, int64_t ns);

/* Returns 0, -ENOMEM if the text is incomplete, or the error of write(2). */
int text_write(const struct text *text, int fd);
/* Sends it to the log as one report, and frees it. */
void text_log(struct text *text);
void text_free(struct text *text);

#endif
