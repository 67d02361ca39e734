/*
 * Fetches many URLs at once with libcurl, each in a fiber, and prints their status and size. It is
 * linked with libtwill-libc, so only the fiber waits in curl_easy_perform.
 */
#include <curl/curl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include <twill.h>

#define AT_ONCE 100
#define TIME_LIMIT_SECONDS 60L

static const char usage[] =
    "usage: fetch [--first] URL...\n"
    "Fetches up to 100 URLs at once, for up to 60 s each, and prints STATUS BYTES URL for each.\n"
    "With --first, the first that succeeds cancels the others.\n";

static bool first_only;
static twill_scope *fetches;
static atomic_int successes;

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl fixes the type */
static size_t count_bytes(char *bytes, size_t size, size_t count, void *total)
{
    (void)bytes;
    *(size_t *)total += size * count;
    return size * count;
}

/* Cancellation ends a wait, but a transfer from a fast server may never have to wait. */
static int stop_if_cancelled(void *unused, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)unused, (void)a, (void)b, (void)c, (void)d;
    return twill_cancelled();
}

static int fetch(void *url)
{
    CURL *const easy = curl_easy_init();
    if (!easy)
        return -ENOMEM;
    size_t total = 0;
    curl_easy_setopt(easy, CURLOPT_URL, (const char *)url);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, count_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &total);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, stop_if_cancelled);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, TIME_LIMIT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L); /* as in any program with threads */
    const CURLcode outcome = curl_easy_perform(easy);
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(easy);

    if (outcome != CURLE_OK) {
        fprintf(stderr, "fetch: %s: %s\n", (const char *)url,
                twill_cancelled() ? twill_strerror(-ECANCELED) : curl_easy_strerror(outcome));
        return 0;
    }
    printf("%ld %zu %s\n", status, total, (const char *)url);
    if (status < 400) {
        atomic_fetch_add(&successes, 1);
        if (first_only)
            twill_scope_cancel(fetches);
    }
    return 0;
}

static int fetch_all(void *urls)
{
    int result = twill_scope_open(&fetches, TWILL_SCOPE_OPTIONS(.limit = AT_ONCE));
    if (result < 0)
        return result;
    for (char **url = urls; *url && result == 0; url++)
        result = twill_scope_spawn(fetches, fetch, *url, TWILL_FOREVER);
    const int closed = twill_scope_close(fetches);
    return closed < 0 || result == -ECANCELED ? closed : result;
}

int main(int argc, char **argv)
{
    first_only = argc > 1 && strcmp(argv[1], "--first") == 0;
    const int skipped = first_only ? 2 : 1;
    if (argc <= skipped || argv[skipped][0] == '-') {
        fputs(usage, stderr);
        return 2;
    }
    const int result = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK
                           ? twill_run(fetch_all, argv + skipped, NULL)
                           : -ENOMEM;
    curl_global_cleanup();
    if (result < 0)
        fprintf(stderr, "fetch: %s\n", twill_strerror(result));
    return result < 0 || atomic_load(&successes) < (first_only ? 1 : argc - skipped);
}
