#include "inspect/text.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <twill/time.h>

#include "base/log.h"
#include "base/memory.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* For `more` bytes and a terminator. */
static bool make_room(struct text *text, size_t more)
{
    if (!text->failed && text->length + more >= text->room) {
        const size_t room = 2 * (text->length + more) + 256;
        char *const bytes = memory_resize(text->bytes, room);
        if (bytes)
            *text = (struct text){bytes, text->length, room, false};
        else
            text->failed = true;
    }
    return !text->failed;
}

void text_add(struct text *text, const char *bytes, size_t length)
{
    if (!make_room(text, length))
        return;
    memcpy(text->bytes + text->length, bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

void text_printf(struct text *text, const char *format, ...)
{
    for (size_t needed = 0; make_room(text, needed);) {
        va_list arguments;
        va_start(arguments, format);
        const size_t room = text->room - text->length;
        const int length = vsnprintf(text->bytes + text->length, room, format, arguments);
        va_end(arguments);
        needed = (size_t)MAX(length, 0);
        if (needed < room) {
            text->length += needed;
            return;
        }
    }
}

/* Returns the length of the character at `at`, or 0 if it is not well-formed UTF-8. */
static size_t decode(const unsigned char *at, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const size_t length = (size_t)__builtin_clz(~((unsigned)*at << 24));
    *code = *at & (0x7fU >> length);
    if (length < 2 || length > 4)
        return length == 0;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    const bool is_surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code >= least[length] && *code <= 0x10ffff && !is_surrogate ? length : 0;
}

/* With those that break a line or reverse its direction. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Stops at the first character that starts `most` bytes in or later, and returns that. */
static const char *quote(struct text *text, const char *bytes, size_t most, enum quoting quoting)
{
    text_add(text, "\"", 1);
    for (const char *const start = bytes; *bytes && (size_t)(bytes - start) < most;) {
        uint32_t code;
        const size_t length = decode((const unsigned char *)bytes, &code);
        if (length == 0)
            text_printf(text, REPLACEMENT_CHARACTER);
        else if (code == '"' || code == '\\' || code == '\n')
            text_printf(text, "\\%c", code == '\n' ? 'n' : (int)code);
        else if (is_control(code))
            text_printf(text, "%s\\u%04x", quoting == QUOTE_AS_LABEL ? "\\" : "", code);
        else
            text_add(text, bytes, length);
        bytes += MAX(length, 1);
    }
    text_add(text, "\"", 1);
    return bytes;
}

void text_quote(struct text *text, const char *bytes, enum quoting quoting)
{
    (void)quote(text, bytes, SIZE_MAX, quoting);
}

void text_quote_start(struct text *text, const char *bytes, size_t most)
{
    if (*quote(text, bytes, most, QUOTE_AS_JSON))
        text_printf(text, "...");
}

void text_duration(struct text *text, int64_t ns)
{
    const bool in_seconds = ns >= TWILL_SEC;
    const long long tenths = MAX(ns, 0) / ((in_seconds ? TWILL_SEC : TWILL_MS) / 10);
    text_printf(text, "%lld.%lld %s", tenths / 10, tenths % 10, in_seconds ? "s" : "ms");
}

int text_write(const struct text *text, int fd)
{
    if (text->failed)
        return -ENOMEM;
    for (size_t done = 0; done < text->length;) {
        const ssize_t count = write(fd, text->bytes + done, text->length - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

void text_log(struct text *text)
{
    while (text->length > 0 && text->bytes[text->length - 1] == '\n')
        text->bytes[--text->length] = '\0';
    if (text->length > 0)
        log_text(text->bytes);
    if (text->failed)
        log_text("there was no memory for the whole of a report");
    text_free(text);
}

void text_free(struct text *text)
{
    free(text->bytes);
    *text = (struct text){0};
}
