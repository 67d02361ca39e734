#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kv/protocol.h"
#include "support/test.h"

static struct kv_request request;

/* Each prefix lies in a block of its own size, so that a sanitizer sees any read past it. */
static void check_prefixes_are_partial(const char *input)
{
    for (size_t size = 1; size < strlen(input); size++) {
        char *prefix = memcpy(malloc(size), input, size);
        CHECK_EQ(kv_parse(prefix, size, &request), KV_PARTIAL);
        CHECK(request.size > size && request.size <= strlen(input));
        free(prefix);
    }
}

static void a_request_is_complete_only_with_its_last_byte(void)
{
    static const char *const cases[][2] = {
        {"*2\r\n$3\r\nGET\r\n$0\r\n\r\n", "[GET][]"},
        {"*1\r\n$4\r\na\r\nb\r\n", "[a\r\nb]"},
        {"*0\r\n", ""},
        {"\r\n", ""},
        {" set \tk  v\n", "[set][k][v]"},
        {"SET \"a b\" '' it's\r\n", "[SET][a b][][it's]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_set_detail(cases[i][0]);
        check_prefixes_are_partial(cases[i][0]);
        char input[64];
        const int size = snprintf(input, sizeof input, "%s*1\r\n", cases[i][0]);
        CHECK_EQ(kv_parse(input, (size_t)size, &request), KV_COMPLETE);
        CHECK_EQ(request.size, strlen(cases[i][0]));
        char words[64] = "";
        for (const struct kv_text *w = request.words; w < request.words + request.count; w++)
            sprintf(strchr(words, 0), "[%.*s]", (int)w->size, w->bytes);
        CHECK_TEXT(words, cases[i][1]);
    }
}

static void check_invalid(const char *input, size_t size, const char *why)
{
    CHECK_EQ(kv_parse(input, size, &request), KV_INVALID);
    CHECK_CONTAINS(request.error, why);
}

static void a_bad_request_is_refused_with_its_cause(void)
{
    static const char *const cases[][2] = {
        {"*\n", "invalid length"},
        {"*\r\n", "invalid length"},
        {"*-1\r\n", "invalid length"},
        {"*1\n", "invalid length"},
        {"*99999999999999999999\r\n", "invalid length"},
        {"*11111111111111111111111111", "invalid length"},
        {"*129\r\n", "128 words"},
        {"*1\r\n:", "expected '$'"},
        {"*1\r\n$1048577\r\n", "1 MiB"},
        {"*1\r\n$1\r\nabc", "CRLF"},
        {"GET \"k\n", "unbalanced"},
        {"GET \"k\"x\n", "unbalanced"},
        {"GET \"\\n\"\n", "escapes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_set_detail(cases[i][0]);
        check_invalid(cases[i][0], strlen(cases[i][0]), cases[i][1]);
    }
}

static void the_size_limits_are_exact(void)
{
    static char input[KV_MAX_REQUEST_SIZE];
    memset(input, 'x', KV_MAX_INLINE_SIZE);
    CHECK_EQ(kv_parse(input, KV_MAX_INLINE_SIZE - 1, &request), KV_PARTIAL);
    check_invalid(input, KV_MAX_INLINE_SIZE, "16 KiB");
    input[KV_MAX_INLINE_SIZE - 1] = '\n';
    CHECK_EQ(kv_parse(input, KV_MAX_INLINE_SIZE, &request), KV_COMPLETE);
    for (size_t word = 1; word < KV_MAX_WORDS; word++)
        input[2 * word - 1] = ' ';
    CHECK_EQ(kv_parse(input, KV_MAX_INLINE_SIZE, &request), KV_COMPLETE);
    input[2 * KV_MAX_WORDS - 1] = ' ';
    check_invalid(input, KV_MAX_INLINE_SIZE, "128 words");

    int size = sprintf(input, "*4\r\n");
    for (int word = 0; word < 3; word++)
        size += sprintf(input + size, "$1048576\r\n%1048576s\r\n", "");
    CHECK_EQ(kv_parse(input, (size_t)size, &request), KV_PARTIAL);
    size += sprintf(input + size, "$1048576\r\n");
    check_invalid(input, (size_t)size, "4 MiB");
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_request_is_complete_only_with_its_last_byte),
        TEST(a_bad_request_is_refused_with_its_cause),
        TEST(the_size_limits_are_exact),
    };
    return RUN_TESTS(tests);
}
