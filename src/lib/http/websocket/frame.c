#include "lib/http/websocket/frame.h"

#include <string.h>

size_t ws_write_header(uint8_t *header, unsigned first_byte, uint64_t length, const uint8_t *mask)
{
    const unsigned extra = length < WS_LENGTH_IN_2 ? 0 : length <= UINT16_MAX ? 2 : 8;
    header[0] = (uint8_t)first_byte;
    header[1] = extra == 0 ? (uint8_t)length : extra == 2 ? WS_LENGTH_IN_2 : WS_LENGTH_IN_8;
    size_t size = 2;
    for (unsigned left = extra; left > 0; left--)
        header[size++] = (uint8_t)(length >> 8 * (left - 1));
    if (!mask)
        return size;
    header[1] |= WS_MASKED;
    memcpy(header + size, mask, WS_MASK_SIZE);
    return size + WS_MASK_SIZE;
}

void ws_mask(char *bytes, size_t size, const uint8_t *mask, uint64_t offset)
{
    uint8_t pattern[sizeof(uint64_t)];
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = mask[(offset + i) % WS_MASK_SIZE];
    uint64_t wide;
    memcpy(&wide, pattern, sizeof wide);

    size_t i = 0;
    for (uint64_t word; size - i >= sizeof word; i += sizeof word) {
        memcpy(&word, bytes + i, sizeof word);
        word ^= wide;
        memcpy(bytes + i, &word, sizeof word);
    }
    for (; i < size; i++)
        bytes[i] = (char)(bytes[i] ^ pattern[i % sizeof pattern]);
}
