/* The client against nginx, which each test starts on loopback, in each version of HTTP. */
#include <stdlib.h>
#include <unistd.h>

#include <twill/process.h>

#include "../../tls/certificates.h"
#include "calls.h"

enum { LINES = 100000 };

static const char configuration[] =
    "daemon off; user root; pid nginx.pid; error_log stderr crit; events {}\n"
    "http {\n"
    "  access_log off; root .; gzip on; gzip_types text/plain; client_max_body_size 1k;\n"
    "  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;\n"
    "  uwsgi_temp_path .; scgi_temp_path .;\n"
    "  server {\n"
    "    listen %s %s %s; ssl_certificate good.pem; ssl_certificate_key good.pem;\n"
    "    keepalive_requests %d; keepalive_timeout %s;\n"
    "    location = /count { return 200 $connection_requests; }\n"
    "    location = /ok { return 200 ok; }\n"
    "    location = /moved { return 302 /ok; }\n"
    "  }\n"
    "}\n";

static const char *program;
static unsigned way;
static twill_process *nginx;
static twill_http_client *client;
static char origin[JOINED_ROOM];
static char lines[LINES * sizeof "99999\n"];

static void start_nginx(int keepalive_requests, const char *keepalive_timeout)
{
    twill_io *listener = NULL;
    char address[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_listen(&listener, "127.0.0.1:0"));
    CHECK_OK(twill_io_local_address(listener, address, sizeof address));
    (void)join_texts(origin, way & TLS ? "https://" : "http://", address);
    FILE *const file = fopen("nginx.conf", "w");
    CHECK(file);
    fprintf(file, configuration, address, way & TLS ? "ssl" : "", way & H2 ? "http2" : "",
            keepalive_requests, keepalive_timeout);
    CHECK_OK(fclose(file));
    /* It inherits the listener, so there is no race for the port and no start to wait for. */
    /* The time limit is for a test that aborts, and so does not end it. */
    const char *const argv[] = {"timeout", "300",        program, "-p",     ".",
                                "-c",      "nginx.conf", "-e",    "stderr", NULL};
    const char *const environment[] = {"NGINX=0;", NULL};
    CHECK_OK(twill_process_start(
        &nginx, argv,
        TWILL_PROCESS_OPTIONS(.input = listener, .environment = environment, .own_group = 1),
        TWILL_FOREVER));
    CHECK_OK(twill_close(listener));
}

static int run_body(void *test)
{
    client = make_client_for(way, 0);
    ((const struct test *)test)->body();
    twill_http_client_free(client);
    CHECK_OK(twill_process_kill(nginx, SIGTERM));
    CHECK_OK(twill_process_wait(nginx, NULL, TWILL_FOREVER));
    twill_process_free(nginx);
    (void)unlink("nginx.pid");
    return unlink("nginx.conf");
}

static void run_one_way(const struct test *test)
{
    SKIP_IF(!program, "nginx is not installed");
    way = test->parameter;
    CHECK_OK(twill_run(run_body, (void *)test, TWILL_OPTIONS(.workers = 4)));
}

static void a_connection_is_kept_through_a_redirect_until_the_server_retires_it(void)
{
    start_nginx(4, "60s");
    twill_http_response *const response = must_fetch(client, JOINED(origin, "/moved"), NULL);
    CHECK_TEXT(twill_http_response_version(response), way & H2 ? "HTTP/2" : "HTTP/1.1");
    CHECK_TEXT(twill_http_response_url(response), JOINED(origin, "/ok"));
    expect_answer(response, 200, "ok");
    expect_body(client, JOINED(origin, "/count"), NULL, "3");
    expect_body(client, JOINED(origin, "/count"), NULL, "4");
    expect_body(client, JOINED(origin, "/count"), FETCH(.method = "POST"), "1");
}

static void gzip_is_decoded_unless_the_caller_takes_charge(void)
{
    start_nginx(100, "60s");
    const char *const url = JOINED(origin, "/lines");
    expect_body(client, url, NULL, lines);
    expect_failure(client, url, FETCH(.max_decoded = 1000), -EMSGSIZE, "max_decoded");
    expect_answer(must_fetch(client, url, FETCH(.headers = FIELDS({"Range", "bytes=2-4"}))), 206,
                  "1\n2");
    twill_http_response *const response =
        must_fetch(client, url, FETCH(.headers = FIELDS({"Accept-Encoding", "gzip"})));
    CHECK_TEXT(twill_http_response_header(response, "Content-Encoding"), "gzip");
    twill_http_response_free(response);
}

static void check_coding(const twill_http_fetch_options *options, const char *coding,
                         int64_t length)
{
    twill_http_response *const response = must_fetch(client, JOINED(origin, "/lines"), options);
    const char *const given = twill_http_response_header(response, "Content-Encoding");
    CHECK_TEXT(given ? given : "none", coding);
    CHECK_EQ(twill_http_response_body_length(response), length);
    twill_http_response_free(response);
}

static void a_head_looks_like_its_get_and_a_proxy_can_do_without_decoding(void)
{
    start_nginx(100, "60s");
    check_coding(NULL, "none", TWILL_HTTP_UNKNOWN_LENGTH);
    check_coding(FETCH(.method = "HEAD"), "none", 0);
    expect_body(client, JOINED(origin, "/lines"), FETCH(.method = "HEAD"), "");
    check_coding(FETCH(.no_decoding = 1), "none", (int64_t)strlen(lines));
    check_coding(FETCH(.no_decoding = 1, .headers = FIELDS({"Accept-Encoding", "gzip"})), "gzip",
                 TWILL_HTTP_UNKNOWN_LENGTH);
}

static void a_post_works_after_the_servers_idle_timeout(void)
{
    start_nginx(100, "1ms");
    /* Nothing shows when nginx closes, but once it has timed out a later connection it has. */
    expect_body(client, JOINED(origin, "/ok"), NULL, "ok");
    twill_http_client *const witness = make_client_for(way, 0);
    expect_body(witness, JOINED(origin, "/ok"), NULL, "ok");
    for (char count = 0; count != '1';) {
        CHECK_OK(twill_sleep(10 * TWILL_MS));
        twill_http_response *const response = must_fetch(witness, JOINED(origin, "/count"), NULL);
        CHECK_EQ(twill_http_response_read(response, &count, 1), 1);
        twill_http_response_free(response);
    }
    twill_http_client_free(witness);
    expect_body(client, JOINED(origin, "/count"), FETCH(.method = "POST"), "1");
}

static void a_body_that_is_too_large_gets_its_413(void)
{
    static const char large[16 << 20];
    start_nginx(100, "60s");
    twill_http_response *const response =
        must_fetch(client, JOINED(origin, "/ok"), FETCH(.body = large, .body_size = sizeof large));
    CHECK_EQ(twill_http_response_status(response), 413);
    twill_http_response_free(response);
    expect_body(client, JOINED(origin, "/ok"), NULL, "ok");
}

static int get_some(void *unused)
{
    (void)unused;
    for (int i = 0; i < 10; i++)
        expect_body(client, JOINED(origin, "/ok"), NULL, "ok");
    return 0;
}

static void no_request_is_lost_as_the_server_retires_busy_connections(void)
{
    start_nginx(20, "60s");
    run_crowd(50, get_some, NULL);
}

static int upload_some(void *unused)
{
    (void)unused;
    for (int i = 0; i < 4; i++) {
        twill_http_upload *upload = NULL;
        twill_http_response *response = NULL;
        CHECK_OK(twill_http_upload_begin(client, &upload, JOINED(origin, "/ok"), NULL, 2,
                                         in_a_minute()));
        /* nginx may answer without reading. */
        (void)twill_http_upload_write(upload, "h", 1);
        (void)twill_http_upload_write(upload, "i", 1);
        CHECK_OK(twill_http_upload_finish(upload, &response, NULL));
        expect_answer(response, 200, "ok");
    }
    return 0;
}

static void uploads_get_through_however_soon_connections_are_retired(void)
{
    start_nginx(1, "60s");
    run_crowd(80, upload_some, NULL);
}

int main(void)
{
    const char *const places[] = {UNPACKED_NGINX, "/usr/sbin/nginx", "/usr/bin/nginx"};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        program = access(places[i], X_OK) == 0 ? places[i] : program;
    certificates_make();
    for (int i = 0, size = 0; i < LINES; i++)
        size += sprintf(lines + size, "%d\n", i);
    FILE *const file = fopen("lines", "w");
    CHECK(file && fputs(lines, file) >= 0 && fclose(file) == 0);
    const struct test tests[] = {
        EACH_WAY(a_connection_is_kept_through_a_redirect_until_the_server_retires_it),
        EACH_WAY(gzip_is_decoded_unless_the_caller_takes_charge),
        EACH_WAY(a_head_looks_like_its_get_and_a_proxy_can_do_without_decoding),
        EACH_WAY(a_post_works_after_the_servers_idle_timeout),
        EACH_WAY(a_body_that_is_too_large_gets_its_413),
        EACH_WAY(no_request_is_lost_as_the_server_retires_busy_connections),
        WAY(uploads_get_through_however_soon_connections_are_retired, "/h2", H2),
    };
    const int result = RUN_TESTS(tests);
    CHECK_OK(unlink("lines"));
    certificates_remove();
    return result;
}
