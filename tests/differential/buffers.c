#include "buffers.h"

#include <assert.h>
#include <stdalign.h>
#include <string.h>

#include "support/test.h"

enum { STRIDE = LONGEST_PIECE + 2 * BLOCK, SOURCES = 128, GUARD = 16, WIPED = 0xa5 };

static_assert(MOST_PIECES * STRIDE + SOURCES * BLOCK <= BUFFER_SIZE, "every piece has room");

static alignas(BLOCK) unsigned char source[BUFFER_SIZE];
static alignas(BLOCK) unsigned char sink[BUFFER_SIZE];

void buffers_prepare(void)
{
    struct test_rng rng = {0};
    for (size_t i = 0; i < sizeof source; i += sizeof(uint64_t))
        memcpy(&source[i], &(uint64_t){test_rng_next(&rng)}, sizeof(uint64_t));
}

const unsigned char *buffers_source(void)
{
    return source;
}

unsigned char *buffers_sink(void)
{
    return sink;
}

static unsigned char *piece_of(const struct step *step, size_t index)
{
    unsigned char *const first =
        step_has(step, READS) ? sink : &source[(size_t)(step->source % SOURCES) * BLOCK];
    return first + index * STRIDE + step->skew;
}

void buffers_lay_out(const struct step *step, struct iovec vector[MOST_PIECES])
{
    for (size_t i = 0; i < step->pieces; i++) {
        vector[i] = (struct iovec){piece_of(step, i), step->lengths[i]};
        if (step_has(step, READS))
            memset(vector[i].iov_base, WIPED, vector[i].iov_len + GUARD);
    }
}

uint64_t buffers_digest(const struct step *step, size_t count)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < step->pieces; i++) {
        const size_t part = count < step->lengths[i] ? count : step->lengths[i];
        digest = digest_bytes(digest, piece_of(step, i), part);
        digest = digest_bytes(digest, piece_of(step, i) + step->lengths[i], GUARD);
        count -= part;
    }
    return digest;
}

static uint64_t mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return digest ^ digest >> 32;
}

uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t count)
{
    const unsigned char *next = bytes;
    for (uint64_t word; count >= sizeof word; count -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        digest = mix(digest, word);
    }
    while (count-- > 0)
        digest = mix(digest, *next++);
    return digest;
}
