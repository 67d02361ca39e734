/* The client, against our server and against one that is written by hand. */
#include <stdlib.h>

#include "../../tls/certificates.h"
#include "lib/http/websocket/handshake.h"
#include "lib/http/websocket/websocket.h"
#include "rig.h"

enum { WRITERS = 3, PERIOD = 300 };

static twill_http_client *must_make_client(void)
{
    twill_http_client *client = NULL;
    CHECK_OK(twill_http_client_new(&client, TWILL_HTTP_CLIENT_OPTIONS(.trust_file = "ca.pem")));
    return client;
}

/* The connection outlives its client. */
static int dial(const char *url, twill_websocket **ws, const twill_websocket_options *options)
{
    twill_http_client *const client = must_make_client();
    const int result = twill_websocket_connect(client, ws, url, options, TWILL_FOREVER);
    twill_http_client_free(client);
    return result;
}

struct load {
    const char *url;
    int compression;
    uint32_t messages; /* from each writer */
    uint32_t largest;
    bool may_be_reset;
};

struct writer {
    const struct load *load;
    twill_websocket *ws;
    uint8_t id;
};

/* A message starts with its writer, and all else about it follows from that and its number. */
static char *make_message(const struct load *load, uint8_t id, uint32_t number, size_t *size)
{
    struct test_rng rng = test_rng_new((uint64_t)id << 32 | number);
    *size = 1 + test_rng_below(&rng, test_rng_one_in(&rng, 4) ? load->largest : PERIOD);
    char *const data = rig_noise(*size);
    for (size_t i = number % 2 ? PERIOD : *size; i < *size; i++)
        data[i] = data[i - PERIOD];
    data[0] = (char)id;
    return data;
}

static int send_impatiently(twill_websocket *ws, int type, const char *data, size_t size)
{
    int result = twill_websocket_send(ws, type, data, size, TWILL_NOWAIT);
    for (int64_t wait = 50 * TWILL_US; result == -ETIMEDOUT; wait *= 2)
        result = twill_websocket_send(ws, type, data, size, twill_after(wait));
    return result;
}

static int write_messages(void *arg)
{
    const struct writer *const writer = arg;
    int result = 0;
    for (uint32_t i = 0; i < writer->load->messages && result == 0; i++) {
        size_t size;
        char *const data = make_message(writer->load, writer->id, i, &size);
        const size_t cut = i % 3 == 0 ? size / 2 : size;
        result = send_impatiently(writer->ws, cut < size ? BINARY | MORE : BINARY, data, cut);
        if (result == 0 && cut < size)
            result = twill_websocket_ping(writer->ws, BYTES("ping"), TWILL_FOREVER);
        if (result == 0 && cut < size)
            result = send_impatiently(writer->ws, CONTINUE, data + cut, size - cut);
        free(data);
    }
    return result;
}

/* Returns 0 after all the echoes and the close. */
static int read_echoes(const struct load *load, twill_websocket *ws)
{
    uint32_t counts[WRITERS] = {0};
    for (uint32_t total = 0;;) {
        const char *data;
        size_t size;
        const int type = twill_websocket_receive(ws, &data, &size, twill_after(TWILL_MS));
        if (type == -ETIMEDOUT)
            continue;
        CHECK(type != 0 || total == WRITERS * load->messages);
        if (type <= 0)
            return type;
        const uint8_t id = (uint8_t)data[0];
        CHECK(type == BINARY && id < WRITERS);
        size_t expected_size;
        char *const expected = make_message(load, id, counts[id]++, &expected_size);
        CHECK(size == expected_size && memcmp(data, expected, size) == 0);
        free(expected);
        if (++total == WRITERS * load->messages)
            CHECK_OK(twill_websocket_shutdown(ws, 1000, NULL));
    }
}

static int run_client(void *arg)
{
    const struct load *const load = arg;
    twill_websocket *ws;
    int error = dial(
        load->url, &ws,
        TWILL_WEBSOCKET_OPTIONS(.compression = load->compression, .close_timeout = TWILL_FOREVER));
    if (error)
        return error;
    struct writer writers[WRITERS];
    twill_fiber *fibers[WRITERS];
    for (size_t i = 0; i < WRITERS; i++) {
        writers[i] = (struct writer){load, ws, (uint8_t)i};
        fibers[i] = must_spawn(write_messages, &writers[i]);
    }
    error = read_echoes(load, ws);
    for (size_t i = 0; i < WRITERS; i++)
        CHECK(must_join(fibers[i]) == 0 || error);
    const int closed = twill_websocket_close(ws);
    return error ? error : closed;
}

static void run_load(struct load load, twill_tls_config *tls)
{
    struct rig rig = {.options =
                          TWILL_WEBSOCKET_OPTIONS(.compression = TWILL_WEBSOCKET_DEFLATE_HISTORY),
                      .tls = tls};
    rig_start(&rig);
    load.url = rig.url;
    struct load loads[TWILL_WEBSOCKET_UNCOMPRESSED + 1];
    twill_fiber *clients[COUNT_OF(loads)];
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        loads[i] = load;
        loads[i].compression = (int)i;
        clients[i] = must_spawn(run_client, &loads[i]);
    }
    for (size_t i = 0; i < COUNT_OF(loads); i++) {
        const int result = must_join(clients[i]);
        if (!load.may_be_reset || (result != -ECONNRESET && result != -EPIPE))
            CHECK_OK(result);
    }
    rig_stop(&rig);
}

static void writers_beside_a_reader_lose_and_mix_nothing(void)
{
    run_load((struct load){.messages = 100, .largest = 200000}, NULL);
}

static void nor_do_they_over_tls(void)
{
    twill_tls_config *tls = NULL;
    CHECK_OK(
        twill_tls_config_new(&tls, TWILL_TLS_OPTIONS(.certificate_file = "good.pem"), NULL, 0));
    run_load((struct load){.messages = 50, .largest = 200000}, tls);
    twill_tls_config_free(tls);
}

static int run_small_load(void *may_be_reset)
{
    run_load((struct load){.messages = 4, .largest = 100000, .may_be_reset = *(bool *)may_be_reset},
             NULL);
    return 0;
}

static void nor_do_they_in_any_schedule(void)
{
    for (unsigned resets = 0; resets <= 50; resets += 50)
        CHECK_OK(twill_explore(run_small_load, &(bool){resets > 0},
                               TWILL_EXPLORE_OPTIONS(.first_seed = test_seed(), .seeds = 25,
                                                     .forbid_leaks = 1, .reset_percent = resets)));
}

static int send_and_await_echo(void *url)
{
    enum { SIZE = 12 << 20 };
    twill_websocket *ws;
    CHECK_OK(dial(url, &ws, TWILL_WEBSOCKET_OPTIONS(.compression = TWILL_WEBSOCKET_UNCOMPRESSED)));
    char *const data = rig_noise(SIZE);
    CHECK_OK(twill_websocket_send(ws, BINARY, data, SIZE, TWILL_NOWAIT));
    rig_expect(ws, BINARY, data, SIZE);
    free(data);
    return twill_websocket_close(ws);
}

static void on_a_plain_thread_a_receive_finishes_a_send(void)
{
    struct rig rig = {0};
    rig_start(&rig);
    struct test_thread thread;
    must_start_thread(&thread, send_and_await_echo, rig.url);
    CHECK_OK(rig_result(&rig));
    CHECK_OK(must_join_thread(&thread));
    rig_stop(&rig);
}

static void a_refusal_is_explained(void)
{
    struct rig rig = {0};
    rig_start(&rig);
    char why[100];
    twill_websocket *ws;
    twill_http_field headers[] = {{"Origin", "null"}, {NULL, NULL}};
    const twill_websocket_options *const options =
        TWILL_WEBSOCKET_OPTIONS(.headers = headers, .why = why, .why_size = sizeof why);
    CHECK_EQ(dial(rig.url, &ws, options), -EACCES);
    CHECK_TEXT(why, "the server answered 403, not 101");
    CHECK(!ws);
    headers[0].name = "SEC-WebSocket-Key";
    CHECK_EQ(dial(rig.url, &ws, options), -EINVAL);
    CHECK_EQ(dial(rig.url, &ws, TWILL_WEBSOCKET_OPTIONS(.protocols = "a\r\nB: c")), -EINVAL);
    rig_stop(&rig);
}

static void a_request_over_http2_is_told_to_use_http1(void)
{
    struct rig rig = {0};
    rig_start(&rig);
    char url[sizeof rig.url];
    snprintf(url, sizeof url, "http://%s/", rig.address);
    twill_http_client *client = NULL;
    twill_http_response *response = NULL;
    const char *body;
    CHECK_OK(twill_http_client_new(
        &client, TWILL_HTTP_CLIENT_OPTIONS(.http2 = TWILL_HTTP2_PRIOR_KNOWLEDGE)));
    CHECK_OK(twill_http_fetch(client, &response, url, NULL, TWILL_FOREVER));
    CHECK_GE(twill_http_response_read_all(response, &body), 1);
    CHECK_TEXT(body, "400 Bad Request: this WebSocket needs HTTP/1.1, not HTTP/2\n");
    CHECK_EQ(rig_result(&rig), -ENOTSUP);
    twill_http_response_free(response);
    twill_http_client_free(client);
    rig_stop(&rig);
}

static void a_quiet_connection_holds_no_buffer(void)
{
    static const char zeros[100000];
    struct rig rig = {0};
    rig_start(&rig);
    twill_websocket *ws;
    CHECK_OK(dial(rig.url, &ws, NULL));
    CHECK_OK(twill_websocket_send(ws, TEXT, zeros, sizeof zeros, TWILL_FOREVER));
    rig_expect(ws, TEXT, zeros, sizeof zeros);
    const char *data;
    CHECK_EQ(twill_websocket_receive(ws, &data, &(size_t){0}, TWILL_NOWAIT), -ETIMEDOUT);
    CHECK(!ws->receiver.unread.bytes && !ws->receiver.decoder.message.bytes);
    CHECK(!ws->receiver.decoder.inflater.stream && !ws->sender.wire.encoder.deflater.stream);
    CHECK(!ws->sender.wire.backlog.bytes);
    CHECK_OK(twill_websocket_close(ws));
    rig_stop(&rig);
}

struct fake {
    twill_io *listener;
    bool proves;
    const char *rest; /* of the head, and what follows it */
    uint8_t reply[8];
};

static int be_fake_server(void *arg)
{
    struct fake *const fake = arg;
    twill_io *io = NULL;
    char head[HEAD_SIZE];
    char proof[WS_PROOF_LENGTH + 1] = "wrong";
    CHECK_OK(twill_accept(fake->listener, &io, TWILL_FOREVER));
    hand_read_head(io, head);
    if (fake->proves)
        CHECK_OK(ws_make_proof(strstr(head, "-Key: ") + strlen("-Key: "), proof));
    snprintf(head, sizeof head,
             "HTTP/1.1 101 OK\r\n" HANDSHAKE_UPGRADE "Sec-WebSocket-Accept: %s\r\n%s", proof,
             fake->rest);
    hand_write(io, head, strlen(head));
    for (size_t i = 0; i < sizeof fake->reply; i++)
        (void)twill_read(io, &fake->reply[i], 1, TWILL_FOREVER);
    return twill_close(io);
}

static twill_fiber *start_fake(struct fake *fake)
{
    CHECK_OK(twill_listen(&fake->listener, "127.0.0.1:80"));
    return must_spawn(be_fake_server, fake);
}

static void a_bad_answer_is_refused(void)
{
    static const char *const cases[][2] = {
        {"\r\n", "Accept"},
        {"Sec-WebSocket-Protocol: other\r\n\r\n", "subprotocol"},
        {"Sec-WebSocket-Protocol: a, b\r\n\r\n", "subprotocol"},
        {"Sec-WebSocket-Extensions: other\r\n\r\n", "extension"},
        {OFFER "; client_max_window_bits\r\n\r\n", "extension"},
        {OFFER "\r\n" OFFER "\r\n\r\n", "extension"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct fake fake = {.proves = i > 0, .rest = cases[i][0]};
        twill_fiber *const server = start_fake(&fake);
        char why[100];
        twill_websocket *ws;
        CHECK_EQ(
            dial("ws://127.0.0.1/", &ws,
                 TWILL_WEBSOCKET_OPTIONS(.protocols = "a, b", .why = why, .why_size = sizeof why)),
            -EPROTO);
        CHECK_CONTAINS(why, cases[i][1]);
        CHECK_OK(must_join(server));
        CHECK_OK(twill_close(fake.listener));
    }
}

static void a_masked_frame_from_a_server_is_refused(void)
{
    struct fake fake = {.proves = true, .rest = "\r\n\x81\x02hi\x81\x81maskx"};
    twill_fiber *const server = start_fake(&fake);
    twill_websocket *ws;
    CHECK_OK(dial("ws://127.0.0.1/", &ws, NULL));
    rig_expect(ws, TEXT, BYTES("hi"));
    CHECK_EQ(rig_echo(ws), -EPROTO);
    CHECK_EQ(twill_websocket_close(ws), -EPROTO);
    CHECK_OK(must_join(server));
    const uint8_t *const reply = fake.reply;
    CHECK(reply[0] == 0x88 && reply[1] & 0x80);
    CHECK_EQ((reply[6] ^ reply[2]) << 8 | (reply[7] ^ reply[3]), 1002);
    CHECK_OK(twill_close(fake.listener));
}

static void over_tls_a_plain_origin_is_another_site(void)
{
    CHECK(ws_is_same_origin("https://a.test", "a.test", true));
    CHECK(!ws_is_same_origin("http://a.test", "a.test", true));
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(writers_beside_a_reader_lose_and_mix_nothing, 4),
        FIBER_TEST(nor_do_they_over_tls, 4),
        TEST(nor_do_they_in_any_schedule),
        FIBER_TEST(on_a_plain_thread_a_receive_finishes_a_send, 2),
        SIMULATED_TEST(a_refusal_is_explained),
        SIMULATED_TEST(a_request_over_http2_is_told_to_use_http1),
        SIMULATED_TEST(a_quiet_connection_holds_no_buffer),
        SIMULATED_TEST(a_bad_answer_is_refused),
        SIMULATED_TEST(a_masked_frame_from_a_server_is_refused),
        TEST(over_tls_a_plain_origin_is_another_site),
    };
    certificates_make();
    const int status = RUN_TESTS(tests);
    certificates_remove();
    return status;
}
