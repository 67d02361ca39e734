/* Forms, as a handler gets them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/http/server/form_decoder.h"
#include "raw.h"

#define PAIRS "application/x-www-form-urlencoded"
#define PARTS "multipart/form-data; boundary=b"
#define PART(parameters) "--b\r\nContent-Disposition: form-data; " parameters "\r\n\r\n"

/* Each field becomes "name=value(size,filename,type) ". */
static const char *describe(const twill_http_form_field *field, char *text, size_t size)
{
    text[0] = '\0';
    for (size_t at = 0; field->name && at < size; field++)
        at += (size_t)snprintf(text + at, size - at, "%s=%s(%zu,%s,%s) ", field->name, field->value,
                               field->size, field->filename ? field->filename : "-",
                               field->type ? field->type : "-");
    return text;
}

/* Expects the description of the fields, or after an error a part of the complaint. */
static void check_form(const char *type, const char *body, int result, const char *expected)
{
    struct arena arena = {NULL, 0, NULL};
    struct form form;
    char text[512];
    const int error = form_start(&form, &arena, type);
    test_set_detail(body);
    CHECK_EQ(error ? error : form_decode(&form, body, strlen(body)), result);
    test_set_detail("");
    if (result < 0)
        CHECK_CONTAINS(form.complaint, expected);
    else if (expected)
        CHECK_TEXT(describe(form.fields, text, sizeof text), expected);
    arena_free(&arena);
}

static void pairs_are_decoded_in_order(void)
{
    check_form(PAIRS, "", 0, "");
    check_form("Application/X-WWW-Form-Urlencoded ; charset=UTF-8", "a+b=%41+%2B=&&c&=%&a+b=x%00y&",
               0, "a b=A +=(4,-,-) c=(0,-,-) =%(1,-,-) a b=x(3,-,-) ");
    check_form(PAIRS, "admin%00x=1", -EBADMSG, "NUL");
}

static void parts_keep_their_bytes(void)
{
    check_form(PARTS, "--b--\r\n", 0, "");
    check_form(PARTS,
               PART("name=\"a\"") "%41+\r\n-b\n--b\r\n\r\n" PART(
                   "name=\"f\"; filename=\"\"\r\nContent-Type: a/b") "\r\n--b--\r\n",
               0, "a=%41+\r\n-b\n--b\r\n(14,-,-) f=(0,,a/b) ");
    check_form(
        "Multipart/Form-Data; charset=x; BOUNDARY=\"b; c\"",
        "before\r\n--b; c \r\ncontent-disposition:FORM-DATA;\r\n name=a\r\n\r\n--b; c--after", 0,
        "a=(0,-,-) ");
}

static void names_are_read_as_each_kind_of_client_writes_them(void)
{
    check_form(PARTS, PART("name=\"a%22%0D%0A%41\"; filename=\"C:\\d; name=e\\\"") "\r\n--b--", 0,
               "a\"\r\n%41=(0,C:\\d; name=e\\,-) ");
    check_form(PARTS, PART("filename=\"a\\\"b\\\"\"; name=\"\xc3\xa9\"") "\r\n--b--", 0,
               "\xc3\xa9=(0,a\"b\",-) ");
    check_form(PARTS, PART("name=a; filename=b.txt; filename*=utf-8''b.txt") "\r\n--b--", 0,
               "a=(0,b.txt,-) ");
}

static void a_malformed_form_is_refused_with_its_cause(void)
{
    check_form(NULL, "", -EMEDIUMTYPE, "Content-Type");
    check_form(PAIRS "x", "", -EMEDIUMTYPE, "Content-Type");
    check_form("multipart/form-data", "", -EBADMSG, "no boundary");
    check_form(PARTS "; boundary=c", "", -EBADMSG, "no boundary");
    check_form(PARTS "0123456789012345678901234567890123456789012345678901234567890123456789", "",
               -EBADMSG, "no boundary");
    check_form(PARTS, "", -EBADMSG, "does not have the boundary");
    check_form(PARTS, "--bb\r\n", -EBADMSG, "more after it");
    check_form(PARTS, PART("name=a") "x", -EBADMSG, "ends before");
    check_form(PARTS, PART("name=a") "x\r\n--b", -EBADMSG, "ends before");
    check_form(PARTS, "--b\r\nA: b\r\n--b--", -EBADMSG, "do not end");
    check_form(PARTS, "--b\r\nA b\r\n\r\n\r\n--b--", -EBADMSG, "headers are malformed");
    check_form(PARTS, "--b\r\n\r\nx\r\n--b--", -EBADMSG, "missing");
    check_form(PARTS, PART("filename=a") "\r\n--b--", -EBADMSG, "missing");
    check_form(PARTS, PART("name=\"a") "\r\n--b--", -EBADMSG, "malformed");
    check_form(PARTS, PART("name=a; name=b") "\r\n--b--", -EBADMSG, "malformed");
    check_form(PARTS, PART("name=a\r\nContent-Disposition: x") "\r\n--b--", -EBADMSG, "repeated");
}

static void check_repeated(const char *type, const char *start, const char *unit, size_t count,
                           int result, const char *complaint)
{
    char *const body = malloc(strlen(start) + count * strlen(unit) + sizeof "\r\n--b--");
    CHECK(body != NULL);
    char *end = stpcpy(body, start);
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, unit);
    stpcpy(end, strcmp(type, PARTS) == 0 ? "\r\n--b--" : "");
    check_form(type, body, result, complaint);
    free(body);
}

static void fields_and_their_headers_are_bounded(void)
{
    check_repeated(PAIRS, "", "a&", TWILL_HTTP_MAX_FORM_FIELDS, 0, NULL);
    check_repeated(PAIRS, "", "a&", TWILL_HTTP_MAX_FORM_FIELDS + 1, -EMSGSIZE, "too many");
    check_repeated(PARTS, "", "\r\n" PART("name=a"), TWILL_HTTP_MAX_FORM_FIELDS, 0, NULL);
    check_repeated(PARTS, "", "\r\n" PART("name=a"), TWILL_HTTP_MAX_FORM_FIELDS + 1, -EMSGSIZE,
                   "too many");
    check_repeated(PARTS, "--b\r\n", "a:\r\n", 5000, -EMSGSIZE, "too large");
    check_repeated(PARTS, PART("name=a"), "\r\n--", test_scaled(2000000), 0, NULL);
}

static int answer_with_fields(twill_http_request *request, void *arg)
{
    (void)arg;
    const twill_http_form_field *fields;
    const int count = twill_http_read_form(request, &fields);
    if (count < 0)
        return count;
    int found = 0;
    for (const twill_http_form_field *at = fields; (at = twill_http_form_find(at, "a")); at++)
        found++;
    char text[512];
    return twill_http_respond_text(request, 200, "%d of %d: %s", found, count,
                                   describe(fields, text, sizeof text));
}

static void start_site(struct raw_site *site)
{
    raw_make(site, NULL);
    CHECK_OK(twill_http_route(site->server, "POST /", answer_with_fields, NULL));
    raw_serve(site);
}

static void a_client_hears_why_its_form_was_refused(void)
{
    struct raw_site site;
    start_site(&site);
    raw_hear_refusal(raw_open(&site, HEAD_OF("POST /") "Expect: 100-continue\r\n" CHUNKED), 415,
                     "not that of a form");
    raw_hear_refusal(raw_open(&site, "POST / HTTP/1.0\r\nContent-Type: " PARTS "\r\n\r\n"), 400,
                     "does not have the boundary");
    raw_finish(&site, NULL);
}

static void check_curl(const struct raw_site *site, const char *option, const char *first,
                       const char *second, const char *expected)
{
    static struct test_child curl;
    test_exec(&curl, (const char *const[]){"curl", "-q", "-sS", "--noproxy", "*", option, first,
                                           option, second, site->address, NULL});
    CHECK_EXIT(&curl, 0);
    CHECK_TEXT(curl.out, expected);
}

static void forms_that_curl_sends_are_read(void)
{
    char path[] = "/tmp/twill-form-XXXXXX";
    char upload[96];
    const int fd = mkstemp(path);
    CHECK_EQ(write(fd, "one\r\n--\0two", 11), 11);
    CHECK_OK(close(fd));
    snprintf(upload, sizeof upload, "a=@%s;filename=x\"y\\z;type=image/png", path);
    struct raw_site site;
    start_site(&site);
    check_curl(&site, "--data-urlencode", "a=1 & 2", "A=\xc3\xa9",
               "1 of 2: a=1 & 2(5,-,-) A=\xc3\xa9(2,-,-) ");
    check_curl(&site, "-F", "a=b c", upload,
               "2 of 2: a=b c(3,-,-) a=one\r\n--(11,x\"y\\z,image/png) ");
    raw_finish(&site, NULL);
    CHECK_OK(unlink(path));
}

int main(void)
{
    const struct test tests[] = {
        TEST(pairs_are_decoded_in_order),
        TEST(parts_keep_their_bytes),
        TEST(names_are_read_as_each_kind_of_client_writes_them),
        TEST(a_malformed_form_is_refused_with_its_cause),
        TEST(fields_and_their_headers_are_bounded),
        FIBER_TEST(a_client_hears_why_its_form_was_refused, 2),
        FIBER_TEST(forms_that_curl_sends_are_read, 2),
    };
    return RUN_TESTS(tests);
}
