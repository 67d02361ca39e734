#include "lib/http/server/media_types.h"

#include <stdlib.h>
#include <string.h>

#include "lib/http/fields.h"
#include "lib/http/memory.h"

#define UTF8 "; charset=utf-8"

/* Sorted by extension. */
static const twill_http_field types[] = {
    {"atom", "application/atom+xml"},
    {"avif", "image/avif"},
    {"bmp", "image/bmp"},
    {"css", "text/css" UTF8},
    {"csv", "text/csv" UTF8},
    {"flac", "audio/flac"},
    {"gif", "image/gif"},
    {"gz", "application/gzip"},
    {"htm", "text/html" UTF8},
    {"html", "text/html" UTF8},
    {"ico", "image/vnd.microsoft.icon"},
    {"ics", "text/calendar" UTF8},
    {"jpeg", "image/jpeg"},
    {"jpg", "image/jpeg"},
    {"js", "text/javascript" UTF8},
    {"json", "application/json"},
    {"m3u8", "application/vnd.apple.mpegurl"},
    {"m4a", "audio/mp4"},
    {"map", "application/json"},
    {"md", "text/markdown" UTF8},
    {"mjs", "text/javascript" UTF8},
    {"mov", "video/quicktime"},
    {"mp3", "audio/mpeg"},
    {"mp4", "video/mp4"},
    {"ogg", "audio/ogg"},
    {"opus", "audio/ogg"},
    {"otf", "font/otf"},
    {"pdf", "application/pdf"},
    {"png", "image/png"},
    {"rss", "application/rss+xml"},
    {"svg", "image/svg+xml"},
    {"tar", "application/x-tar"},
    {"ttf", "font/ttf"},
    {"txt", "text/plain" UTF8},
    {"vtt", "text/vtt" UTF8},
    {"wasm", "application/wasm"},
    {"wav", "audio/wav"},
    {"webm", "video/webm"},
    {"webmanifest", "application/manifest+json"},
    {"webp", "image/webp"},
    {"woff", "font/woff"},
    {"woff2", "font/woff2"},
    {"xhtml", "application/xhtml+xml"},
    {"xml", "application/xml"},
    {"yaml", "application/yaml"},
    {"yml", "application/yaml"},
    {"zip", "application/zip"},
};

static int by_extension(const void *key, const void *entry)
{
    const char *a = key;
    const char *b = ((const twill_http_field *)entry)->name;
    for (; *a && ascii_lower(*a) == *b; a++)
        b++;
    return (unsigned char)ascii_lower(*a) - (unsigned char)*b;
}

const char *media_type_of(const char *path)
{
    const char *const dot = strrchr(path, '.');
    const twill_http_field *const found =
        dot ? bsearch(dot + 1, types, COUNT_OF(types), sizeof *types, by_extension) : NULL;
    return found ? found->value : "application/octet-stream";
}

bool media_type_compresses(const char *type)
{
    /* Each is a whole subtype, or a suffix as in "svg+xml". */
    static const char *const formats[] = {
        "json", "xml", "javascript", "x-javascript", "x-ndjson",          "yaml",
        "wasm", "ttf", "otf",        "bmp",          "vnd.microsoft.icon"};
    const size_t size = strcspn(type, "; \t");
    if (size > 5 && span_is(type, 5, "text/"))
        return !span_is(type, size, "text/event-stream");
    size_t start = size;
    while (start > 0 && type[start - 1] != '/' && type[start - 1] != '+')
        start--;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (span_is(type + start, size - start, formats[i]))
            return true;
    }
    return false;
}
