#include "io/net/address.h"

#include "io/fixtures.h"

static void a_literal_is_written_as_it_was_read(void)
{
    static const char *const texts[] = {
        "127.0.0.1:80", "0.0.0.0:0",     "[::1]:65535", "[fe80::1%7]:1",
        "unix:/a b:80", "unix:relative", "unix:@name",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct endpoint endpoint;
        char text[TWILL_ADDRESS_SIZE];
        test_set_detail(texts[i]);
        CHECK_OK(address_parse(&endpoint, texts[i]));
        CHECK_EQ(endpoint.kind, HOST_LITERAL);
        CHECK_EQ(address_format(&endpoint.address, text, strlen(texts[i])), -ENOSPC);
        CHECK_OK(address_format(&endpoint.address, text, strlen(texts[i]) + 1));
        CHECK_TEXT(text, texts[i]);
    }
}

static void names_and_omitted_hosts_are_told_apart(void)
{
    struct endpoint endpoint;
    CHECK_OK(address_parse(&endpoint, "db_1.3-a.test.:5432"));
    CHECK_EQ(endpoint.kind, HOST_NAMED);
    CHECK_TEXT(endpoint.name, "db_1.3-a.test.");
    CHECK_EQ(endpoint.port, 5432);
    CHECK_OK(address_parse(&endpoint, ":80"));
    CHECK_EQ(endpoint.kind, HOST_OMITTED);
}

static void a_malformed_address_is_refused(void)
{
    static const char *const texts[] = {
        "",
        ":",
        "80",
        "a",
        "a:",
        "a:65536",
        "a:-1",
        "a:+1",
        "a:0x50",
        "a:80 ",
        "a:http",
        " a:80",
        "a b:80",
        "a..b:80",
        ".:80",
        "::1:80",
        "[::1]",
        "[::1:80",
        "[]:80",
        "[:80",
        "[a]:80",
        "[::1]x:80",
        "[::1%]:80",
        "[1.2.3.4]:1",
        "1.2.3:80",
        "1:80",
        "256.0.0.1:1",
        "010.0.0.1:1",
        "0x7f000001:1",
        "http://a:80",
        "unix:",
        "unix:@",
        "a:99999999999999999999",
    };
    struct endpoint endpoint;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        test_set_detail(texts[i]);
        CHECK_EQ(address_parse(&endpoint, texts[i]), -EINVAL);
    }
    twill_io *io = NULL;
    CHECK_EQ(twill_listen(&io, "127.0.0.1:65536"), -EINVAL);
    CHECK_EQ(twill_bind(&io, NULL, NULL), -EINVAL);
    CHECK_EQ(twill_connect(&io, "127.0.0.1", TWILL_FOREVER), -EINVAL);
}

static void lengths_are_held_to_their_limits(void)
{
    struct endpoint endpoint;
    char text[512];
    snprintf(text, sizeof text, "unix:%0107d", 0);
    CHECK_OK(address_parse(&endpoint, text));
    snprintf(text, sizeof text, "unix:%0108d", 0);
    CHECK_EQ(address_parse(&endpoint, text), -ENAMETOOLONG);
    snprintf(text, sizeof text, "%063d.%063d.%063d.a%060d.:1", 0, 0, 0, 0);
    CHECK_OK(address_parse(&endpoint, text));
    snprintf(text, sizeof text, "%063d.%063d.%063d.a%061d:1", 0, 0, 0, 0);
    CHECK_EQ(address_parse(&endpoint, text), -EINVAL);
    snprintf(text, sizeof text, "a%063d:1", 0);
    CHECK_EQ(address_parse(&endpoint, text), -EINVAL);
    snprintf(text, sizeof text, "[%0400d]:1", 0);
    CHECK_EQ(address_parse(&endpoint, text), -EINVAL);
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_literal_is_written_as_it_was_read),
        TEST(names_and_omitted_hosts_are_told_apart),
        TEST(a_malformed_address_is_refused),
        TEST(lengths_are_held_to_their_limits),
    };
    return RUN_TESTS(tests);
}
