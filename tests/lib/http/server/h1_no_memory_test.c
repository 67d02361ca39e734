/* Each allocation of an HTTP/1 exchange fails in turn: alone, and with all those after it. */
#include <stdio.h>
#include <string.h>

#include "raw.h"

static long countdown; /* the allocation that takes it to 0 fails */
static bool keeps_failing;
static bool has_failed;
static long live_blocks;

static bool fails(void)
{
    const bool is_due = countdown > 0 && --countdown == 0;
    has_failed |= is_due;
    return is_due || (has_failed && keeps_failing);
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker fixes the names */
void *__real_http_alloc(size_t size);
void *__wrap_http_alloc(size_t size);
void *__real_http_calloc(size_t count, size_t size);
void *__wrap_http_calloc(size_t count, size_t size);
void __real_http_free(void *block);
void __wrap_http_free(void *block);

void *__wrap_http_alloc(size_t size)
{
    return fails() ? NULL : counted(__real_http_alloc(size));
}

void *__wrap_http_calloc(size_t count, size_t size)
{
    return fails() ? NULL : counted(__real_http_calloc(count, size));
}

void __wrap_http_free(void *block)
{
    live_blocks -= block != NULL;
    __real_http_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static int use_much_memory(twill_http_request *request, void *arg)
{
    (void)arg;
    const twill_http_form_field *fields;
    const char *const joined = twill_http_header(request, "a");
    int error = twill_http_read_form(request, &fields);
    if (error < 0 || (error = twill_http_add_header(request, "B", joined)) ||
        (error = twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH)) ||
        (error = twill_http_write(request, fields->value, fields->size)))
        return error;
    return twill_http_add_trailer(request, "C", twill_http_trailers(request)->value);
}

static int exchange(void *is_whole)
{
    static char text[40000];
    const long due = countdown;
    countdown = 0;
    struct raw_site site;
    raw_make(&site, NULL);
    CHECK_OK(twill_http_route(site.server, "/{x}", use_much_memory, NULL));
    raw_serve(&site);
    countdown = due;

    /* Each %0Nd is N bytes, so that every part outgrows the room that it starts with. */
    const int size = snprintf(
        text, sizeof text,
        HEAD_OF(
            "PUT /%%2F%01500d?%01500d") "A: %03000d\r\nA: %03000d\r\nConnection: close\r\n"
                                        "Content-Type: multipart/form-data; boundary=b\r\n" CHUNKED
                                        "%x\r\n--b\r\nContent-Disposition:form-data;name=%"
                                        "02000d\r\n\r\n%09000d\r\n--b--\r\n"
                                        "0\r\nT: %05000d\r\n\r\n",
        1, 2, 3, 4, 11051, 5, 6, 7);
    twill_io *const io = raw_open(&site, "");
    (void)twill_write(io, text, (size_t)size, TWILL_FOREVER);
    char *end = text;
    for (ssize_t count; (count = twill_read(io, end, 1000, TWILL_FOREVER)) > 0;)
        end += count;
    *end = '\0';
    const bool looks_whole = strncmp(text, "HTTP/1.1 200", 12) == 0 && strstr(text, "\r\n0\r\n") &&
                             strcmp(end - 4, "\r\n\r\n") == 0;
    if (looks_whole)
        CHECK(strstr(text, "03, 00") && strstr(text, "06\r\n0\r\nC: 00") && strstr(text, "07\r\n"));
    else
        CHECK(!*text || strncmp(text, "HTTP/1.1 200", 12) == 0 ||
              strncmp(text, "HTTP/1.1 50", 11) == 0);
    *(bool *)is_whole = looks_whole;
    twill_close(io);

    const bool did_fail = has_failed;
    countdown = 0;
    has_failed = false;
    raw_hear_refusal(raw_open(&site, "GET /hello HTTP/1.0\r\n\r\n"), 200, "hello");
    raw_finish(&site, NULL);
    return did_fail;
}

static void no_failure_leaks_or_passes_for_success(void)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        keeps_failing = seed % 2;
        bool is_whole = false;
        long turn = 0;
        int did_fail;
        do {
            countdown = ++turn;
            did_fail = twill_simulate(exchange, &is_whole, seed);
            CHECK_GE(did_fail, 0);
            CHECK_EQ(live_blocks, 0);
        } while (did_fail);
        CHECK(is_whole);
        CHECK_GE(turn, 12);
    }
}

int main(void)
{
    const struct test tests[] = {TEST(no_failure_leaks_or_passes_for_success)};
    return RUN_TESTS(tests);
}
