#include "protocol.h"

#include <string.h>

/* A marker, the longest integer, and CRLF. */
#define MAX_HEADER_SIZE (1 + 20 + 2)

struct parser {
    const char *bytes;
    size_t size;
    size_t at;
    struct kv_request *request;
};

static enum kv_status invalid(struct parser *parser, const char *why)
{
    parser->request->error = why;
    return KV_INVALID;
}

static enum kv_status partial(struct parser *parser, size_t needed)
{
    parser->request->size = needed;
    return KV_PARTIAL;
}

bool kv_parse_integer(struct kv_text text, int64_t *value)
{
    const bool negative = text.size > 0 && text.bytes[0] == '-';
    const size_t first = negative ? 1 : 0;
    if (text.size == first || (text.bytes[first] == '0' && text.size > 1))
        return false;
    *value = 0;
    for (size_t i = first; i < text.size; i++) {
        const int digit = text.bytes[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, negative ? -digit : digit, value))
            return false;
    }
    return true;
}

/* Finds the next line, without its LF, and moves past it. With the LF it has at most `limit` bytes.
 */
static enum kv_status parse_line(struct parser *parser, size_t limit, const char *too_long,
                                 struct kv_text *line)
{
    const char *const start = parser->bytes + parser->at;
    const size_t left = parser->size - parser->at;
    const char *const end = memchr(start, '\n', left < limit ? left : limit);
    if (!end)
        return left < limit ? partial(parser, parser->size + 1) : invalid(parser, too_long);
    *line = (struct kv_text){start, (size_t)(end - start)};
    parser->at += line->size + 1;
    return KV_COMPLETE;
}

/* Parses a line such as "$12\r\n". */
static enum kv_status parse_header(struct parser *parser, char marker, size_t *length)
{
    if (parser->at < parser->size && parser->bytes[parser->at] != marker)
        return invalid(parser, "expected '$'");
    struct kv_text line;
    const enum kv_status status = parse_line(parser, MAX_HEADER_SIZE, "invalid length", &line);
    if (status != KV_COMPLETE)
        return status;
    int64_t value = 0;
    if (line.bytes[line.size - 1] != '\r' ||
        !kv_parse_integer((struct kv_text){line.bytes + 1, line.size - 2}, &value) || value < 0)
        return invalid(parser, "invalid length");
    *length = (size_t)value;
    return KV_COMPLETE;
}

static enum kv_status parse_bulk(struct parser *parser, struct kv_text *word)
{
    const enum kv_status status = parse_header(parser, '$', &word->size);
    if (status != KV_COMPLETE)
        return status;
    if (word->size > KV_MAX_WORD_SIZE)
        return invalid(parser, "a word is longer than 1 MiB");
    const size_t end = parser->at + word->size + 2;
    if (end > KV_MAX_REQUEST_SIZE)
        return invalid(parser, "the request is longer than 4 MiB");
    if (end > parser->size)
        return partial(parser, end);
    word->bytes = parser->bytes + parser->at;
    if (memcmp(word->bytes + word->size, "\r\n", 2) != 0)
        return invalid(parser, "expected CRLF after a word");
    parser->at = end;
    return KV_COMPLETE;
}

static enum kv_status parse_array(struct parser *parser)
{
    struct kv_request *const request = parser->request;
    enum kv_status status = parse_header(parser, '*', &request->count);
    if (status == KV_COMPLETE && request->count > KV_MAX_WORDS)
        return invalid(parser, "more than 128 words");
    for (size_t i = 0; status == KV_COMPLETE && i < request->count; i++)
        status = parse_bulk(parser, &request->words[i]);
    return status;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

/* Takes the word that starts at *at. Returns NULL, or what is wrong with it. */
static const char *split_word(const char **at, const char *end, struct kv_text *word)
{
    const char *const start = *at;
    if (*start != '"' && *start != '\'') {
        while (*at < end && !is_blank(**at))
            ++*at;
        *word = (struct kv_text){start, (size_t)(*at - start)};
        return NULL;
    }
    const char *const closing = memchr(start + 1, *start, (size_t)(end - start - 1));
    if (!closing || (closing + 1 < end && !is_blank(closing[1])))
        return "unbalanced quotes";
    *word = (struct kv_text){start + 1, (size_t)(closing - start - 1)};
    *at = closing + 1;
    return memchr(word->bytes, '\\', word->size) ? "escapes are not supported in quotes" : NULL;
}

static enum kv_status parse_inline(struct parser *parser)
{
    struct kv_request *const request = parser->request;
    struct kv_text line;
    const enum kv_status status =
        parse_line(parser, KV_MAX_INLINE_SIZE, "an inline request is longer than 16 KiB", &line);
    if (status != KV_COMPLETE)
        return status;
    const char *const end = line.bytes + line.size;
    for (const char *at = line.bytes; at < end;) {
        if (is_blank(*at)) {
            at++;
            continue;
        }
        if (request->count == KV_MAX_WORDS)
            return invalid(parser, "more than 128 words");
        const char *const error = split_word(&at, end, &request->words[request->count++]);
        if (error)
            return invalid(parser, error);
    }
    return KV_COMPLETE;
}

enum kv_status kv_parse(const char *bytes, size_t size, struct kv_request *request)
{
    struct parser parser = {bytes, size, 0, request};
    request->size = request->count = 0;
    request->error = NULL;
    if (size == 0)
        return partial(&parser, 1);
    const enum kv_status status = bytes[0] == '*' ? parse_array(&parser) : parse_inline(&parser);
    if (status == KV_COMPLETE)
        request->size = parser.at;
    return status;
}
