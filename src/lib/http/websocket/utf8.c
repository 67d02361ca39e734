#include "lib/http/websocket/utf8.h"

#include <string.h>

static bool is_ascii_word(const char *text)
{
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return (word & UINT64_C(0x8080808080808080)) == 0;
}

/* The narrow ranges rule out overlong forms, surrogates, and all above U+10FFFF. */
static struct utf8 after_lead(uint8_t lead)
{
    if (lead < 0xE0)
        return (struct utf8){1, 0x80, 0xBF};
    if (lead < 0xF0)
        return (struct utf8){2, lead == 0xE0 ? 0xA0 : 0x80, lead == 0xED ? 0x9F : 0xBF};
    return (struct utf8){3, lead == 0xF0 ? 0x90 : 0x80, lead == 0xF4 ? 0x8F : 0xBF};
}

bool utf8_check(struct utf8 *state, const char *text, size_t size)
{
    struct utf8 now = *state;
    for (size_t i = 0; i < size;) {
        const uint8_t byte = (uint8_t)text[i++];
        if (now.missing > 0) {
            if (byte < now.least || byte > now.most)
                return false;
            now = (struct utf8){(uint8_t)(now.missing - 1), 0x80, 0xBF};
        } else if (byte < 0x80) {
            while (size - i >= sizeof(uint64_t) && is_ascii_word(text + i))
                i += sizeof(uint64_t);
        } else if (byte >= 0xC2 && byte <= 0xF4) {
            now = after_lead(byte);
        } else {
            return false;
        }
    }
    *state = now;
    return true;
}
