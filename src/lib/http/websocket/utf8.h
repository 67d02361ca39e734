/* Checking UTF-8 (RFC 3629) in pieces. */
#ifndef TWILL_HTTP_WEBSOCKET_UTF8_H
#define TWILL_HTTP_WEBSOCKET_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero is the start of a text. */
struct utf8 {
    uint8_t missing; /* bytes of the last character */
    uint8_t least;   /* the range of the next of them */
    uint8_t most;
};

/* False from the first byte that no valid text could have. */
bool utf8_check(struct utf8 *state, const char *text, size_t size);

static inline bool utf8_is_valid(const char *text, size_t size)
{
    struct utf8 state = {0};
    return utf8_check(&state, text, size) && state.missing == 0;
}

#endif
