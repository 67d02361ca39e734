#include "lib/tls/records.h"

#include <stdlib.h>
#include <string.h>

#include "lib/tls/errors.h"

/* What is left of the buffers. It is at a byte, or at the end. */
struct cursor {
    struct iovec first;
    const struct iovec *next;
    const struct iovec *end;
};

static void advance(struct cursor *cursor, size_t bytes)
{
    while (bytes >= cursor->first.iov_len && cursor->next < cursor->end) {
        bytes -= cursor->first.iov_len;
        cursor->first = *cursor->next++;
    }
    cursor->first.iov_len -= bytes;
    if (bytes > 0)
        cursor->first.iov_base = (char *)cursor->first.iov_base + bytes;
}

/* OpenSSL takes a record's text in one piece, so short buffers are copied together first. */
static ssize_t seal_one(struct engine *engine, struct cursor cursor)
{
    size_t size = cursor.first.iov_len;
    for (const struct iovec *v = cursor.next; v < cursor.end && size < RECORD_TEXT_SIZE; v++)
        size += v->iov_len;
    size = size < RECORD_TEXT_SIZE ? size : RECORD_TEXT_SIZE;
    char *const text = size > cursor.first.iov_len ? malloc_keeping_errno(size) : NULL;
    if (!text)
        return engine_write(engine, cursor.first.iov_base, cursor.first.iov_len);
    for (size_t filled = 0, part; filled < size; filled += part) {
        part = cursor.first.iov_len < size - filled ? cursor.first.iov_len : size - filled;
        memcpy(text + filled, cursor.first.iov_base, part);
        advance(&cursor, part);
    }
    const ssize_t sealed = engine_write(engine, text, size);
    free(text);
    return sealed;
}

int records_seal(struct sealed_records *out, struct engine *engine, const struct iovec *v, int n)
{
    struct cursor cursor = {*v, v + 1, v + n};
    ssize_t total = 0;
    out->count = 0;
    do {
        const ssize_t sealed = seal_one(engine, cursor);
        /* After some are sealed, the next write meets the error again, if it lasts. */
        if (sealed < 0)
            return total > 0 ? 0 : (int)sealed;
        advance(&cursor, (size_t)sealed);
        out->each[out->count++] = (struct sealed_record){total += sealed, engine->text_end};
    } while (out->count < RECORDS_AT_ONCE && cursor.first.iov_len > 0);
    return 0;
}
