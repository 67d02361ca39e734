/* Headers or trailers to send, as nghttp2 takes them. It copies them, with names in lower case. */
#ifndef TWILL_HTTP_H2_HEAD_H
#define TWILL_HTTP_H2_HEAD_H

#include <nghttp2/nghttp2.h>
#include <string.h>

#include "lib/http/fields.h"
#include "lib/http/memory.h"

enum { H2_NUMBER_SIZE = 21 };

struct h2_head {
    nghttp2_nv *fields;
    size_t count;
    nghttp2_nv few[24];
};

/* Makes room for `extra` fields and those of the list. Returns 0 or -ENOMEM; free it either way. */
static inline int h2_head_init(struct h2_head *head, size_t extra, const twill_http_field *fields)
{
    size_t room = extra;
    for (; fields->name; fields++)
        room++;
    head->count = 0;
    head->fields = room <= COUNT_OF(head->few) ? head->few : http_calloc(room, sizeof *head->few);
    return head->fields ? 0 : -ENOMEM;
}

static inline void h2_head_free(struct h2_head *head)
{
    if (head->fields != head->few)
        http_free(head->fields);
}

/* HTTP/2 forbids the blanks around a value that HTTP/1 ignores. */
static inline void h2_head_add(struct h2_head *head, const char *name, const char *value)
{
    size_t size = strlen(value);
    value = trim_blanks(value, &size);
    head->fields[head->count++] =
        (nghttp2_nv){(uint8_t *)(uintptr_t)name, (uint8_t *)(uintptr_t)value, strlen(name), size,
                     NGHTTP2_NV_FLAG_NONE};
}

static inline void h2_head_add_all(struct h2_head *head, const twill_http_field *fields)
{
    for (; fields->name; fields++)
        h2_head_add(head, fields->name, fields->value);
}

/* Returns the number in decimal, somewhere in `room`. */
static inline const char *h2_number(char room[static H2_NUMBER_SIZE], uint64_t number)
{
    char *text = room + H2_NUMBER_SIZE - 1;
    *text = '\0';
    do
        *--text = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    return text;
}

#endif
