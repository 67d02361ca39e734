#include "lib/http/server/file_response.h"

#include <inttypes.h>
#include <stdio.h>

#include "lib/http/date.h"
#include "lib/http/memory.h"
#include "lib/http/server/conditions.h"
#include "lib/http/server/request.h"

enum { ETAG_DIGITS = 16 };

/* At least two ticks of the clock that the kernel stamps files with. */
#define SETTLING_TIME (20 * TWILL_MS)

/* The values of a response's headers, which last as long as the request. */
struct header_text {
    char etag[ETAG_DIGITS + 3];
    char modified[DATE_LENGTH + 1];
};

/* The inode and the time of change also catch a new file with the old one's size and date. */
static void format_etag(char *text, const struct stat *status)
{
    const uint64_t parts[] = {status->st_ino,
                              (uint64_t)status->st_size,
                              (uint64_t)status->st_mtim.tv_sec,
                              (uint64_t)status->st_mtim.tv_nsec,
                              (uint64_t)status->st_ctim.tv_sec,
                              (uint64_t)status->st_ctim.tv_nsec};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        hash = (hash ^ parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    *text++ = '"';
    for (size_t i = 0; i < ETAG_DIGITS; i++, hash >>= 4)
        *text++ = "0123456789abcdef"[hash & 15];
    *text++ = '"';
    *text = '\0';
}

/* Two changes within one tick leave the same stamp, so a file is not read until its tick is over.
 */
static int let_settle(struct timespec changed, int64_t now)
{
    const time_t second = now / TWILL_SEC;
    const bool is_fresh = changed.tv_sec >= second - 1 && changed.tv_sec <= second + 1 &&
                          now - (changed.tv_sec * TWILL_SEC + changed.tv_nsec) < SETTLING_TIME;
    return is_fresh ? twill_sleep(SETTLING_TIME) : 0;
}

static int add_content_range(twill_http_request *request, struct byte_range range, uint64_t size)
{
    char text[80];
    if (range.size == 0)
        (void)snprintf(text, sizeof text, "bytes */%" PRIu64, size);
    else
        (void)snprintf(text, sizeof text, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, range.start,
                       range.start + range.size - 1, size);
    return twill_http_add_header(request, "Content-Range", text);
}

static int add_headers(twill_http_request *request, int status, const struct header_text *text,
                       const char *cache_control)
{
    int error = response_default_header(request, "ETag", text->etag);
    if (!error && *cache_control)
        error = response_default_header(request, "Cache-Control", cache_control);
    if (error || status == 304 ||
        (error = response_default_header(request, "Last-Modified", text->modified)) ||
        (error = response_default_header(request, "Accept-Ranges", "bytes")))
        return error;
    return response_default_header(request, "X-Content-Type-Options", "nosniff");
}

int response_send_file(twill_http_request *request, const struct open_file *file, const char *type,
                       const char *cache_control)
{
    const int64_t now = twill_wall_time();
    struct header_text *const text = arena_alloc(&request->arena, sizeof *text);
    if (!text)
        return -ENOMEM;
    int error = let_settle(file->status.st_ctim, now);
    if (error)
        return error;
    /* An ETag that the handler has set is the one that clients will send back. */
    const char *const own_etag =
        fields_first(field_list_fields(&request->response.headers), "etag");
    const struct representation current = {own_etag ? own_etag : text->etag,
                                           MIN(MAX(file->status.st_mtime, 0), now / TWILL_SEC),
                                           (uint64_t)file->status.st_size};
    format_etag(text->etag, &file->status);
    date_format(text->modified, current.modified);
    text->modified[DATE_LENGTH] = '\0';

    struct byte_range range;
    const int status = conditions_evaluate(request->method, request->headers, &current, &range);
    if (status == 206 || status == 416)
        error = add_content_range(request, status == 206 ? range : (struct byte_range){0, 0},
                                  current.size);
    if (error || status >= 400)
        return error ? error : response_send_error(request, status, NULL);
    if ((error = add_headers(request, status, text, cache_control)) ||
        (error = twill_http_begin(request, status, type, (int64_t)range.size)))
        return error;
    return twill_http_write_file(request, file->io, (off_t)range.start, range.size);
}
