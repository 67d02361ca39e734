#include "lib/http/fields.h"

#include <string.h>

#include "lib/http/memory.h"

const char token_bytes[256] = "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                              "\000!\000#$%&'\000\000*+\000-.\000"
                              "0123456789\000\000\000\000\000\000"
                              "\000abcdefghijklmno"
                              "pqrstuvwxyz\000\000\000^_"
                              "`abcdefghijklmno"
                              "pqrstuvwxyz\000|\000~\000";

const twill_http_field no_fields[1] = {{NULL, NULL}};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

bool same_name(const char *a, const char *b)
{
    for (; *a && ascii_lower(*a) == ascii_lower(*b); a++)
        b++;
    return *a == '\0' && *b == '\0';
}

bool span_is(const char *span, size_t size, const char *name)
{
    size_t i = 0;
    while (i < size && name[i] && ascii_lower(span[i]) == ascii_lower(name[i]))
        i++;
    return i == size && name[i] == '\0';
}

bool is_token(const char *text)
{
    size_t size = 0;
    while (token_bytes[(unsigned char)text[size]])
        size++;
    return size > 0 && text[size] == '\0';
}

bool is_field_value(const char *text)
{
    while (((unsigned char)*text >= ' ' && *text != '\x7f') || *text == '\t')
        text++;
    return *text == '\0';
}

bool is_framing_field(const char *name)
{
    static const char *const names[] = {"connection",       "content-length",    "keep-alive",
                                        "proxy-connection", "transfer-encoding", "upgrade"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (same_name(name, names[i]))
            return true;
    }
    return false;
}

const char *list_next(const char **list, size_t *size)
{
    if (!*list)
        return NULL;
    const char *const element = *list + strspn(*list, ", \t");
    const char *end = element;
    for (bool is_quoted = false; *end && (is_quoted || *end != ','); end++) {
        if (*end == '"')
            is_quoted = !is_quoted;
        else if (is_quoted && *end == '\\' && end[1])
            end++;
    }
    *list = end;
    while (end > element && is_blank(end[-1]))
        end--;
    *size = (size_t)(end - element);
    return *size > 0 ? element : NULL;
}

bool list_has(const char *list, const char *token)
{
    size_t size;
    for (const char *element; (element = list_next(&list, &size));) {
        if (span_is(element, size, token))
            return true;
    }
    return false;
}

const char *fields_first(const twill_http_field *fields, const char *name)
{
    while (fields->name && !same_name(fields->name, name))
        fields++;
    return fields->value;
}

int fields_joined(const twill_http_field *fields, const char *name, struct arena *arena,
                  const char **value)
{
    size_t count = 0;
    size_t size = 0;
    *value = NULL;
    for (const twill_http_field *field = fields; field->name; field++) {
        if (same_name(field->name, name)) {
            *value = field->value;
            size += strlen(field->value) + 2;
            count++;
        }
    }
    if (count < 2)
        return 0;
    char *end = arena_alloc(arena, size);
    *value = end;
    if (!end)
        return -ENOMEM;
    const char *const separator = same_name(name, "cookie") ? "; " : ", ";
    for (const twill_http_field *field = fields; field->name; field++) {
        if (same_name(field->name, name))
            end = stpcpy(stpcpy(end, field->value), --count > 0 ? separator : "");
    }
    return 0;
}

int field_list_add(struct field_list *list, struct arena *arena, const char *name,
                   const char *value)
{
    if (!name || !value)
        return -ENOMEM;
    if (list->count + 1 >= list->capacity) {
        const size_t capacity = MAX(2 * list->capacity, (size_t)8);
        twill_http_field *const fields = arena_alloc(arena, capacity * sizeof *fields);
        if (!fields)
            return -ENOMEM;
        if (list->count > 0)
            memcpy(fields, list->fields, list->count * sizeof *fields);
        list->fields = fields;
        list->capacity = capacity;
    }
    list->fields[list->count++] = (twill_http_field){name, value};
    list->fields[list->count] = no_fields[0];
    return 0;
}

int field_list_add_copy(struct field_list *list, struct arena *arena, const char *name,
                        const char *value)
{
    size_t size = strlen(value);
    value = trim_blanks(value, &size);
    return field_list_add(list, arena, arena_copy(arena, name, strlen(name)),
                          arena_copy(arena, value, size));
}

int field_list_add_checked(struct field_list *list, struct arena *arena, const char *name,
                           const char *value)
{
    /* RFC 9113, section 8.2.2: only a request's head may have TE. */
    if (!name || !value || !is_token(name) || !is_field_value(value) || is_framing_field(name) ||
        same_name(name, "te"))
        return -EINVAL;
    return field_list_add_copy(list, arena, name, value);
}
