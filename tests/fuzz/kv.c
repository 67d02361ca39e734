/* The key-value example's parser: its answer does not depend on how the bytes were split up. */
#include "kv/protocol.h"

#include <inttypes.h>

#include "fuzz.h"

static void check_integer(struct kv_text word)
{
    int64_t value;
    char text[24];
    if (kv_parse_integer(word, &value)) {
        const int length = snprintf(text, sizeof text, "%" PRId64, value);
        MUST((size_t)length == word.size && memcmp(text, word.bytes, word.size) == 0);
    }
}

/* Whatever form it came in, the request means the same when it is written as an array. */
static void check_round_trip(const struct kv_request *request)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    MUST(out != NULL);
    fprintf(out, "*%zu\r\n", request->count);
    for (size_t i = 0; i < request->count; i++) {
        fprintf(out, "$%zu\r\n", request->words[i].size);
        fwrite(request->words[i].bytes, 1, request->words[i].size, out);
        fputs("\r\n", out);
    }
    MUST(fclose(out) == 0);
    struct kv_request again;
    MUST(kv_parse(text, size, &again) == KV_COMPLETE);
    MUST(again.size == size && again.count == request->count);
    for (size_t i = 0; i < request->count; i++) {
        MUST(again.words[i].size == request->words[i].size);
        MUST(memcmp(again.words[i].bytes, request->words[i].bytes, again.words[i].size) == 0);
    }
    free(text);
}

static void check_complete(const struct kv_request *request, const char *bytes, size_t size)
{
    MUST(request->size >= 1 && request->size <= size && request->count <= KV_MAX_WORDS);
    for (size_t i = 0; i < request->count; i++) {
        const struct kv_text word = request->words[i];
        MUST(word.bytes >= bytes && word.bytes + word.size <= bytes + request->size);
        check_integer(word);
    }
    check_round_trip(request);
}

/* A server that waited for more than the request holds would hang. */
static void check_prefix(const char *bytes, size_t size, enum kv_status status,
                         const struct kv_request *whole)
{
    char *prefix = copy_exactly(bytes, size, 0);
    struct kv_request part;
    const enum kv_status found = kv_parse(prefix, size, &part);
    if (found == KV_PARTIAL) {
        MUST(part.size > size && part.size <= KV_MAX_REQUEST_SIZE + KV_MAX_INLINE_SIZE);
        MUST(status != KV_COMPLETE || part.size <= whole->size);
    } else {
        MUST(found == status);
        MUST(found == KV_INVALID ? part.error == whole->error
                                 : part.size == whole->size && part.count == whole->count);
    }
    free(prefix);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    struct kv_request request;
    const enum kv_status status = kv_parse(bytes, size, &request);
    if (status == KV_COMPLETE)
        check_complete(&request, bytes, size);
    MUST((status == KV_INVALID) == (request.error != NULL));
    for (size_t length = size; length > 0; length -= 1 + (size - length) / 4 % length)
        check_prefix(bytes, length, status, &request);
    return 0;
}
