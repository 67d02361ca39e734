/* Clients that leave, and servers that stop. */
#include <string.h>
#include <sys/resource.h>

#include "raw.h"
#include "support/bodies.h"

static void a_handler_is_cancelled_when_its_client_vanishes(void)
{
    static const char *const requests[] = {ASK("GET /hold"),
                                           HEAD_OF("PUT /hold") "Content-Length: 0\r\n\r\n"};
    struct raw_site site;
    raw_start(&site, NULL);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        twill_io *const io = raw_open(&site, requests[i]);
        raw_await_handler(&site);
        twill_close(io);
        raw_check_log(&site, 503, -ECANCELED);
    }
    raw_finish(&site, NULL);
}

static int read_hold_and_stream(twill_http_request *request, void *site)
{
    const char *body;
    const ssize_t size = twill_http_read_all(request, &body);
    int error = size < 0 ? (int)size : raw_hold(site);
    if (error || (error = twill_http_begin(request, 200, NULL, size)))
        return error;
    return twill_http_write(request, body, (size_t)size);
}

static void start_with_reader(struct raw_site *site)
{
    raw_make(site, NULL);
    CHECK_OK(twill_http_route(site->server, "/read", read_hold_and_stream, site));
    raw_serve(site);
}

static void a_handler_that_has_read_its_body_is_cancelled_too(void)
{
    struct raw_site site;
    start_with_reader(&site);
    twill_io *const io = raw_open(&site, HEAD_OF("PUT /read") CHUNKED "1\r\nx\r\n0\r\n\r\n");
    raw_await_handler(&site);
    twill_close(io);
    raw_check_log(&site, 503, -ECANCELED);
    raw_finish(&site, NULL);
}

static void a_client_that_closes_only_its_own_side_gets_every_answer(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, ASK("GET /hold") ASK("GET /hello") ASK("GET /hold"));
    CHECK_OK(twill_shutdown(io, SHUT_WR, TWILL_FOREVER));
    for (int i = 0; i < 2; i++) {
        /* Give the server time to probe, with the first byte of the response. It need not. */
        (void)raw_has_input(io, twill_after(100 * TWILL_MS));
        twill_sem_release(&site.released, 1);
        raw_hear_reply(io, 200, "held");
        if (i == 0)
            raw_hear_reply(io, 200, "hello");
    }
    raw_hear_end(io);
    raw_finish(&site, io);
}

static void a_probe_is_not_followed_by_a_needless_continue(void)
{
    struct raw_site site;
    start_with_reader(&site);
    twill_io *const io = raw_open(&site, HEAD_OF("PUT /read") "Expect: 100-continue\r\n" CHUNKED
                                                              "1\r\nx\r\n0\r\n\r\n");
    CHECK_OK(twill_shutdown(io, SHUT_WR, TWILL_FOREVER));
    raw_await_handler(&site);
    CHECK_OK(twill_sleep(TWILL_SEC));
    twill_sem_release(&site.released, 1);
    /* If the network split the request, the server did have to ask for the body. */
    raw_hear(io, "HTTP/1.1 ");
    char digit;
    CHECK_EQ(twill_read(io, &digit, 1, TWILL_FOREVER), 1);
    if (digit == '1')
        raw_hear(io, "00 Continue\r\n\r\nHTTP/1.1 2");
    raw_hear(io, "00 OK\r\n");
    raw_finish(&site, io);
}

static int hold_between_chunks(twill_http_request *request, void *site)
{
    int error = twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH);
    if (error || (error = twill_http_write(request, "a", 1)) ||
        (error = twill_http_flush(request)) || (error = raw_hold(site)))
        return error;
    return twill_http_write(request, "b", 1);
}

static twill_io *start_between_chunks(struct raw_site *site)
{
    raw_make(site, NULL);
    CHECK_OK(twill_http_route(site->server, "/parts", hold_between_chunks, site));
    raw_serve(site);
    twill_io *const io = raw_open(site, ASK("GET /parts"));
    raw_hear_head(io, 200);
    raw_hear(io, "1\r\na\r\n");
    return io;
}

static void a_handler_that_waits_between_chunks_is_cancelled_too(void)
{
    struct raw_site site;
    twill_close(start_between_chunks(&site));
    raw_check_log(&site, 200, -ECANCELED);
    raw_finish(&site, NULL);
}

static void probes_between_chunks_are_six_leading_zeros_at_most(void)
{
    struct raw_site site;
    twill_io *const io = start_between_chunks(&site);
    CHECK_OK(twill_shutdown(io, SHUT_WR, TWILL_FOREVER));
    CHECK_OK(twill_sleep(1000 * TWILL_SEC));
    twill_sem_release(&site.released, 1);
    raw_hear(io, "0000001\r\nb\r\n0\r\n\r\n");
    raw_finish(&site, io);
}

static void a_request_that_comes_during_a_slow_one_loses_no_byte(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, ASK("GET /hold"));
    CHECK_OK(twill_sleep(TWILL_SEC));
    raw_say(io, HEAD_OF("PUT /echo") "Content-Length: 2\r\n\r\nab");
    CHECK_OK(twill_sleep(TWILL_SEC));
    twill_sem_release(&site.released, 1);
    raw_hear_reply(io, 200, "held");
    raw_hear_reply(io, 200, "ab");
    raw_finish(&site, io);
}

static void a_stop_closes_idle_connections_and_lets_requests_finish(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const idle = raw_open(&site, ASK("GET /hello"));
    raw_hear_reply(idle, 200, "hello");
    twill_io *const busy = raw_open(&site, ASK("GET /hold"));
    raw_await_handler(&site);
    twill_io *const sending = raw_open(&site, HEAD_OF("PUT /stream") "Content-Length: 1\r\n\r\n");
    raw_hear_head(sending, 200);

    twill_http_stop(site.server, TWILL_FOREVER);
    raw_hear_end(idle);
    twill_sem_release(&site.released, 1);
    raw_hear_refusal(busy, 200, "held");
    raw_say(sending, "x");
    raw_hear(sending, "x");
    raw_hear_end(sending);
    twill_close(idle);
    twill_close(sending);
    CHECK_OK(raw_join(&site));
}

static void a_stop_refuses_new_clients_and_answers_one_that_had_begun(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, "GET /hello");
    twill_io *late;
    CHECK_OK(twill_sleep(TWILL_SEC));
    twill_http_stop(site.server, TWILL_FOREVER);
    CHECK_OK(twill_sleep(TWILL_SEC));
    CHECK_EQ(twill_connect(&late, site.address, TWILL_FOREVER), -ECONNREFUSED);
    raw_say(io, ASK(""));
    raw_hear_refusal(io, 200, "hello");
    CHECK_OK(raw_join(&site));
}

static void the_deadline_of_a_stop_cancels_handlers(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, ASK("GET /hold"));
    raw_await_handler(&site);
    twill_http_stop(site.server, TWILL_FOREVER);
    twill_http_stop(site.server, twill_after(TWILL_MS));
    raw_hear_refusal(io, 503, "Unavailable");
    CHECK_EQ(raw_join(&site), -ETIMEDOUT);
}

/* The first part stays in the buffer, so it is the watcher that sends it. */
static int pause_midway(twill_http_request *request, void *arg)
{
    (void)arg;
    static const char part[15000];
    int error = twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH);
    if (error || (error = twill_http_write(request, part, sizeof part)))
        return error;
    return twill_sleep(100 * TWILL_MS);
}

static void the_deadline_of_a_stop_holds_while_the_watcher_waits_for_the_client(void)
{
    struct raw_site site;
    raw_make(&site, TWILL_HTTP_SERVER_OPTIONS(.stall_timeout = 1000 * TWILL_SEC));
    CHECK_OK(twill_http_route(site.server, "/p", pause_midway, NULL));
    raw_serve(&site);
    twill_io *const io = raw_open(&site, "");
    for (int i = 0; i < 100; i++)
        raw_say(io, ASK("GET /p"));
    CHECK_OK(twill_sleep(20 * TWILL_SEC));
    const twill_time deadline = twill_after(TWILL_SEC);
    twill_http_stop(site.server, deadline);
    (void)raw_join(&site);
    CHECK_LE(twill_now(), deadline + TWILL_SEC);
    twill_close(io);
}

static void cancelling_the_caller_cancels_handlers(void)
{
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const io = raw_open(&site, ASK("GET /hold"));
    raw_await_handler(&site);
    twill_cancel(site.fiber);
    raw_hear_refusal(io, 503, "Unavailable");
    CHECK_EQ(raw_join(&site), -ECANCELED);
}

static void a_server_stopped_before_it_serves_returns_at_once(void)
{
    struct raw_site site;
    raw_make(&site, NULL);
    twill_http_stop(site.server, TWILL_NOWAIT);
    raw_serve(&site);
    CHECK_OK(raw_join(&site));
}

/* So large that the C library's own mappings make no difference to how many fit. */
#define HUGE_STACK ((size_t)1 << 30)

static void stop_while_others_take_every_stack(void)
{
    static const char h2_greeting[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0";
    struct raw_site site;
    raw_start(&site, NULL);
    twill_io *const clients[] = {raw_open(&site, ASK("GET /hello")), raw_open(&site, "")};
    raw_hear_reply(clients[0], 200, "hello");
    CHECK_EQ(twill_write(clients[1], h2_greeting, sizeof h2_greeting, TWILL_FOREVER),
             sizeof h2_greeting);
    CHECK(raw_has_input(clients[1], TWILL_FOREVER));

    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = (rlim_t)test_mapped_bytes() + HUGE_STACK / 2;
    CHECK_OK(setrlimit(RLIMIT_AS, &limit));
    for (int i = 0; i < 100; i++)
        (void)twill_spawn(NULL, sleep_forever, NULL);
    twill_http_stop(site.server, twill_after(50 * TWILL_MS));
    CHECK_OK(raw_join(&site));
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        raw_drain(clients[i]);
        twill_close(clients[i]);
    }
}

static void run_with_huge_stacks(void)
{
    run_in_runtime(stop_while_others_take_every_stack,
                   TWILL_OPTIONS(.workers = 1, .stack_size = HUGE_STACK));
}

static void a_stop_ends_connections_that_can_get_no_stack(void)
{
    static struct test_child child;
    SKIP_IF(test_is_slowed(), "the tool needs the address space");
    test_fork(&child, run_with_huge_stacks);
    CHECK_EXIT(&child, 0);
}

/* It answers after a time near the lookout's, so that watchers come and go. */
static int answer_late(twill_http_request *request, void *arg)
{
    (void)arg;
    const char *body;
    const ssize_t size = twill_http_read_all(request, &body);
    const int error = size < 0 ? (int)size : twill_sleep(size * 5 * TWILL_MS);
    return error ? error : twill_http_respond(request, 200, NULL, body, (size_t)size);
}

struct visitor {
    const struct raw_site *site;
    struct test_rng rng;
};

/* Says some of three requests, and may leave. What it hears has to be the start of the answers. */
static int visit(void *arg)
{
    static const char requests[] =
        HEAD_OF("PUT /late") "Content-Length: 4\r\n\r\n<..>" HEAD_OF("PUT /late") CHUNKED
        "3\r\n[.]\r\n0\r\n\r\n" HEAD_OF("PUT /late") "Content-Length: 2\r\n\r\n{}";
    struct visitor *const visitor = arg;
    twill_io *io;
    if (twill_connect(&io, visitor->site->address, TWILL_FOREVER) != 0)
        return 0;
    for (size_t at = 0, n; at < sizeof requests - 1 && !test_rng_one_in(&visitor->rng, 12);
         at += n) {
        n = strnlen(requests + at, 1 + test_rng_below(&visitor->rng, 150));
        (void)twill_write(io, requests + at, n, TWILL_FOREVER);
        CHECK_OK(twill_sleep(test_rng_below(&visitor->rng, 15) * TWILL_MS));
    }
    char heard[2048] = "";
    if (!test_rng_one_in(&visitor->rng, 4) && twill_shutdown(io, SHUT_WR, TWILL_FOREVER) == 0) {
        ssize_t count = 0;
        for (char *at = heard; (count = twill_read(io, at, 64, TWILL_FOREVER)) > 0; at += count)
            CHECK(at + 128 < heard + sizeof heard);
    }
    twill_close(io);
    const char *const bodies[] = {"<..>", "[.]", "{}"};
    const char *at = heard;
    for (size_t i = 0; strstr(at, "\r\n\r\n") && strncmp(at, "HTTP/1.1 200 ", 13) == 0; i++) {
        CHECK_LE(i, 2);
        at = strstr(at, "\r\n\r\n") + 4;
        const size_t size = strnlen(at, strlen(bodies[i]));
        CHECK_OK(strncmp(at, bodies[i], size));
        at += size;
    }
    CHECK_OK(strncmp(at, "HTTP/1.1 ", strnlen(at, 9)));
    return 0;
}

static int serve_a_crowd(void *runs)
{
    struct test_rng rng = test_rng_new(++*(uint64_t *)runs);
    struct raw_site site;
    raw_make(&site, TWILL_HTTP_SERVER_OPTIONS(.max_connections = 4));
    CHECK_OK(twill_http_route(site.server, "/late", answer_late, NULL));
    raw_serve(&site);
    struct visitor visitors[5];
    twill_fiber *fibers[COUNT_OF(visitors)];
    for (size_t i = 0; i < COUNT_OF(visitors); i++) {
        visitors[i] = (struct visitor){&site, test_rng_new(test_rng_next(&rng))};
        fibers[i] = must_spawn(visit, &visitors[i]);
    }
    CHECK_OK(twill_sleep(test_rng_below(&rng, 120) * TWILL_MS));
    twill_http_stop(site.server, twill_after(test_rng_below(&rng, 40) * TWILL_MS));
    for (size_t i = 0; i < COUNT_OF(visitors); i++)
        must_join(fibers[i]);
    const int result = raw_join(&site);
    return result == -ETIMEDOUT ? 0 : result;
}

static void answers_stay_in_order_through_resets_departures_and_a_stop(void)
{
    uint64_t runs = 0;
    CHECK_OK(twill_explore(
        serve_a_crowd, &runs,
        TWILL_EXPLORE_OPTIONS(.seeds = test_scaled(1000), .forbid_leaks = 1, .reset_percent = 10)));
}

/* It ignores every error. */
static int answer_too_late(twill_http_request *request, void *streams)
{
    if (streams) {
        CHECK_OK(twill_http_begin(request, 200, NULL, TWILL_HTTP_UNKNOWN_LENGTH));
        CHECK_OK(twill_http_write(request, "a", 1));
    }
    CHECK_EQ(twill_sleep_until(TWILL_FOREVER), -ECANCELED);
    CHECK_EQ(streams ? twill_http_write(request, "b", 1)
                     : twill_http_respond_text(request, 200, "b"),
             -ECANCELED);
    return 0;
}

static void a_late_answer_never_passes_for_a_whole_one(void)
{
    struct raw_site site;
    raw_make(&site, TWILL_HTTP_SERVER_OPTIONS(.handler_timeout = TWILL_SEC));
    CHECK_OK(twill_http_route(site.server, "/whole", answer_too_late, NULL));
    CHECK_OK(twill_http_route(site.server, "/parts", answer_too_late, &site));
    raw_serve(&site);
    twill_io *const io = raw_open(&site, ASK("GET /whole") ASK("GET /parts"));
    raw_hear_reply(io, 503, "503 Service Unavailable\n");
    raw_hear_head(io, 200);
    raw_hear(io, "1\r\na\r\n");
    raw_hear_end(io);
    raw_finish(&site, io);
}

int main(void)
{
    const struct test tests[] = {
        REAL_AND_SIMULATED(a_handler_is_cancelled_when_its_client_vanishes),
        REAL_AND_SIMULATED(a_handler_that_has_read_its_body_is_cancelled_too),
        REAL_AND_SIMULATED(a_client_that_closes_only_its_own_side_gets_every_answer),
        SIMULATED_TEST(a_probe_is_not_followed_by_a_needless_continue, 20),
        REAL_AND_SIMULATED(a_handler_that_waits_between_chunks_is_cancelled_too),
        SIMULATED_TEST(probes_between_chunks_are_six_leading_zeros_at_most, 20),
        SIMULATED_TEST(a_request_that_comes_during_a_slow_one_loses_no_byte, 20),
        REAL_AND_SIMULATED(a_stop_closes_idle_connections_and_lets_requests_finish),
        SIMULATED_TEST(a_stop_refuses_new_clients_and_answers_one_that_had_begun, 20),
        REAL_AND_SIMULATED(the_deadline_of_a_stop_cancels_handlers),
        SIMULATED_TEST(the_deadline_of_a_stop_holds_while_the_watcher_waits_for_the_client, 20),
        REAL_AND_SIMULATED(cancelling_the_caller_cancels_handlers),
        REAL_AND_SIMULATED(a_server_stopped_before_it_serves_returns_at_once),
        SIMULATED_TEST(a_late_answer_never_passes_for_a_whole_one, 20),
        TEST(a_stop_ends_connections_that_can_get_no_stack),
        TEST(answers_stay_in_order_through_resets_departures_and_a_stop),
    };
    return RUN_TESTS(tests);
}
