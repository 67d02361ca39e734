#include "lib/http/h1/meaning.h"

#include <string.h>

#include "lib/http/h1/lines.h"

/* The headers that the protocol itself acts on. */
struct summary {
    const char *host;
    const char *length;
    size_t host_count;
    size_t length_count;
    size_t coding_count;
    size_t chunked_count;
    bool has_codings;
    bool ends_in_chunked;
    bool asks_to_close;
    bool asks_to_keep;
    bool expects_continue;
    bool expects_other;
};

static void note_codings(struct summary *summary, const char *list)
{
    size_t size;
    summary->has_codings = true;
    for (const char *coding; (coding = list_next(&list, &size));) {
        summary->ends_in_chunked = span_is(coding, size, "chunked");
        summary->chunked_count += summary->ends_in_chunked;
        summary->coding_count++;
    }
}

static void note_connection(struct summary *summary, const char *list)
{
    /* Nearly every client that sends the header sends just this. */
    if (strcmp(list, "keep-alive") == 0) {
        summary->asks_to_keep = true;
        return;
    }
    summary->asks_to_close |= list_has(list, "close");
    summary->asks_to_keep |= list_has(list, "keep-alive");
}

static void note_expectations(struct summary *summary, const char *list)
{
    size_t size;
    for (const char *expectation; (expectation = list_next(&list, &size));) {
        if (span_is(expectation, size, "100-continue"))
            summary->expects_continue = true;
        else
            summary->expects_other = true;
    }
}

static bool is_named(const twill_http_field *field, const char *name)
{
    return field->name[0] == name[0] && strcmp(field->name, name) == 0;
}

static struct summary summarize(const twill_http_field *field)
{
    struct summary summary = {.host = ""};
    for (; field->name; field++) {
        if (is_named(field, "host")) {
            summary.host = field->value;
            summary.host_count++;
        } else if (is_named(field, "connection")) {
            note_connection(&summary, field->value);
        } else if (is_named(field, "content-length")) {
            summary.length = field->value;
            summary.length_count++;
        } else if (is_named(field, "transfer-encoding")) {
            note_codings(&summary, field->value);
        } else if (is_named(field, "expect")) {
            note_expectations(&summary, field->value);
        }
    }
    return summary;
}

static int malformed(struct h1_head *head, const char *why)
{
    return h1_refuse(&head->refusal, 400, why);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int read_length(struct h1_head *head, const char *text)
{
    head->length = 0;
    do {
        if (!is_digit(*text))
            return malformed(head, "Content-Length is not one decimal number");
        if (__builtin_mul_overflow(head->length, 10, &head->length) ||
            __builtin_add_overflow(head->length, *text - '0', &head->length))
            return malformed(head, "Content-Length is too large");
    } while (*++text != '\0');
    return 0;
}

/* RFC 9112, section 6.3. What two programs could frame in two ways is refused, not repaired. */
static int read_framing(struct h1_head *head, const struct summary *summary)
{
    if (summary->length_count > 1)
        return malformed(head, "Content-Length is repeated");
    if (!summary->has_codings)
        return summary->length ? read_length(head, summary->length) : 0;
    if (summary->length)
        return malformed(head, "Content-Length comes with Transfer-Encoding");
    if (head->minor_version == 0)
        return malformed(head, "HTTP/1.0 has no Transfer-Encoding");
    if (!summary->ends_in_chunked)
        return malformed(head, "Transfer-Encoding does not end in chunked");
    if (summary->chunked_count > 1)
        return malformed(head, "Transfer-Encoding has chunked twice");
    if (summary->coding_count > 1)
        return h1_refuse(&head->refusal, 501, "no transfer coding but chunked is supported");
    head->length = TWILL_HTTP_UNKNOWN_LENGTH;
    head->is_chunked = true;
    return 0;
}

static bool keeps_alive(const struct h1_head *head, const struct summary *summary)
{
    return !summary->asks_to_close && (head->minor_version > 0 || summary->asks_to_keep);
}

/* Skips a reg-name of RFC 3986, which covers IPv4 addresses too. */
static const char *skip_host_name(const char *at)
{
    for (;; at++) {
        const char lower = ascii_lower(*at);
        if ((lower >= 'a' && lower <= 'z') || is_digit(*at) || *at == '.' || *at == '-')
            continue;
        if (*at == '\0' || *at == ':')
            return at;
        if (*at == '%' ? hex_digit(at[1]) < 0 || hex_digit(at[2]) < 0
                       : !strchr("_~!$&'()*+,;=", *at))
            return at;
    }
}

bool h1_is_authority(const char *text)
{
    const char *at;
    if (*text == '[') {
        at = text + 1 + strspn(text + 1, "0123456789abcdefABCDEF:.");
        if (!memchr(text, ':', (size_t)(at - text)))
            return false;
        if (*at == '%') /* a zone, whose sign not every client encodes */
            at = skip_host_name(at + 1);
        if (*at++ != ']')
            return false;
    } else {
        at = skip_host_name(text);
    }
    if (*at == ':' && at > text) {
        do
            at++;
        while (is_digit(*at));
    }
    return *at == '\0';
}

static int read_absolute_target(struct h1_head *head, char *target, bool is_options)
{
    const size_t scheme_size = strcspn(target, ":");
    if ((!span_is(target, scheme_size, "http") && !span_is(target, scheme_size, "https")) ||
        strncmp(target + scheme_size, "://", 3) != 0)
        return malformed(head, "the target is neither a path nor an http or https URL");
    char *const authority = target + scheme_size + 3;
    const size_t size = strcspn(authority, "/?");
    char *path = authority + size;

    /* The host moves over the scheme, which makes room for its NUL and for a missing slash. */
    memmove(target, authority, size);
    target[size] = '\0';
    head->target = path; /* for the log, if the host is refused */
    if (size == 0 || !h1_is_authority(target))
        return malformed(head, "the target's host is malformed");
    if (*path != '/') {
        path--;
        *path = is_options && path[1] == '\0' ? '*' : '/';
    }
    head->host = target;
    head->target = path;
    return 0;
}

static int read_target(struct h1_head *head, char *target)
{
    head->target = target;
    if (target[0] == '/')
        return 0;
    const bool is_options = strcmp(head->method, "OPTIONS") == 0;
    if (strcmp(target, "*") == 0)
        return is_options ? 0 : malformed(head, "only OPTIONS can have * as its target");
    return read_absolute_target(head, target, is_options);
}

int h1_interpret_request(struct h1_head *head, char *target)
{
    if (head->method[0] == 'C' && strcmp(head->method, "CONNECT") == 0)
        return h1_refuse(&head->refusal, 501, "CONNECT is not supported");
    const struct summary summary = summarize(head->fields);
    if (summary.host_count > 1)
        return malformed(head, "Host is repeated");
    if (summary.host_count == 0 && head->minor_version > 0)
        return malformed(head, "Host is missing");
    if (!h1_is_authority(summary.host))
        return malformed(head, "Host is malformed");
    head->host = summary.host;
    if (read_target(head, target) < 0 || read_framing(head, &summary) < 0)
        return -EBADMSG;
    if (summary.expects_other)
        return h1_refuse(&head->refusal, 417, "Expect can only be 100-continue");
    head->expects_continue =
        summary.expects_continue && head->minor_version > 0 && head->length != 0;
    head->keeps_alive = keeps_alive(head, &summary);
    return 0;
}

int h1_interpret_response(struct h1_head *head, bool answers_head)
{
    const struct summary summary = summarize(head->fields);
    head->keeps_alive = keeps_alive(head, &summary);
    if (answers_head || head->status < 200 || head->status == 204 || head->status == 304)
        return 0;
    if (!summary.length && !summary.has_codings) {
        head->length = TWILL_HTTP_UNKNOWN_LENGTH;
        head->keeps_alive = false;
    }
    return read_framing(head, &summary);
}
