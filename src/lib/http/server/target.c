#include "lib/http/server/target.h"

#include <string.h>

#include "lib/http/server/request.h"

size_t percent_decode(char *out, const char *text, size_t size, bool plus_is_space)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        char c = text[i];
        if (c == '%' && size - i > 2 && hex_digit(text[i + 1]) >= 0 &&
            hex_digit(text[i + 2]) >= 0) {
            c = (char)(hex_digit(text[i + 1]) * 16 + hex_digit(text[i + 2]));
            i += 2;
        } else if (c == '+' && plus_is_space) {
            c = ' ';
        }
        out[count++] = c;
    }
    return count;
}

static const char *decode_query_part(struct arena *arena, const char *text, size_t size)
{
    char *const out = arena_alloc(arena, size + 1);
    if (out)
        out[percent_decode(out, text, size, true)] = '\0';
    return out;
}

static int decode_query(twill_http_request *request, const char *query)
{
    struct arena *const arena = &request->arena;
    struct field_list list = {NULL, 0, 0};
    int error = 0;
    while (!error && *(query += strspn(query, "&"))) {
        const size_t size = strcspn(query, "&");
        const size_t name_size = strcspn(query, "&=");
        const size_t value_at = name_size + (name_size < size);
        error = field_list_add(&list, arena, decode_query_part(arena, query, name_size),
                               decode_query_part(arena, query + value_at, size - value_at));
        query += size;
    }
    request->queries = field_list_fields(&list);
    return error;
}

/* Segments are decoded first, so that "%2e%2e" cannot get past middleware as a name. */
static size_t normalize(char *out, const char *raw, size_t raw_size, size_t *encoded_slashes)
{
    size_t size = 0;
    bool ends_in_slash = false;
    for (const char *at = raw, *const end = raw + raw_size; at < end;) {
        const size_t raw_length = strcspn(++at, "/?");
        char *const segment = out + size + 1;
        const size_t length = percent_decode(segment, at, raw_length, false);
        at += raw_length;
        ends_in_slash = length <= 2 && memcmp(segment, "..", length) == 0;
        if (!ends_in_slash) {
            for (size_t i = 0; i < length; i++) {
                if (segment[i] == '/') {
                    segment[i] = '\0';
                    ++*encoded_slashes;
                }
            }
            out[size] = '/';
            size += 1 + length;
        } else if (length == 2 && size > 0) {
            size = (size_t)((const char *)memrchr(out, '/', size) - out);
        }
    }
    if (ends_in_slash)
        out[size++] = '/';
    out[size] = '\0';
    return size;
}

static const char *spell_slashes(struct arena *arena, struct span path, size_t encoded_slashes)
{
    char *const text = arena_alloc(arena, path.size + 2 * encoded_slashes + 1);
    char *end = text;
    for (size_t i = 0; text && i <= path.size; i++) {
        if (path.bytes[i] || i == path.size)
            *end++ = path.bytes[i];
        else
            end = stpcpy(end, "%2F");
    }
    return text;
}

int target_decode(twill_http_request *request, struct span *path)
{
    const char *const target = request->target;
    size_t size = 0;
    bool is_normal = true;
    for (char c, last = '\0'; (c = target[size]) && c != '?'; last = c, size++)
        is_normal &= c != '%' && (last != '/' || (c != '/' && c != '.'));
    *path = (struct span){target, size};
    if (is_normal && !target[size]) {
        request->path = target;
        return 0;
    }
    if (strstr(target, "%00"))
        return -EBADMSG;
    char *const bytes = arena_alloc(&request->arena, size + 1);
    if (!bytes)
        return -ENOMEM;
    size_t encoded_slashes = 0;
    *path = (struct span){bytes, normalize(bytes, target, size, &encoded_slashes)};
    const char *const text =
        encoded_slashes > 0 ? spell_slashes(&request->arena, *path, encoded_slashes) : bytes;
    if (!text)
        return -ENOMEM;
    request->path = text;
    return target[size] ? decode_query(request, target + size + 1) : 0;
}
