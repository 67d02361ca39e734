/* The syntax of headers (RFC 9110, section 5), and lists of them. No locale has a say. */
#ifndef TWILL_HTTP_FIELDS_INTERNAL_H
#define TWILL_HTTP_FIELDS_INTERNAL_H

#include <twill/http_fields.h>

#include "lib/http/arena.h"

/* For each byte: itself in lower case if a token may have it, and otherwise 0. */
extern const char token_bytes[256];

extern const twill_http_field no_fields[1];

static inline char ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

/* 0 to 15, or -1. */
static inline int hex_digit(char c)
{
    const char lower = ascii_lower(c);
    return c >= '0' && c <= '9' ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

/* Returns where the text starts without the spaces and tabs around it, and shortens *size. */
static inline const char *trim_blanks(const char *text, size_t *size)
{
    for (; *size > 0 && (*text == ' ' || *text == '\t'); --*size)
        text++;
    while (*size > 0 && (text[*size - 1] == ' ' || text[*size - 1] == '\t'))
        --*size;
    return text;
}

/* These two ignore letter case. */
bool same_name(const char *a, const char *b);
bool span_is(const char *span, size_t size, const char *name);

bool is_token(const char *text);
/* Whether it has no control character but tab. */
bool is_field_value(const char *text);
/* Whether the header frames a message or belongs to one connection, and so is the library's. */
bool is_framing_field(const char *name);

/*
 * Steps through a list with commas, outside quoted strings. Returns the next element, trimmed and
 * not empty, with its size, or NULL. *list may be NULL.
 */
const char *list_next(const char **list, size_t *size);
bool list_has(const char *list, const char *token);

/* The first value with that name, or NULL. */
const char *fields_first(const twill_http_field *fields, const char *name);
/* Sets *value to all values with that name, joined, or to NULL. Returns 0 or -ENOMEM. */
int fields_joined(const twill_http_field *fields, const char *name, struct arena *arena,
                  const char **value);

/* A list that is being built in an arena. Zero is an empty one. */
struct field_list {
    twill_http_field *fields;
    size_t count;
    size_t capacity;
};

/* Adds the two pointers as they are. Either may be NULL, for a copy that failed: -ENOMEM. */
int field_list_add(struct field_list *list, struct arena *arena, const char *name,
                   const char *value);
/* Adds a copy with its value trimmed. Returns 0 or -ENOMEM. */
int field_list_add_copy(struct field_list *list, struct arena *arena, const char *name,
                        const char *value);
/* The same for a caller's trailer, or header of a response. It gives -EINVAL for a bad one. */
int field_list_add_checked(struct field_list *list, struct arena *arena, const char *name,
                           const char *value);

static inline const twill_http_field *field_list_fields(const struct field_list *list)
{
    return list->count > 0 ? list->fields : no_fields;
}

#endif
