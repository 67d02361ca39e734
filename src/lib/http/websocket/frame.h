/* The layout of a frame (RFC 6455, section 5.2), and the codes of a close (7.4). */
#ifndef TWILL_HTTP_WEBSOCKET_FRAME_H
#define TWILL_HTTP_WEBSOCKET_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first byte. */
enum {
    WS_CONTINUATION = 0x0,
    WS_TEXT = 0x1,
    WS_BINARY = 0x2,
    WS_CLOSE = 0x8,
    WS_PING = 0x9,
    WS_PONG = 0xA,
    WS_CONTROL = 0x08, /* set in the last three */
    WS_OPCODE = 0x0F,
    WS_RESERVED = 0x30,
    WS_COMPRESSED = 0x40,
    WS_FINAL = 0x80,
};

/* The second. */
enum { WS_LENGTH = 0x7F, WS_LENGTH_IN_2 = 126, WS_LENGTH_IN_8 = 127, WS_MASKED = 0x80 };

enum { WS_MASK_SIZE = 4, WS_MAX_HEADER = 14, WS_MAX_CONTROL = 125, WS_CODE_SIZE = 2 };

enum {
    WS_NORMAL = 1000,
    WS_GOING_AWAY = 1001,
    WS_PROTOCOL_ERROR = 1002,
    WS_NO_CODE = 1005,
    WS_ABNORMAL = 1006,
    WS_INVALID_DATA = 1007,
    WS_TOO_BIG = 1009,
    WS_INTERNAL_ERROR = 1011,
};

/* A control frame's payload. */
struct ws_control {
    uint8_t size;
    char bytes[WS_MAX_CONTROL + 1]; /* with room for a NUL */
};

/* Whether a frame may carry it. IANA has added 1012 to 1014 to those of the RFC. */
static inline bool ws_code_is_valid(int code)
{
    return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) ||
           (code >= 3000 && code <= 4999);
}

/* Writes a header and returns its size. `mask` may be NULL. */
size_t ws_write_header(uint8_t *header, unsigned first_byte, uint64_t length, const uint8_t *mask);

/* Masks or unmasks bytes that lie at `offset` in their payload. */
void ws_mask(char *bytes, size_t size, const uint8_t *mask, uint64_t offset);

#endif
