/*
 * A start line is checked as it arrives, from left to right, and the headers once they are whole.
 * So the first fault found does not depend on how much had arrived.
 */
#include "lib/http/h1/parser.h"

#include <string.h>

#include "lib/http/h1/lines.h"
#include "lib/http/h1/meaning.h"

enum {
    MAX_EMPTY_LINES = 8, /* old clients send one after a body */
    MAX_METHOD = 64,     /* the longest registered one has 17 bytes */
    TLS_ALERT = 21,      /* the first bytes of TLS records */
    TLS_HANDSHAKE = 22,
    VERSION_SIZE = sizeof "HTTP/1.1" - 1,
    MAJOR_AT = sizeof "HTTP/" - 1,
    MINOR_AT = sizeof "HTTP/1." - 1,
    STATUS_AT = sizeof "HTTP/1.1 " - 1,
    STATUS_END = sizeof "HTTP/1.1 200" - 1,
};

/* Returns 0 if text starts like the pattern, where # is any digit; -EAGAIN if it may; or -EBADMSG.
 */
static int match(const char *text, size_t size, const char *pattern)
{
    for (size_t i = 0; pattern[i] != '\0'; i++) {
        if (i == size)
            return -EAGAIN;
        if (pattern[i] == '#' ? text[i] < '0' || text[i] > '9' : text[i] != pattern[i])
            return -EBADMSG;
    }
    return 0;
}

/* Returns 0 once the input starts with something else. */
static int drop_empty_lines(struct buffer *input, struct h1_scan *scan, struct h1_refusal *refusal)
{
    while (buffer_size(input) > 0) {
        const int size = line_end_size(buffer_data(input), buffer_size(input));
        if (size <= 0)
            return size;
        if (scan->empty_lines == MAX_EMPTY_LINES)
            return h1_refuse(refusal, 400, "too many empty lines come before the message");
        scan->empty_lines++;
        buffer_drop(input, (size_t)size);
    }
    return -EAGAIN;
}

static int refuse_other_protocol(const char *text, struct h1_refusal *refusal)
{
    const bool is_tls = text[0] == TLS_HANDSHAKE || text[0] == TLS_ALERT;
    return h1_refuse(refusal, 400,
                     is_tls ? "TLS was sent where plain HTTP was expected"
                            : "what was sent is not HTTP");
}

static int check_major_version(const char *version, struct h1_refusal *refusal)
{
    return version[MAJOR_AT] == '1' ? 0 : h1_refuse(refusal, 505, "the version is not HTTP/1");
}

static int scan_method(const char *text, size_t size, struct h1_scan *scan,
                       struct h1_refusal *refusal)
{
    size_t at = scan->method_size;
    while (at < size && at <= MAX_METHOD && token_bytes[(unsigned char)text[at]])
        at++;
    scan->method_size = at;
    if (at > MAX_METHOD)
        return h1_refuse(refusal, 501, "the method is too long");
    if (at == size)
        return -EAGAIN;
    return at > 0 && text[at] == ' ' ? 0 : refuse_other_protocol(text, refusal);
}

static int scan_target(const char *text, size_t size, size_t limit, struct h1_scan *scan,
                       struct h1_refusal *refusal)
{
    const size_t end = size > limit ? limit + 1 : size;
    size_t at = scan->target_size;
    while (at < end && (unsigned char)text[at] > ' ' && text[at] != '\x7f' && text[at] != '#')
        at++;
    scan->target_size = at;
    if (at > limit)
        return h1_refuse(refusal, 414, "the target is too long");
    if (at == size)
        return -EAGAIN;
    if (text[at] == ' ')
        return at > 0 ? 0 : h1_refuse(refusal, 400, "the request line has no target");
    if (text[at] == '\r' || text[at] == '\n')
        return h1_refuse(refusal, 400, "the request line has no version");
    return h1_refuse(refusal, 400,
                     text[at] == '#' ? "the target has a fragment"
                                     : "the target has a control character");
}

/* Returns the size of the version with the end of the line. */
static int scan_version(const char *text, size_t size, struct h1_refusal *refusal)
{
    static const char usual[] = "HTTP/1.1\r\n";
    if (size >= sizeof usual - 1 && memcmp(text, usual, sizeof usual - 1) == 0)
        return sizeof usual - 1;
    int end = match(text, size, "HTTP/#.#");
    if (end == 0)
        end = line_end_size(text + VERSION_SIZE, size - VERSION_SIZE);
    if (end == -EAGAIN)
        return end;
    if (end <= 0)
        return h1_refuse(refusal, 400, "the version is malformed, or the target has a space");
    return check_major_version(text, refusal) < 0 ? -EBADMSG : VERSION_SIZE + end;
}

static int scan_request_line(struct buffer *input, struct h1_scan *scan, size_t max_target,
                             struct h1_refusal *refusal)
{
    int result = drop_empty_lines(input, scan, refusal);
    if (result < 0)
        return result;
    const char *const text = buffer_data(input);
    const size_t size = buffer_size(input);
    result = scan_method(text, size, scan, refusal);
    if (result < 0)
        return result;
    size_t at = scan->method_size + 1;
    result = scan_target(text + at, size - at, max_target, scan, refusal);
    if (result < 0)
        return result;
    at += scan->target_size + 1;
    result = scan_version(text + at, size - at, refusal);
    if (result < 0)
        return result;
    scan->line_size = at + (size_t)result;
    return 0;
}

/* Once the head is whole, copies it to *text and returns its size. */
static ssize_t copy_head(const struct buffer *input, struct h1_scan *scan, size_t limit,
                         struct arena *arena, char **text, struct h1_refusal *refusal)
{
    const ssize_t rest = lines_find_end(buffer_data(input) + scan->line_size,
                                        buffer_size(input) - scan->line_size, limit, scan);
    if (rest < 0)
        return rest == -EMSGSIZE ? h1_refuse(refusal, 431, "the headers are too large") : rest;
    const size_t size = scan->line_size + (size_t)rest;
    *text = lines_copy(arena, buffer_data(input), size);
    return *text ? (ssize_t)size : -ENOMEM;
}

static int split_fields(char *text, const struct h1_scan *scan, enum line_rules rules,
                        struct arena *arena, struct h1_head *head)
{
    twill_http_field *fields;
    const int error = lines_split(text, scan->line_count, rules, arena, &fields, &head->refusal);
    if (error == 0)
        head->fields = fields;
    return error;
}

static void drop_head(struct buffer *input, struct h1_scan *scan, ssize_t size)
{
    buffer_drop(input, (size_t)size);
    *scan = (struct h1_scan){0};
}

/* Takes a copy of a request line that is whole, and returns its target. */
static char *split_request_line(char *text, const struct h1_scan *scan, struct h1_head *head)
{
    char *const target = text + scan->method_size + 1;
    const char *const version = target + scan->target_size + 1;
    text[scan->method_size] = '\0';
    target[scan->target_size] = '\0';
    head->method = text;
    head->target = target;
    head->minor_version = version[MINOR_AT] != '0';
    return target;
}

void h1_recall_request_line(const struct buffer *input, const struct h1_scan *scan,
                            struct arena *arena, struct h1_head *head)
{
    char *const text =
        scan->line_size > 0 ? lines_copy(arena, buffer_data(input), scan->line_size) : NULL;
    if (text)
        (void)split_request_line(text, scan, head);
}

int h1_take_request(struct buffer *input, struct h1_scan *scan, const struct h1_limits *limits,
                    struct arena *arena, struct h1_head *head)
{
    *head = (struct h1_head){.method = "", .target = "", .host = "", .fields = no_fields};
    int error = scan->line_size > 0
                    ? 0
                    : scan_request_line(input, scan, limits->max_target, &head->refusal);
    if (error < 0)
        return error;
    char *text = NULL;
    const ssize_t size = copy_head(input, scan, limits->max_headers, arena, &text, &head->refusal);
    if (size < 0)
        return (int)size;

    char *const target = split_request_line(text, scan, head);
    error = split_fields(text + scan->line_size, scan, LINES_MAY_END_IN_LF, arena, head);
    if (error < 0)
        return error;
    drop_head(input, scan, size);
    return h1_interpret_request(head, target);
}

/* Checks as far as the status. The rest of the line is found with the headers. */
static int scan_status(struct buffer *input, struct h1_scan *scan, struct h1_refusal *refusal)
{
    int error = drop_empty_lines(input, scan, refusal);
    if (error < 0)
        return error;
    const char *const text = buffer_data(input);
    error = match(text, buffer_size(input), "HTTP/#.# ###");
    if (error == 0)
        return check_major_version(text, refusal);
    if (error == -EAGAIN)
        return error;
    if (match(text, buffer_size(input), "HTTP/") < 0)
        return refuse_other_protocol(text, refusal);
    return h1_refuse(refusal, 400, "the status line is malformed");
}

int h1_take_response(struct buffer *input, struct h1_scan *scan, const struct h1_limits *limits,
                     bool answers_head, struct arena *arena, struct h1_head *head)
{
    *head = (struct h1_head){.method = "", .target = "", .host = "", .fields = no_fields};
    int error = scan_status(input, scan, &head->refusal);
    if (error < 0)
        return error;
    char *text = NULL;
    const ssize_t size = copy_head(input, scan, limits->max_headers, arena, &text, &head->refusal);
    if (size < 0)
        return (int)size;

    head->minor_version = text[MINOR_AT] != '0';
    for (size_t i = STATUS_AT; i < STATUS_END; i++)
        head->status = head->status * 10 + (text[i] - '0');
    char *const after = text + STATUS_END;
    char *const end = *after == ' ' ? lines_skip_text(after) : after;
    const int end_size = line_end_size(end, 2);
    if (head->status < 100 || end_size == 0)
        return h1_refuse(&head->refusal, 400, "the status line is malformed");
    error = split_fields(end + end_size, scan, LINES_MAY_END_IN_LF | LINES_MAY_FOLD, arena, head);
    if (error < 0)
        return error;
    drop_head(input, scan, size);
    return h1_interpret_response(head, answers_head);
}
