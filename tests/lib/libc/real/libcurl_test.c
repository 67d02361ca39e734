/* curl_easy_perform. The server shares the one worker, so a blocked thread would be a hang. */
#include <curl/curl.h>

#include "examples/origin.h"
#include "scoped.h"
#include "support/bodies.h"

struct download {
    const char *path;
    long timeout_ms;
    twill_chan *sizes; /* if set, the callback sends the size of each piece here */
    size_t received;
    CURLcode outcome;
};

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl fixes the type */
static size_t take_piece(char *bytes, size_t size, size_t count, void *arg)
{
    struct download *const download = arg;
    char expected[CURL_MAX_WRITE_SIZE];
    CHECK_LE(size * count, sizeof expected);
    fill_with_sequence(expected, size * count, download->received);
    CHECK_OK(memcmp(bytes, expected, size * count));
    download->received += size * count;
    if (download->sizes)
        send_int(download->sizes, (int)(size * count));
    return size * count;
}

static int perform(void *arg)
{
    struct download *const download = arg;
    char url[256];
    snprintf(url, sizeof url, "http://%s%s", origin.address, download->path);
    CURL *const easy = curl_easy_init();
    CHECK_OK(curl_easy_setopt(easy, CURLOPT_URL, url));
    CHECK_OK(curl_easy_setopt(easy, CURLOPT_PROXY, ""));
    CHECK_OK(curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L));
    CHECK_OK(curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, download->timeout_ms));
    CHECK_OK(curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_piece));
    CHECK_OK(curl_easy_setopt(easy, CURLOPT_WRITEDATA, download));
    download->outcome = curl_easy_perform(easy);
    curl_easy_cleanup(easy);
    return 0;
}

/* None is answered until all have been asked for. */
static void transfers_on_one_worker_overlap(void)
{
    origin_start();
    const int64_t threads = test_threads();
    struct download downloads[40];
    twill_fiber *fibers[COUNT_OF(downloads)];
    for (size_t i = 0; i < COUNT_OF(fibers); i++) {
        downloads[i] = (struct download){.path = "/after/40"};
        fibers[i] = must_spawn(perform, &downloads[i]);
    }
    for (size_t i = 0; i < COUNT_OF(fibers); i++) {
        CHECK_OK(must_join(fibers[i]));
        CHECK_EQ(downloads[i].outcome, CURLE_OK);
        CHECK_EQ(downloads[i].received, 40);
    }
    CHECK_LE(test_threads(), threads);
    origin_stop();
}

static void the_write_callback_may_wait(void)
{
    origin_start();
    struct download download = {.path = "/bytes/3000000", .sizes = must_make_chan(sizeof(int), 0)};
    twill_fiber *const fiber = must_spawn(perform, &download);
    for (int total = 0; total < 3000000;)
        total += recv_int(download.sizes);
    CHECK_OK(must_join(fiber));
    CHECK_EQ(download.outcome, CURLE_OK);
    CHECK_EQ(download.received, 3000000);
    twill_chan_free(download.sizes);
    origin_stop();
}

static void a_stalled_transfer_ends_at_its_scopes_deadline(void)
{
    SKIP_IF(curl_version_info(CURLVERSION_NOW)->version_num < 0x075400,
            "before 7.84, libcurl ignores a poll that fails");
    origin_start();
    /* On a slow machine, a deadline may pass before the request is made. */
    for (int64_t span = 30 * TWILL_MS; atomic_load(&origin.requests) == 0; span *= 2) {
        struct download download = {.path = "/never", .outcome = CURLE_FAILED_INIT};
        const twill_time deadline = twill_after(span);
        CHECK_EQ(run_until(deadline, perform, &download), -ETIMEDOUT);
        CHECK_GE(twill_now(), deadline);
        CHECK_NE(download.outcome, CURLE_OK);
    }
    POLL_UNTIL(atomic_load(&origin.hang_ups) > 0);
    origin_stop();
}

static void the_librarys_own_timeout_works(void)
{
    origin_start();
    struct download download = {.path = "/never", .timeout_ms = 30};
    CHECK_OK(perform(&download));
    CHECK_EQ(download.outcome, CURLE_OPERATION_TIMEDOUT);
    origin_stop();
}

int main(void)
{
    CHECK_OK(curl_global_init(CURL_GLOBAL_DEFAULT));
    const struct test tests[] = {
        TEST_WITHOUT_SPARES(transfers_on_one_worker_overlap, 1),
        TEST_WITHOUT_SPARES(the_write_callback_may_wait, 1),
        TEST_WITHOUT_SPARES(a_stalled_transfer_ends_at_its_scopes_deadline, 1),
        TEST_WITHOUT_SPARES(the_librarys_own_timeout_works, 1),
    };
    const int status = RUN_TESTS(tests);
    curl_global_cleanup();
    return status;
}
