/* The first three bytes choose the kind of message, the limits and the cuts. The rest is input. */
#include "../lib/http/h1/transcript.h"
#include "fuzz.h"

enum { CHOICES = 3 };

static void must_give(const struct feed *feed, const char *expected)
{
    char *const text = transcribe(feed);
    MUST(strcmp(text, expected) == 0);
    free(text);
}

/* Input that is refused stays refused, for the same cause, whatever follows it. */
static void check_prefix(struct feed feed, size_t size, const char *whole)
{
    feed.size = size;
    char *const text = transcribe(&feed);
    const size_t length = strlen(text);
    const bool wants_more = length >= 3 && strcmp(text + length - 3, "...") == 0;
    MUST(wants_more || strcmp(text, whole) == 0);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size <= CHOICES)
        return 0;
    const size_t limit = data[1] < 128 ? 0 : data[1] - 127U;
    struct feed feed = {.bytes = (const char *)data + CHOICES,
                        .size = size - CHOICES,
                        .kind = (enum message_kind)(data[0] % 3),
                        .limits = {limit / 4, limit}};
    char *const whole = transcribe(&feed);
    check_prefix(feed, data[2] % feed.size, whole);

    feed.first_piece = data[2];
    feed.later_pieces = data[0] / 3U;
    must_give(&feed, whole);
    feed.first_piece = feed.later_pieces = feed.read_size = 1;
    must_give(&feed, whole);
    free(whole);
    return 0;
}
