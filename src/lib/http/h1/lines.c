#include "lib/http/h1/lines.h"

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "lib/http/memory.h"

#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

ssize_t lines_find_end(const char *text, size_t size, size_t limit, struct h1_scan *scan)
{
    size_t at = scan->searched;
    while (at < size) {
        const int end = at == 0 || text[at - 1] == '\n' ? line_end_size(text + at, size - at) : 0;
        if (end != 0) {
            scan->searched = at;
            return end < 0 ? end : (ssize_t)at + end;
        }
        const char *const lf = memchr(text + at, '\n', MIN(size, limit) - at);
        if (!lf && size >= limit)
            return -EMSGSIZE;
        at = lf ? (size_t)(lf - text) + 1 : size;
        scan->line_count += lf != NULL;
    }
    scan->searched = at;
    return -EAGAIN;
}

char *lines_copy(struct arena *arena, const char *text, size_t size)
{
    char *const copy = arena_alloc(arena, size + sizeof(uint64_t));
    if (copy) {
        memcpy(copy, text, size);
        memset(copy + size, 0, sizeof(uint64_t));
    }
    return copy;
}

char *lines_skip_text(char *text)
{
    for (;;) {
        uint64_t word;
        memcpy(&word, text, sizeof word);
        word = le64toh(word);
        /* A byte under 0x20, or 0x7f, borrows and so sets its top bit. The lowest mark is exact. */
        const uint64_t borrows =
            (word - EVERY_BYTE(0x20)) | ((word ^ EVERY_BYTE(0x7f)) - EVERY_BYTE(1));
        const uint64_t marks = borrows & ~word & EVERY_BYTE(0x80);
        if (marks == 0) {
            text += sizeof word;
            continue;
        }
        text += __builtin_ctzll(marks) / 8;
        if (*text != '\t')
            return text;
        text++;
    }
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t';
}

/* The start of the next line, if a line ends here by the rules. Otherwise NULL. */
static char *past_line_end(char *at, enum line_rules rules)
{
    if (at[0] == '\r' && at[1] == '\n')
        return at + 2;
    return at[0] == '\n' && (rules & LINES_MAY_END_IN_LF) ? at + 1 : NULL;
}

static const char *fault_of_control(char control)
{
    if (control == '\r')
        return "a header has a CR that no LF follows";
    return control == '\n' ? "a line after the last chunk does not end in CRLF"
                           : "a header has a control character";
}

static const char *fault_of_name(const char *name, const char *end)
{
    if (end == name && (*end == '\r' || *end == '\n'))
        return fault_of_control(*end);
    if (end == name && is_space(*end))
        return "a header line is folded, or starts with a space";
    if (is_space(*end) && end[strspn(end, " \t")] == ':')
        return "a header has a space before its colon";
    return *end == '\r' || *end == '\n' ? "a header line has no colon"
                                        : "a header's name is malformed";
}

/* Takes the field at *text, and moves that past it. Returns NULL, or what is wrong. */
static const char *split_field(char **text, enum line_rules rules, twill_http_field *field)
{
    char *const name = *text;
    char *end = name;
    for (char lower; (lower = token_bytes[(unsigned char)*end]) != '\0'; end++)
        *end = lower;
    if (*end != ':' || end == name)
        return fault_of_name(name, end);
    *end++ = '\0';

    char *value = end;
    for (;;) {
        end = lines_skip_text(end);
        *text = past_line_end(end, rules);
        if (!*text)
            return fault_of_control(*end);
        if (!(rules & LINES_MAY_FOLD) || !is_space(**text))
            break;
        memset(end, ' ', (size_t)(*text - end));
    }
    while (is_space(*value))
        value++;
    while (end > value && is_space(end[-1]))
        end--;
    *end = '\0';
    *field = (twill_http_field){name, value};
    return NULL;
}

int lines_split(char *text, size_t count, enum line_rules rules, struct arena *arena,
                twill_http_field **out, struct h1_refusal *refusal)
{
    twill_http_field *field = arena_alloc(arena, (count + 1) * sizeof *field);
    if (!field)
        return -ENOMEM;
    *out = field;
    while (!past_line_end(text, rules)) {
        const char *const fault = split_field(&text, rules, field++);
        if (fault)
            return h1_refuse(refusal, 400, fault);
    }
    *field = no_fields[0];
    return 0;
}
