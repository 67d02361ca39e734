/*
 * Which responses to compress, and what that does to their headers. The middleware steps in only
 * for send_head. From there on the protocol is the real one again, or a deflater.
 *
 * A compressed body is another representation, so its ETag gets a suffix. That is taken off again
 * in If-Match and If-None-Match, and handlers see only their own tags. It stays in If-Range, which
 * then fails, since ranges are of the plain body.
 */
#include <string.h>

#include "lib/http/memory.h"
#include "lib/http/server/deflater.h"
#include "lib/http/server/media_types.h"

enum { LEAST_SIZE = 256, FULL_QUALITY = 1000 };

/* The suffix, with the quote that ends a tag. */
static const char tag_end[] = ":gzip\"";

struct negotiation {
    struct protocol protocol;
    const struct protocol *inner;
    const twill_http_field *headers; /* as the client sent them */
};

/* In thousandths, from what follows a coding's name. Anything malformed is 0. */
static int quality_of(const char *text, const char *end)
{
    text += strspn(text, "; \t");
    if (text >= end)
        return FULL_QUALITY;
    if (ascii_lower(text[0]) != 'q' || text[1] != '=')
        return 0;
    int quality = 0;
    text += 2;
    for (int unit = FULL_QUALITY; text < end; text++) {
        if (*text == '.') {
            unit = FULL_QUALITY / 10;
        } else if (*text >= '0' && *text <= '9') {
            quality = MIN(quality + (*text - '0') * unit, FULL_QUALITY);
            unit /= 10;
        } else {
            return 0;
        }
    }
    return quality;
}

static bool accepts_gzip(twill_http_request *request)
{
    int gzip = -1;
    int identity = 0;
    int any = 0;
    const char *list = twill_http_header(request, "accept-encoding");
    size_t size;
    for (const char *coding; (coding = list_next(&list, &size));) {
        const size_t name_size = strcspn(coding, ",; \t");
        const int quality = quality_of(coding + name_size, coding + size);
        if (span_is(coding, name_size, "gzip") || span_is(coding, name_size, "x-gzip"))
            gzip = quality;
        else if (span_is(coding, name_size, "identity"))
            identity = quality;
        else if (span_is(coding, name_size, "*"))
            any = quality;
    }
    return (gzip < 0 ? any : gzip) >= MAX(identity, 1);
}

static bool any_lists(const twill_http_field *fields, const char *name, const char *token)
{
    while (fields->name && !(same_name(fields->name, name) && list_has(fields->value, token)))
        fields++;
    return fields->name != NULL;
}

/* Whether the request's Accept-Encoding has a say. A 304 does not tell what it stands for. */
static bool is_negotiable(const struct response *response, int64_t length)
{
    const twill_http_field *const headers = field_list_fields(&response->headers);
    const bool is_short = length >= 0 && length < LEAST_SIZE && response->status != 206;
    if (response->status != 304 &&
        (is_short || !response->type || !media_type_compresses(response->type)))
        return false;
    return !fields_first(headers, "content-encoding") && !fields_first(headers, "content-digest") &&
           !fields_first(headers, "repr-digest") &&
           !any_lists(headers, "cache-control", "no-transform");
}

static int add_vary(twill_http_request *request)
{
    struct field_list *const headers = &request->response.headers;
    if (any_lists(field_list_fields(headers), "vary", "accept-encoding"))
        return 0;
    return field_list_add(headers, &request->arena, "Vary", "Accept-Encoding");
}

/* Gives the ETag its suffix; but if `held` is not NULL, only if that list has it so. */
static int mark_etag(twill_http_request *request, const char *held)
{
    const struct field_list *const headers = &request->response.headers;
    for (size_t i = 0; i < headers->count; i++) {
        twill_http_field *const field = &headers->fields[i];
        const char *const quote = strrchr(field->value, '"');
        if (!quote || !same_name(field->name, "etag"))
            continue;
        const size_t size = (size_t)(quote - field->value);
        char *const marked = arena_alloc(&request->arena, size + sizeof tag_end);
        if (!marked)
            return -ENOMEM;
        memcpy(mempcpy(marked, field->value, size), tag_end, sizeof tag_end);
        if (!held || strstr(held, strchrnul(marked, '"')))
            field->value = marked;
    }
    return 0;
}

static int describe_compressed(twill_http_request *request)
{
    struct field_list *const headers = &request->response.headers;
    for (size_t i = 0; i < headers->count; i++) {
        if (same_name(headers->fields[i].name, "accept-ranges"))
            headers->fields[i].value = "none";
    }
    const int error = mark_etag(request, NULL);
    return error ? error : field_list_add(headers, &request->arena, "Content-Encoding", "gzip");
}

static int send_head(twill_http_request *request, int64_t length)
{
    const struct negotiation *const negotiation = request->compressor;
    const struct response *const response = &request->response;
    request->protocol = negotiation->inner;
    if (!is_negotiable(response, length))
        return negotiation->inner->send_head(request, length);
    int error = add_vary(request);
    const bool wants_gzip = !error && response->status != 206 && accepts_gzip(request);
    if (wants_gzip && response->status == 304) {
        const char *held;
        error = fields_joined(negotiation->headers, "if-none-match", &request->arena, &held);
        if (!error && held)
            error = mark_etag(request, held);
    } else if (wants_gzip && (response->has_no_body || deflater_install(request, length))) {
        error = describe_compressed(request);
        length = TWILL_HTTP_UNKNOWN_LENGTH;
    }
    return error ? error : negotiation->inner->send_head(request, length);
}

static const char *without_suffixes(struct arena *arena, const char *tags)
{
    char *const plain = arena_alloc(arena, strlen(tags) + 1);
    if (!plain)
        return NULL;
    char *end = plain;
    for (const char *suffix; (suffix = strstr(tags, tag_end)); tags = suffix + sizeof tag_end - 2)
        end = mempcpy(end, tags, (size_t)(suffix - tags));
    (void)stpcpy(end, tags);
    return plain;
}

static bool has_marked_tag(const twill_http_field *field, const char *name)
{
    return strcmp(field->name, name) == 0 && strstr(field->value, tag_end);
}

static int unmark_conditions(twill_http_request *request)
{
    const twill_http_field *field = request->headers;
    while (field->name && !has_marked_tag(field, "if-none-match") &&
           !has_marked_tag(field, "if-match"))
        field++;
    if (!field->name)
        return 0;
    /* A compressed copy is of no use to a client that does not take gzip. */
    const bool takes_gzip = accepts_gzip(request);
    struct field_list copy = {NULL, 0, 0};
    int error = 0;
    for (field = request->headers; field->name && !error; field++) {
        const bool unmarks = has_marked_tag(field, "if-match") ||
                             (takes_gzip && has_marked_tag(field, "if-none-match"));
        error = field_list_add(&copy, &request->arena, field->name,
                               unmarks ? without_suffixes(&request->arena, field->value)
                                       : field->value);
    }
    if (!error)
        request->headers = copy.fields;
    return error;
}

int twill_http_gzip(twill_http_request *request, void *unused)
{
    (void)unused;
    if (request->compressor || request->response.state != RESPONSE_UNBEGUN)
        return twill_http_next(request);
    struct negotiation *const negotiation = arena_alloc(&request->arena, sizeof *negotiation);
    if (!negotiation)
        return -ENOMEM;
    *negotiation = (struct negotiation){*request->protocol, request->protocol, request->headers};
    negotiation->protocol.send_head = send_head;
    request->compressor = negotiation;
    request->protocol = &negotiation->protocol;
    const int error = unmark_conditions(request);
    return error ? error : twill_http_next(request);
}
