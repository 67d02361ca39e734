#include "lib/http/client/url.h"

#include <errno.h>
#include <string.h>

#include "support/test.h"

struct example {
    const char *given;
    const char *expected;
};

static struct arena arena;
static const char *why;

static struct url must_parse(const char *text, const struct url *base)
{
    struct url url;
    test_set_detail(text);
    CHECK_OK(url_parse(&url, text, base, false, &arena, &why));
    return url;
}

static void a_url_is_brought_to_one_spelling(void)
{
    static const struct example examples[] = {
        {"HTTP://Example.TEST", "http://example.test/"},
        {"  http://a:80?q#f ", "http://a/?q"},
        {"https://a:443/x ", "https://a/x"},
        {"https://a:80", "https://a:80/"},
        {"http://a:/", "http://a/"},
        {"http://a:01000#/x", "http://a:1000/"},
        {"http://[::FFFF:1.2.3.4]:8080/", "http://[::ffff:1.2.3.4]:8080/"},
        {"http://u:p@ss@a/@b", "http://a/@b"},
        {"http://a/b c/\xc3\xa9%2f?x=\"y z\"&p=/../",
         "http://a/b%20c/%C3%A9%2f?x=%22y%20z%22&p=/../"},
        {"http://a//b/./c/../d", "http://a//b/d"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        CHECK_TEXT(must_parse(examples[i].given, NULL).text, examples[i].expected);
    CHECK_TEXT(must_parse("http://[::1]/", NULL).host, "::1");
}

static void userinfo_becomes_basic_credentials(void)
{
    CHECK_TEXT(must_parse("http://Aladdin:open%20sesame@a", NULL).credentials,
               "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
    CHECK_TEXT(must_parse("http://me@a", NULL).credentials, "Basic bWU6");
    CHECK(!must_parse("http://@a", NULL).credentials);
}

static void a_bad_url_is_refused_with_its_fault(void)
{
    static const struct example examples[] = {
        {"", "http://"},
        {"a.test/x", "http://"},
        {"ftp://a/", "http://"},
        {"ws://a/", "http://"},
        {"http:/a", "http://"},
        {"http://", "no host"},
        {"http://:80/", "no host"},
        {"http://a/\r\nX: y", "control"},
        {"http://a/\t", "control"},
        {"http://a:0", "port"},
        {"http://a:65536", "port"},
        {"http://a:4294967376", "port"},
        {"http://a:8x", "port"},
        {"http://[::1]80", "port"},
        {"http://[::1", "IPv6"},
        {"http://[a.test]", "IPv6"},
        {"http://a b/", "character"},
        {"http://\xc3\xa9.test", "xn--"},
        {"http://a\\@b/", "backslash"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct url url;
        test_set_detail(examples[i].given);
        CHECK_EQ(url_parse(&url, examples[i].given, NULL, false, &arena, &why), -EINVAL);
        CHECK_CONTAINS(why, examples[i].expected);
    }
}

/* From RFC 3986, section 5.4. */
static void references_resolve_as_the_standard_shows(void)
{
    static const struct example examples[] = {
        {"g", "/b/c/g"},          {"./g", "/b/c/g"},
        {"g/", "/b/c/g/"},        {"/g", "/g"},
        {"?y", "/b/c/d;p?y"},     {"g?y", "/b/c/g?y"},
        {"#s", "/b/c/d;p?q"},     {";x", "/b/c/;x"},
        {"", "/b/c/d;p?q"},       {".", "/b/c/"},
        {"./", "/b/c/"},          {"..", "/b/"},
        {"../g", "/b/g"},         {"../..", "/"},
        {"../../../../g", "/g"},  {"/./g", "/g"},
        {"/../g", "/g"},          {"g.", "/b/c/g."},
        {"..g", "/b/c/..g"},      {"./g/.", "/b/c/g/"},
        {"g;x=1/../y", "/b/c/y"}, {"g?y/../x", "/b/c/g?y/../x"},
        {"g#s/../x", "/b/c/g"},
    };
    const struct url base = must_parse("http://a/b/c/d;p?q", NULL);
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        const struct url url = must_parse(examples[i].given, &base);
        CHECK_TEXT(url.target, examples[i].expected);
        CHECK(url_same_origin(&url, &base));
    }
    CHECK_TEXT(must_parse("//g", &base).text, "http://g/");
}

static void whatever_is_accepted_is_safe_to_send_and_parses_to_itself(void)
{
    static const char *const pieces[] = {"http://", "/", "/", ".", "..", "a",   ":", "8",    "@",
                                         "?",       "#", "%", " ", "[",  "::1", "]", "\xff", "\\"};
    struct test_rng rng = test_rng_new(0);
    for (size_t round = test_scaled(100000); round > 0; round--) {
        char text[128] = "";
        char *end = text;
        for (uint32_t count = test_rng_below(&rng, 12); count > 0; count--)
            end = stpcpy(end, pieces[test_rng_below(&rng, COUNT_OF(pieces))]);
        const struct url base = must_parse("https://h/x/y?z", NULL);
        struct url url;
        if (url_parse(&url, text, &base, false, &arena, &why) == 0) {
            CHECK(url.target[0] == '/' && !strpbrk(url.text, " #\xff"));
            CHECK_TEXT(must_parse(url.text, NULL).text, url.text);
        }
        test_set_detail("");
        arena_free(&arena);
    }
}

int main(void)
{
    const struct test tests[] = {
        TEST(a_url_is_brought_to_one_spelling),
        TEST(userinfo_becomes_basic_credentials),
        TEST(a_bad_url_is_refused_with_its_fault),
        TEST(references_resolve_as_the_standard_shows),
        TEST(whatever_is_accepted_is_safe_to_send_and_parses_to_itself),
    };
    return RUN_TESTS(tests);
}
