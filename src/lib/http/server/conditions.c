#include "lib/http/server/conditions.h"

#include <string.h>

#include "lib/http/fields.h"
#include "lib/http/memory.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Takes a month's name. Returns 0 to 11, or -1. */
static int take_month(const char **text)
{
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    for (size_t i = 0; i < 12; i++) {
        if (strncmp(*text, &months[3 * i], 3) == 0) {
            *text += 3;
            return (int)i;
        }
    }
    return -1;
}

/* In a layout, each of "dyhms" stands for a digit of that part, and "b" for the month. */
static bool fits_layout(const char *text, const char *layout, struct tm *parts)
{
    static const char letters[] = "dyhms";
    *parts = (struct tm){0};
    int *const numbers[] = {&parts->tm_mday, &parts->tm_year, &parts->tm_hour, &parts->tm_min,
                            &parts->tm_sec};
    for (; *layout; layout++) {
        const char *const letter = strchr(letters, *layout);
        if (*layout == 'b') {
            if ((parts->tm_mon = take_month(&text)) < 0)
                return false;
        } else if (letter && is_digit(*text)) {
            *numbers[letter - letters] = *numbers[letter - letters] * 10 + (*text++ - '0');
        } else if (letter || *text++ != *layout) {
            return false;
        }
    }
    return !*text && parts->tm_mday >= 1 && parts->tm_mday <= 31 && parts->tm_hour < 24 &&
           parts->tm_min < 60 && parts->tm_sec <= 60;
}

/* Reads any of HTTP's three forms. `text` may be NULL. */
static bool parse_date(const char *text, time_t *when)
{
    static const char *const layouts[] = {", dd b yyyy hh:mm:ss GMT", ", dd-b-yy hh:mm:ss GMT",
                                          " b dd hh:mm:ss yyyy", " b  d hh:mm:ss yyyy"};
    for (size_t i = 0; text && i < COUNT_OF(layouts); i++) {
        struct tm parts;
        if (fits_layout(text + strcspn(text, ", "), layouts[i], &parts)) {
            parts.tm_year += parts.tm_year >= 100 ? -1900 : parts.tm_year < 70 ? 100 : 0;
            *when = timegm(&parts);
            return true;
        }
    }
    return false;
}

enum match { NO_HEADER, NO_MATCH, MATCH };

static enum match match_tags(const twill_http_field *headers, const char *name, const char *etag,
                             bool allows_weak)
{
    enum match result = NO_HEADER;
    for (; headers->name; headers++) {
        if (strcmp(headers->name, name) != 0)
            continue;
        result = NO_MATCH;
        const char *list = headers->value;
        size_t size;
        for (const char *tag; (tag = list_next(&list, &size));) {
            const size_t mark = allows_weak && strncmp(tag, "W/", 2) == 0 ? 2 : 0;
            if (span_is(tag, size, "*") ||
                (size - mark == strlen(etag) && memcmp(tag + mark, etag, size - mark) == 0))
                return MATCH;
        }
    }
    return result;
}

/* Returns 200, 304 or 412, by the steps of section 13.2.2. */
static int check_preconditions(const twill_http_field *headers, bool only_reads,
                               const struct representation *current)
{
    time_t date;
    enum match match = match_tags(headers, "if-match", current->etag, false);
    if (match == NO_MATCH ||
        (match == NO_HEADER && parse_date(fields_first(headers, "if-unmodified-since"), &date) &&
         current->modified > date))
        return 412;
    match = match_tags(headers, "if-none-match", current->etag, true);
    if (match == MATCH)
        return only_reads ? 304 : 412;
    const bool is_unchanged = match == NO_HEADER && only_reads &&
                              parse_date(fields_first(headers, "if-modified-since"), &date) &&
                              current->modified <= date;
    return is_unchanged ? 304 : 200;
}

static bool allows_range(const char *if_range, const struct representation *current)
{
    time_t date;
    return !if_range || strcmp(if_range, current->etag) == 0 ||
           (parse_date(if_range, &date) && date == current->modified);
}

/* False if there is no digit. A number too large for any file becomes INT64_MAX. */
static bool take_number(const char **text, uint64_t *number)
{
    const char *const start = *text;
    for (*number = 0; is_digit(**text); ++*text)
        *number = *number >= INT64_MAX / 10 ? INT64_MAX : *number * 10 + (uint64_t)(**text - '0');
    return *text > start;
}

/* False if it is malformed. A range that cannot be satisfied gets a size of 0. */
static bool parse_range(const char *text, size_t text_size, uint64_t size, struct byte_range *range)
{
    const char *const end = text + text_size;
    uint64_t first;
    uint64_t last;
    const bool has_first = take_number(&text, &first);
    if (*text++ != '-')
        return false;
    const bool has_last = take_number(&text, &last);
    if (text != end || (!has_first && !has_last) || (has_last && last < first))
        return false;
    const uint64_t start = has_first ? MIN(first, size) : size - MIN(last, size);
    const uint64_t stop = has_first && has_last ? MIN(last + 1, size) : size;
    *range = (struct byte_range){start, stop - start};
    return true;
}

/* Several ranges get the whole, so that no request costs more than the file's size. */
static int choose_range(const char *header, uint64_t size, struct byte_range *range)
{
    const size_t unit_size = strcspn(header, "=");
    if (!header[unit_size] || !span_is(header, unit_size, "bytes"))
        return 200;
    const char *list = header + unit_size + 1;
    struct byte_range chosen = {0, 0};
    int status = 200;
    size_t text_size;
    for (const char *text; (text = list_next(&list, &text_size));) {
        struct byte_range next;
        if (!parse_range(text, text_size, size, &next) || (next.size > 0 && chosen.size > 0))
            return 200;
        if (next.size > 0)
            chosen = next;
        status = chosen.size > 0 ? 206 : 416;
    }
    if (status == 206)
        *range = chosen;
    return status;
}

int conditions_evaluate(const char *method, const twill_http_field *headers,
                        const struct representation *current, struct byte_range *range)
{
    *range = (struct byte_range){0, current->size};
    const bool is_get = strcmp(method, "GET") == 0;
    const int status = check_preconditions(headers, is_get || strcmp(method, "HEAD") == 0, current);
    const char *const ranges = fields_first(headers, "range");
    if (status != 200 || !ranges || !is_get || current->size == 0 ||
        !allows_range(fields_first(headers, "if-range"), current))
        return status;
    return choose_range(ranges, current->size, range);
}
