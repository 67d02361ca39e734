#include "examples/origin.h"

static struct program fetch;

/* None is answered until all have been asked for. */
static void the_program_fetches_its_urls_at_once(void)
{
    SKIP_UNDER_QEMU();
    origin_start();
    program_start(&fetch, "'%s/fetch' $(seq -f http://%s/%%g/after/80 80) http://%s/bytes/3000000",
                  TWILL_EXAMPLES_DIR, origin.address, origin.address);
    CHECK_CONTAINS(program_finish(&fetch, 0), "200 3000000 http://");
    int answers = 0;
    for (const char *at = fetch.rest; (at = strstr(at, "200 80 http://")); at++)
        answers++;
    CHECK_EQ(answers, 80);
    origin_stop();
}

static void the_first_answer_can_cancel_the_rest(void)
{
    SKIP_UNDER_QEMU();
    origin_start();
    program_start(&fetch, "'%s/fetch' --first http://%s/never http://%s/after/2",
                  TWILL_EXAMPLES_DIR, origin.address, origin.address);
    CHECK_CONTAINS(program_finish(&fetch, 0), "/never: Operation canceled");
    CHECK_CONTAINS(fetch.rest, "200 2 http://");
    origin_stop();
}

static void cancellation_stops_a_transfer_that_never_waits(void)
{
    SKIP_UNDER_QEMU();
    origin_start();
    program_start(&fetch, "'%s/fetch' --first http://%s/endless http://%s/after/2",
                  TWILL_EXAMPLES_DIR, origin.address, origin.address);
    CHECK_CONTAINS(program_finish(&fetch, 0), "/endless: Operation canceled");
    origin_stop();
}

static void a_failure_names_its_url_and_cause(void)
{
    SKIP_UNDER_QEMU();
    program_start(&fetch, "'%s/fetch' nonsense://127.0.0.1/", TWILL_EXAMPLES_DIR);
    CHECK_TEXT(program_finish(&fetch, 1), "fetch: nonsense://127.0.0.1/: Unsupported protocol\n");
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(the_program_fetches_its_urls_at_once, 1),
        FIBER_TEST(the_first_answer_can_cancel_the_rest, 1),
        FIBER_TEST(cancellation_stops_a_transfer_that_never_waits, 1),
        FIBER_TEST(a_failure_names_its_url_and_cause, 1),
    };
    return RUN_TESTS(tests);
}
