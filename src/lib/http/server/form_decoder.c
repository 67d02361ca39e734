#include "lib/http/server/form_decoder.h"

#include <string.h>

#include "lib/http/h1/lines.h"
#include "lib/http/memory.h"
#include "lib/http/server/target.h"

enum {
    MAX_BOUNDARY = 70, /* RFC 2046, section 5.1.1. It also keeps the search linear. */
    MAX_PART_HEADERS = 16 * 1024,
};

static int complain(struct form *form, int error, const char *complaint)
{
    form->complaint = complaint;
    return error;
}

/* Keeps room for the entry that ends the list. */
static int make_room(struct form *form)
{
    if (form->count < form->capacity)
        return 0;
    const size_t capacity = MAX(2 * form->capacity, (size_t)8);
    twill_http_form_field *const fields = arena_alloc(form->arena, capacity * sizeof *fields);
    if (!fields)
        return -ENOMEM;
    if (form->count > 0)
        memcpy(fields, form->fields, form->count * sizeof *fields);
    form->fields = fields;
    form->capacity = capacity;
    return 0;
}

static int add_field(struct form *form, const twill_http_form_field *field)
{
    if (form->count == TWILL_HTTP_MAX_FORM_FIELDS)
        return complain(form, -EMSGSIZE, "the form has too many fields");
    form->fields[form->count++] = *field;
    return make_room(form);
}

static int decode_pair(struct form *form, const char *pair, size_t size)
{
    const char *const equals = memchr(pair, '=', size);
    const size_t raw_name_size = equals ? (size_t)(equals - pair) : size;
    const size_t value_at = raw_name_size + (equals != NULL);
    char *const name = arena_alloc(form->arena, size + 2);
    if (!name)
        return -ENOMEM;
    const size_t name_size = percent_decode(name, pair, raw_name_size, true);
    /* It would pass for a shorter name. */
    if (memchr(name, '\0', name_size))
        return complain(form, -EBADMSG, "a field's name has a NUL");
    char *const value = name + name_size + 1;
    const size_t value_size = percent_decode(value, pair + value_at, size - value_at, true);
    name[name_size] = value[value_size] = '\0';
    return add_field(form, &(twill_http_form_field){name, value, value_size, NULL, NULL});
}

static int decode_pairs(struct form *form, const char *at, const char *end)
{
    int error = 0;
    while (!error && (at += strspn(at, "&")) < end) {
        const char *const ampersand = memchr(at, '&', (size_t)(end - at));
        const size_t size = (size_t)((ampersand ? ampersand : end) - at);
        error = decode_pair(form, at, size);
        at += size;
    }
    return error;
}

static bool ends_parameter(const char *at)
{
    at += strspn(at, " \t");
    return *at == ';' || *at == '\0';
}

/*
 * Browsers and curl send a backslash as it is, even just before the closing quote. Other clients
 * put one before a quote inside. Returns the closing quote, or NULL.
 */
static const char *find_closing_quote(const char *opening)
{
    const char *at = opening;
    while ((at = strchr(at + 1, '"')) && at[-1] == '\\' && !ends_parameter(at + 1))
        continue;
    return at;
}

/* Finds `; name=value` in a header. Without one, value->bytes is NULL. False if it is malformed. */
static bool find_parameter(const char *header, const char *name, struct span *value)
{
    *value = (struct span){NULL, 0};
    for (const char *at = header + strcspn(header, ";"); *(at += strspn(at, "; \t"));) {
        const size_t name_size = strcspn(at, "=; \t");
        const bool is_wanted = span_is(at, name_size, name);
        at += name_size + strspn(at + name_size, " \t");
        if (*at != '=')
            return false;
        at += 1 + strspn(at + 1, " \t");
        const bool is_quoted = *at == '"';
        const char *const end = is_quoted ? find_closing_quote(at) : at + strcspn(at, "; \t");
        if (!end || !ends_parameter(end + is_quoted) || (is_wanted && value->bytes))
            return false;
        if (is_wanted)
            *value = (struct span){at + is_quoted, (size_t)(end - at) - is_quoted};
        at = end + is_quoted;
    }
    return true;
}

static bool starts_with_word(const char *header, const char *word)
{
    const size_t size = strcspn(header, "; \t");
    return span_is(header, size, word) && ends_parameter(header + size);
}

/* The HTML Standard escapes only a quote, CR and LF. Any other % stands for itself. */
static char *copy_unescaped(struct arena *arena, struct span text)
{
    char *const copy = arena_copy(arena, text.bytes, text.size);
    if (!copy)
        return NULL;
    char *out = copy;
    for (const char *at = copy; *at; at++) {
        if (*at == '%' &&
            (!strncmp(at, "%22", 3) || !strncmp(at, "%0D", 3) || !strncmp(at, "%0A", 3))) {
            out += percent_decode(out, at, 3, false);
            at += 2;
        } else if (at[0] != '\\' || at[1] != '"') {
            *out++ = *at;
        }
    }
    *out = '\0';
    return copy;
}

static int read_disposition(struct form *form, const twill_http_field *headers,
                            twill_http_form_field *field)
{
    const char *header = NULL;
    for (; headers->name; headers++) {
        if (strcmp(headers->name, "content-disposition") != 0)
            continue;
        if (header)
            return complain(form, -EBADMSG, "a part's Content-Disposition is repeated");
        header = headers->value;
    }
    struct span name;
    struct span filename;
    if (!header || !starts_with_word(header, "form-data") ||
        !find_parameter(header, "name", &name) || !name.bytes ||
        !find_parameter(header, "filename", &filename))
        return complain(form, -EBADMSG, "a part's Content-Disposition is missing or malformed");
    field->name = copy_unescaped(form->arena, name);
    field->filename = filename.bytes ? copy_unescaped(form->arena, filename) : NULL;
    return field->name && (field->filename || !filename.bytes) ? 0 : -ENOMEM;
}

/* The part is followed by the CRLF of the next boundary, which may also end its headers. */
static int decode_part(struct form *form, const char *part, size_t size)
{
    struct h1_scan scan = {0};
    const ssize_t found = lines_find_end(part, size + 2, MAX_PART_HEADERS, &scan);
    if (found == -EMSGSIZE)
        return complain(form, -EMSGSIZE, "a part's headers are too large");
    if (found < 0)
        return complain(form, -EBADMSG, "a part's headers do not end");
    char *const lines = lines_copy(form->arena, part, (size_t)found);
    if (!lines)
        return -ENOMEM;
    twill_http_field *headers;
    struct h1_refusal unused;
    int error = lines_split(lines, scan.line_count, LINES_MAY_FOLD, form->arena, &headers, &unused);
    if (error)
        return error == -EBADMSG ? complain(form, error, "a part's headers are malformed") : error;

    const size_t value_at = MIN((size_t)found, size);
    twill_http_form_field field = {.size = size - value_at,
                                   .type = fields_first(headers, "content-type")};
    if ((error = read_disposition(form, headers, &field)))
        return error;
    field.value = arena_copy(form->arena, part + value_at, field.size);
    return field.value ? add_field(form, &field) : -ENOMEM;
}

static int decode_parts(struct form *form, const char *body, const char *end)
{
    char delimiter[sizeof "\r\n--" + MAX_BOUNDARY];
    const size_t size = (size_t)(stpcpy(stpcpy(delimiter, "\r\n--"), form->boundary) - delimiter);
    /* The first needs no CRLF before it. Text before that, and after the last, is ignored. */
    const bool starts_body = strncmp(body, delimiter + 2, size - 2) == 0;
    const char *const first =
        starts_body ? body : memmem(body, (size_t)(end - body), delimiter, size);
    if (!first)
        return complain(form, -EBADMSG, "the form does not have the boundary that its type names");
    const char *at = first + (starts_body ? size - 2 : size);
    while (strncmp(at, "--", 2) != 0) {
        at += strspn(at, " \t");
        if (at != end && strncmp(at, "\r\n", 2) != 0)
            return complain(form, -EBADMSG, "a boundary's line has more after it");
        const char *const part = at == end ? end : at + 2;
        const char *const next = memmem(part, (size_t)(end - part), delimiter, size);
        if (!next)
            return complain(form, -EBADMSG, "the form ends before its last boundary");
        const int error = decode_part(form, part, (size_t)(next - part));
        if (error)
            return error;
        at = next + size;
    }
    return 0;
}

int form_start(struct form *form, struct arena *arena, const char *type)
{
    *form = (struct form){.arena = arena};
    if (type && starts_with_word(type, "application/x-www-form-urlencoded"))
        return 0;
    if (!type || !starts_with_word(type, "multipart/form-data"))
        return complain(form, -EMEDIUMTYPE, "the body's Content-Type is not that of a form");
    struct span boundary;
    if (!find_parameter(type, "boundary", &boundary) || boundary.size == 0 ||
        boundary.size > MAX_BOUNDARY)
        return complain(form, -EBADMSG, "Content-Type names no boundary of 1 to 70 bytes");
    form->boundary = arena_copy(arena, boundary.bytes, boundary.size);
    return form->boundary ? 0 : -ENOMEM;
}

int form_decode(struct form *form, const char *body, size_t size)
{
    int error = make_room(form);
    if (!error)
        error = (form->boundary ? decode_parts : decode_pairs)(form, body, body + size);
    if (!error)
        form->fields[form->count] = (twill_http_form_field){.name = NULL};
    return error;
}
