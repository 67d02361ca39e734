/*
 * The requests of the Redis protocol (RESP2), parsed as a pure function of bytes.
 *
 * A request is an array of bulk strings, "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", or an inline line of
 * words, "GET k\r\n". An inline word may stand in single or double quotes, without escapes.
 */
#ifndef KV_PROTOCOL_H
#define KV_PROTOCOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KV_MAX_WORDS 128
#define KV_MAX_WORD_SIZE ((size_t)1024 * 1024)
#define KV_MAX_REQUEST_SIZE ((size_t)4 * 1024 * 1024)
#define KV_MAX_INLINE_SIZE ((size_t)16 * 1024) /* with its line ending */

struct kv_text {
    const char *bytes;
    size_t size;
};

struct kv_request {
    size_t size;       /* COMPLETE: the bytes that it took. PARTIAL: how many to try again with. */
    const char *error; /* INVALID: why */
    size_t count;      /* COMPLETE: the number of words, which may be 0 */
    struct kv_text words[KV_MAX_WORDS]; /* they point into the input */
};

enum kv_status { KV_COMPLETE, KV_PARTIAL, KV_INVALID };

/* Parses the request that `bytes` begins with. Only KV_PARTIAL can change when more bytes come. */
enum kv_status kv_parse(const char *bytes, size_t size, struct kv_request *request);

/* Parses a decimal integer written the one way that printf writes it. */
bool kv_parse_integer(struct kv_text text, int64_t *value);

#endif
