#include "examples/origin.h"
#include "fetch/transfer.h"

static struct program fetch;

static int fetch_never(void *deadline)
{
    char url[256];
    snprintf(url, sizeof url, "http://%s/never", origin.address);
    CURL *easy = curl_easy_init();
    CHECK_OK(curl_easy_setopt(easy, CURLOPT_URL, url));
    CHECK_OK(curl_easy_setopt(easy, CURLOPT_PROXY, ""));
    CURLcode outcome = CURLE_OK;
    const int result = transfer(easy, &outcome, *(const twill_time *)deadline);
    curl_easy_cleanup(easy);
    return result;
}

/* The server shares the one worker, so nothing here can be blocking a thread. */
static void cancelling_a_fiber_stops_its_transfer_and_no_other(void)
{
    origin_start();
    twill_time forever = TWILL_FOREVER;
    twill_fiber *fibers[10];
    for (size_t i = 0; i < COUNT_OF(fibers); i++)
        fibers[i] = must_spawn(fetch_never, &forever);
    POLL_UNTIL(atomic_load(&origin.requests) == COUNT_OF(fibers));
    for (int i = 0; i < (int)COUNT_OF(fibers); i++) {
        CHECK_EQ(atomic_load(&origin.hang_ups), i);
        twill_cancel(fibers[i]);
        CHECK_EQ(must_join(fibers[i]), -ECANCELED);
        POLL_UNTIL(atomic_load(&origin.hang_ups) > i);
    }
    CHECK_EQ(fetch_never(&(twill_time){twill_after(20 * TWILL_MS)}), -ETIMEDOUT);
    origin_stop();
}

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

static void a_failure_names_its_url_and_cause(void)
{
    SKIP_UNDER_QEMU();
    program_start(&fetch, "'%s/fetch' nonsense://127.0.0.1/", TWILL_EXAMPLES_DIR);
    CHECK_TEXT(program_finish(&fetch, 1), "fetch: nonsense://127.0.0.1/: Unsupported protocol\n");
}

int main(void)
{
    CHECK_OK(curl_global_init(CURL_GLOBAL_DEFAULT));
    const struct test tests[] = {
        FIBER_TEST(cancelling_a_fiber_stops_its_transfer_and_no_other, 1),
        FIBER_TEST(the_program_fetches_its_urls_at_once, 1),
        FIBER_TEST(the_first_answer_can_cancel_the_rest, 1),
        FIBER_TEST(a_failure_names_its_url_and_cause, 1),
    };
    const int status = RUN_TESTS(tests);
    curl_global_cleanup();
    return status;
}
