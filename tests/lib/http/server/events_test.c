#include "site.h"

static twill_sem has_ended;

static int send_samples(twill_http_request *request)
{
    CHECK_OK(twill_http_send_event(request, " a\r\nb\rid: 9\n\nc\n", NULL));
    CHECK_EQ(twill_http_send_event(request, "", TWILL_HTTP_EVENT_OPTIONS(.name = "a\nb")), -EINVAL);
    CHECK_EQ(twill_http_send_event(request, "", TWILL_HTTP_EVENT_OPTIONS(.id = "1\r")), -EINVAL);
    CHECK_OK(twill_http_send_event(
        request, "", TWILL_HTTP_EVENT_OPTIONS(.name = "tick", .id = "7", .retry = 2 * TWILL_SEC)));
    CHECK_OK(twill_http_send_event(request, NULL, TWILL_HTTP_EVENT_OPTIONS(.id = "")));
    CHECK_OK(twill_http_send_comment(request, "x\ndata: y"));
    char long_line[901] = "";
    return twill_http_send_event(request, memset(long_line, 'z', sizeof long_line - 1), NULL);
}

static int stream(twill_http_request *request, void *unused)
{
    (void)unused;
    CHECK_EQ(twill_http_send_event(request, "early", NULL), -EINVAL);
    int error = twill_http_begin_events(request);
    if (!error && twill_http_query(request, "samples"))
        error = send_samples(request);
    if (!error)
        error = twill_sleep_until(TWILL_FOREVER);
    twill_sem_release(&has_ended, 1);
    return error;
}

static void add_routes(twill_http_server *server)
{
    CHECK_OK(twill_http_use(server, "/", twill_http_gzip, NULL));
    CHECK_OK(twill_http_route(server, "GET /", stream, NULL));
}

static void events_come_at_once_and_data_stays_data(void)
{
    site_start(add_routes);
    twill_io *const io = site_ask("GET /?samples", "Accept-Encoding: gzip");
    CHECK_EQ(site_hear_head(io), 200);
    CHECK_TEXT(reply_header("Content-Type"), "text/event-stream");
    CHECK_TEXT(reply_header("Cache-Control"), "no-cache");
    hear(io, "data:  a\ndata: b\ndata: id: 9\ndata: \ndata: c\ndata: \n\n");
    hear(io, "event: tick\nid: 7\nretry: 2000\ndata: \n\nid: \n\n: x\n: data: y\n\ndata: ");
    for (int i = 0; i < 90; i++)
        hear(io, "zzzzzzzzzz");
    hear(io, "\n\n");
    twill_http_stop(site.server, TWILL_FOREVER);
    CHECK_OK(hear_end(io));
    CHECK_OK(twill_sem_acquire(&has_ended, 1, TWILL_FOREVER));
    CHECK_OK(twill_close(io));
    site_stop();
}

static void a_quiet_stream_ends_with_its_client_and_head_at_once(void)
{
    site_start(add_routes);
    twill_io *const io = site_ask("GET /", "");
    CHECK_EQ(site_hear_head(io), 200);
    CHECK_OK(twill_close(io));
    CHECK_EQ(site_fetch("HEAD /", ""), 200);
    CHECK_EQ(reply.size, 0);
    CHECK_OK(twill_sem_acquire(&has_ended, 2, TWILL_FOREVER));
    site_stop();
}

static void the_same_holds_in_a_simulation(void)
{
    void (*bodies[])(void) = {events_come_at_once_and_data_stays_data,
                              a_quiet_stream_ends_with_its_client_and_head_at_once};
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        CHECK_OK(
            twill_explore(test_call_body, (void *)&bodies[i], TWILL_EXPLORE_OPTIONS(.seeds = 50)));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(events_come_at_once_and_data_stays_data, 4),
        FIBER_TEST(a_quiet_stream_ends_with_its_client_and_head_at_once, 4),
        TEST(the_same_holds_in_a_simulation),
    };
    return RUN_TESTS(tests);
}
