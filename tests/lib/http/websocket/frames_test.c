/* A server's answers to handshakes and frames that are written by hand. */
#include <stdlib.h>
#include <zlib.h>

#include "rig.h"

struct frame {
    unsigned first_byte;
    const char *payload; /* NULL ends a list */
    size_t size;
};

/* The server sends `out` and then closes with `code`. With 0 it is left open, and we close it. */
struct exchange {
    const char *name;
    struct frame in[6];
    int code;
    struct frame out[4];
};

/* clang-format off */
#define F(first_byte, literal) {first_byte, BYTES(literal)}
#define NOTHING {{0, NULL, 0}}
#define HELLO "\xf2\x48\xcd\xc9\xc9\x07\x00"

static const struct exchange plain_exchanges[] = {
    {"empty messages", {F(0x81, ""), F(0x82, "")}, 0, {F(0x81, ""), F(0x82, "")}},
    {"a ping", {F(0x89, "\0\xff")}, 0, {F(0x8A, "\0\xff")}},
    {"a pong unasked", {F(0x8A, "x"), F(0x89, "")}, 0, {F(0x8A, "")}},
    {"fragments", {F(0x01, "a"), F(0x00, ""), F(0x00, "b"), F(0x80, "")}, 0, {F(0x81, "ab")}},
    {"controls between fragments", {F(0x02, "a"), F(0x89, "p"), F(0x8A, "q"), F(0x80, "b")}, 0,
     {F(0x8A, "p"), F(0x82, "ab")}},
    {"a close between fragments", {F(0x01, "a"), F(0x88, "\x03\xe8")}, 1000, NOTHING},
    {"a fragment of nothing", {F(0x81, "a"), F(0x80, "b")}, 1002, {F(0x81, "a")}},
    {"a message in a message", {F(0x01, "a"), F(0x81, "b")}, 1002, NOTHING},
    {"a fragmented ping", {F(0x09, "a"), F(0x80, "b")}, 1002, NOTHING},
    {"RSV1", {F(0xC1, HELLO)}, 1002, NOTHING},
    {"RSV2", {F(0xA1, "a")}, 1002, NOTHING},
    {"RSV3", {F(0x99, "a")}, 1002, NOTHING},
    {"opcode 3", {F(0x83, "")}, 1002, NOTHING},
    {"opcode 7", {F(0x87, "")}, 1002, NOTHING},
    {"opcode 11", {F(0x8B, "")}, 1002, NOTHING},
    {"opcode 15", {F(0x8F, "")}, 1002, NOTHING},
    {"a split character", {F(0x01, "\xf0\x9f"), F(0x00, "\x98"), F(0x80, "\x80")}, 0,
     {F(0x81, "\xf0\x9f\x98\x80")}},
    {"the edges of UTF-8", {F(0x81, "\0\x7f\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\xf4\x8f\xbf\xbf")}, 0,
     {F(0x81, "\0\x7f\xc2\x80\xe0\xa0\x80\xed\x9f\xbf\xf4\x8f\xbf\xbf")}},
    {"overlong in 2", {F(0x81, "\xc1\xbf")}, 1007, NOTHING},
    {"overlong in 3", {F(0x81, "\xe0\x9f\xbf")}, 1007, NOTHING},
    {"overlong in 4", {F(0x81, "\xf0\x8f\xbf\xbf")}, 1007, NOTHING},
    {"a surrogate", {F(0x81, "\xed\xa0\x80")}, 1007, NOTHING},
    {"a stray byte after ASCII", {F(0x81, "0123456789abcdef\x80ghijklmnop")}, 1007, NOTHING},
    {"an unfinished character", {F(0x81, "\xe2\x82")}, 1007, NOTHING},
    {"past U+10FFFF, in an unfinished message", {F(0x01, "\xf4"), F(0x00, "\x90")}, 1007, NOTHING},
    {"a close with no code", {F(0x88, "")}, 1005, NOTHING},
    {"a close of one byte", {F(0x88, "\x03")}, 1002, NOTHING},
    {"a close with a bad reason", {F(0x88, "\x03\xe8\xff")}, 1007, NOTHING},
    {"frames after a close", {F(0x88, "\x0f\xa0" "bye"), F(0x89, ""), F(0x81, "a")}, 4000, NOTHING},
    {"at the limit", {F(0x02, "0123456789abcdef"), F(0x80, "0123456789abcdef")}, 0,
     {F(0x82, "0123456789abcdef0123456789abcdef")}},
    {"past the limit", {F(0x02, "0123456789abcdef"), F(0x80, "0123456789abcdefg")}, 1009, NOTHING},
};

/* The first five are the examples of RFC 7692, section 7.2.3. */
static const struct exchange compressed_exchanges[] = {
    {"in fragments", {F(0x41, "\xf2\x48\xcd"), F(0x80, "\xc9\xc9\x07\x00")}, 0, {F(0x81, "Hello")}},
    {"with history", {F(0xC1, HELLO), F(0xC1, "\xf2\x00\x11\x00\x00")}, 0,
     {F(0x81, "Hello"), F(0x81, "Hello")}},
    {"stored", {F(0xC1, "\x00\x05\x00\xfa\xffHello\x00")}, 0, {F(0x81, "Hello")}},
    {"a final block, then history",
     {F(0xC1, "\xf3\x48\xcd\xc9\xc9\x07\x00\x00"), F(0xC1, "\xf2\x00\x11\x00\x00")}, 0,
     {F(0x81, "Hello"), F(0x81, "Hello")}},
    {"two blocks", {F(0xC1, "\xf2\x48\x05\x00\x00\x00\xff\xff\xca\xc9\xc9\x07\x00")}, 0,
     {F(0x81, "Hello")}},
    {"a final block with no padding", {F(0xC1, "\xf3\x48\xcd\xc9\xc9\x07\x00"), F(0xC1, HELLO)}, 0,
     {F(0x81, "Hello"), F(0x81, "Hello")}},
    {"empty", {F(0xC1, "\x00"), F(0xC1, ""), F(0x81, "a")}, 0,
     {F(0x81, ""), F(0x81, ""), F(0x81, "a")}},
    {"RSV1 on a fragment", {F(0x41, "\xf2\x48\xcd"), F(0xC0, "\xc9\xc9\x07\x00")}, 1002, NOTHING},
    {"RSV1 on a ping", {F(0xC9, HELLO)}, 1002, NOTHING},
    {"damaged", {F(0xC2, "\x07\x07\x07")}, 1007, NOTHING},
    {"cut short", {F(0xC2, "\x00\x09\x00\xf6\xffHe")}, 1007, NOTHING},
    {"history that is not there", {F(0xC1, "\xf2\x00\x11\x00\x00")}, 1007, NOTHING},
    {"bad text", {F(0x41, "\x00\x01\x00\xfe\xff\xff")}, 1007, NOTHING},
};
/* clang-format on */

static void close_normally(twill_io *io)
{
    hand_send(io, 0x88, BYTES("\x03\xe8"));
    hand_expect_close(io, 1000);
}

static void check_exchange(struct rig *rig, const char *lines, const struct exchange *exchange,
                           bool trickles)
{
    test_set_detail(exchange->name);
    uint8_t bytes[256];
    size_t size = 0;
    for (const struct frame *frame = exchange->in; frame->payload; frame++)
        size += hand_format(bytes + size, frame->first_byte, frame->payload, frame->size);
    twill_io *const io = hand_open(rig, lines);
    for (size_t sent = 0; sent < size; sent += trickles ? 1 : size) {
        hand_write(io, bytes + sent, trickles ? 1 : size);
        CHECK_OK(twill_sleep(10 * TWILL_MS));
    }
    for (const struct frame *frame = exchange->out; frame->payload; frame++)
        hand_expect(io, frame->first_byte, frame->payload, frame->size);
    const int code = exchange->code;
    if (code)
        hand_expect_close(io, code);
    else
        close_normally(io);
    CHECK_EQ(rig_result(rig), code == 1002   ? -EPROTO
                              : code == 1007 ? -EILSEQ
                              : code == 1009 ? -EMSGSIZE
                                             : 0);
}

static void frames_get_the_same_answers_whole_or_byte_by_byte(void)
{
    struct rig rig = {.options =
                          TWILL_WEBSOCKET_OPTIONS(.max_message = 32,
                                                  .compression = TWILL_WEBSOCKET_DEFLATE_HISTORY)};
    rig_start(&rig);
    for (int trickles = 0; trickles < 2; trickles++) {
        for (size_t i = 0; i < COUNT_OF(plain_exchanges); i++)
            check_exchange(&rig, "", &plain_exchanges[i], trickles);
        for (size_t i = 0; i < COUNT_OF(compressed_exchanges); i++)
            check_exchange(&rig, OFFER "; server_no_context_takeover\r\n", &compressed_exchanges[i],
                           trickles);
    }
    rig_stop(&rig);
}

static void a_bad_frame_is_refused_before_it_ends(void)
{
    static const struct {
        const char *bytes;
        size_t size;
        int code;
    } cases[] = {
        {BYTES("\x81\x01"), 1002},                                     /* no mask */
        {BYTES("\x89\xfe"), 1002},                                     /* a long ping */
        {BYTES("\x82\xfe\x00\x7dmask"), 1002},                         /* not shortest */
        {BYTES("\x82\xff\0\0\0\0\0\0\xff\xffmask"), 1002},             /* nor this */
        {BYTES("\x82\xff\x80\0\0\0\0\0\0\0mask"), 1002},               /* the top bit */
        {BYTES("\x82\xff\0\0\0\0\x01\0\0\x01mask"), 1009},             /* 16 MiB and 1 */
        {BYTES("\xc2\xff\x7f\xff\xff\xff\xff\xff\xff\xffmask"), 1009}, /* compressed */
        {BYTES("\x81\xfd\0\0\0\0ok\xff"), 1007},
    };
    struct rig rig = {0};
    rig_start(&rig);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        twill_io *const io = hand_open(&rig, OFFER "\r\n");
        hand_write(io, cases[i].bytes, cases[i].size);
        hand_expect_close(io, cases[i].code);
    }
    rig_stop(&rig);
}

static void lengths_at_each_boundary_are_echoed(void)
{
    static const size_t sizes[] = {125, 126, 127, 2048, 2049, 4096, 65535, 65536, 300000};
    struct rig rig = {0};
    rig_start(&rig);
    twill_io *const io = hand_open(&rig, "");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *const payload = rig_noise(sizes[i]);
        hand_send(io, 0x82, payload, sizes[i]);
        hand_expect(io, 0x82, payload, sizes[i]);
        free(payload);
    }
    close_normally(io);
    rig_stop(&rig);
}

static void only_valid_close_codes_are_echoed(void)
{
    static const int valid[] = {1000, 1001, 1002, 1003, 1007, 1011, 1014, 3000, 4999};
    static const int invalid[] = {0, 999, 1004, 1005, 1006, 1015, 1100, 2999, 5000, 65535};
    struct rig rig = {0};
    rig_start(&rig);
    for (size_t i = 0; i < COUNT_OF(valid) + COUNT_OF(invalid); i++) {
        const int code = i < COUNT_OF(valid) ? valid[i] : invalid[i - COUNT_OF(valid)];
        twill_io *const io = hand_open(&rig, "");
        hand_send(io, 0x88, (uint8_t[]){(uint8_t)(code >> 8), (uint8_t)code}, 2);
        hand_expect_close(io, i < COUNT_OF(valid) ? code : 1002);
    }
    rig_stop(&rig);
}

static void send_compressed_zeros(twill_io *io, size_t size)
{
    Bytef packed[2048];
    uLongf packed_size = sizeof packed;
    Bytef *const zeros = calloc(size, 1);
    CHECK_EQ(compress(packed, &packed_size, zeros, size), Z_OK);
    hand_send(io, 0xC2, packed + 2, packed_size - 6); /* without zlib's header and checksum */
    free(zeros);
}

static void the_limit_bounds_what_decompression_yields(void)
{
    struct rig rig = {.options = TWILL_WEBSOCKET_OPTIONS(.max_message = 100000)};
    rig_start(&rig);
    twill_io *const io = hand_open(&rig, OFFER "\r\n");
    send_compressed_zeros(io, 100000);
    char echo[1000];
    CHECK_EQ(hand_receive(io, echo, &(size_t){sizeof echo}), 0xC2);
    send_compressed_zeros(io, 100001);
    hand_expect_close(io, 1009);
    CHECK_EQ(rig_result(&rig), -EMSGSIZE);
    rig_stop(&rig);
}

/* `part` is in the response's head or body. */
static void check_handshake(struct rig *rig, const char *request, int status, const char *part)
{
    test_set_detail(request);
    char response[2 * HEAD_SIZE] = "";
    twill_io *const io = hand_request(rig, request, response);
    CHECK_EQ(strtol(response + strlen("HTTP/1.1 "), NULL, 10), status);
    if (status == 101) {
        close_normally(io);
    } else {
        for (char *at = strchr(response, '\0'), last = 0; last != '\n'; last = *at++)
            CHECK_EQ(twill_read(io, at, 1, TWILL_FOREVER), 1);
        CHECK_OK(twill_close(io));
    }
    CHECK_CONTAINS(response, part);
    CHECK_EQ(rig_result(rig), status == 101 ? 0 : status == 403 ? -EACCES : -EPROTO);
}

#define PROOF "Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"

static void a_bad_handshake_is_told_its_fault(void)
{
    static const struct {
        const char *request;
        int status;
        const char *part;
    } cases[] = {
        {HANDSHAKE_START
         "upgrade: WebSocket\r\nconnection: keep-alive, upgrade\r\n" HANDSHAKE_KEY HANDSHAKE_VERSION
         "\r\n",
         101, PROOF},
        {HANDSHAKE_START "\r\n", 426, "Upgrade: websocket\r\n"},
        {HANDSHAKE_START HANDSHAKE_UPGRADE HANDSHAKE_KEY "Sec-WebSocket-Version: 8\r\n\r\n", 426,
         HANDSHAKE_VERSION},
        {HANDSHAKE_START "Upgrade: websocket\r\n" HANDSHAKE_VERSION HANDSHAKE_KEY "\r\n", 400,
         "lacks Upgrade"},
        {HANDSHAKE_START HANDSHAKE_UPGRADE HANDSHAKE_VERSION "\r\n", 400, "Key is not"},
        {HANDSHAKE_START HANDSHAKE_UPGRADE HANDSHAKE_VERSION "Sec-WebSocket-Key: YQ==\r\n\r\n", 400,
         "Key is not"},
        {HANDSHAKE_START HANDSHAKE_REST HANDSHAKE_KEY "\r\n", 400, "Key is not"},
        {HANDSHAKE_START HANDSHAKE_REST "Content-Length: 1\r\n\r\nx", 400, "no body"},
        {"POST / HTTP/1.1\r\nHost: a\r\n" HANDSHAKE_REST "\r\n", 400, "GET"},
        {"GET / HTTP/1.0\r\nHost: a\r\n" HANDSHAKE_REST "\r\n", 400, "HTTP/1.1 GET"},
        {HANDSHAKE_START HANDSHAKE_REST "Sec-WebSocket-Protocol: v1, v2\r\n\r\n", 101,
         "Sec-WebSocket-Protocol: v2\r\n"},
        {HANDSHAKE_START HANDSHAKE_REST "Sec-WebSocket-Protocol: V1\r\n\r\n", 101, PROOF "\r\n"},
    };
    struct rig rig = {.options = TWILL_WEBSOCKET_OPTIONS(.protocols = "v2,v1")};
    rig_start(&rig);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_handshake(&rig, cases[i].request, cases[i].status, cases[i].part);
    rig_stop(&rig);
}

static void another_sites_origin_is_refused(void)
{
    static const struct {
        const char *host;
        const char *origin;
        int status;
    } cases[] = {
        {"a.test", "http://a.test", 101},
        {"A.test:80", "http://a.TEST", 101},
        {"a.test", "https://a.test", 101},
        {"a.test:443", "https://a.test", 101},
        {"[::1]:81", "http://[::1]:81", 101},
        {"[::1]", "http://[::1]", 101},
        {"a.test", "https://friend.test", 101},
        {"a.test", "http://friend.test", 403},
        {"a.test", "http://b.test", 403},
        {"a.test", "null", 403},
        {"a.test", "http://a.test:81", 403},
        {"a.test:81", "http://a.test", 403},
        {"a.test", "http://a.test.b.test", 403},
        {"a.test", "http://a.test@b.test", 403},
        {"a.test", "ftp://a.test", 403},
        {"a.test", "", 403},
        {"a.test", "http://b.test\r\nOrigin: http://a.test", 403},
    };
    struct rig rig = {.options = TWILL_WEBSOCKET_OPTIONS(.origins = "x, https://friend.test")};
    rig_start(&rig);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char request[HEAD_SIZE];
        snprintf(request, sizeof request,
                 "GET / HTTP/1.1\r\nHost: %s\r\nOrigin: %s\r\n" HANDSHAKE_REST "\r\n",
                 cases[i].host, cases[i].origin);
        check_handshake(&rig, request, cases[i].status, cases[i].status == 101 ? PROOF : "Origin");
    }
    rig_stop(&rig);
}

static void the_first_valid_offer_of_compression_is_taken(void)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"; client_max_window_bits", "; client_max_window_bits=12"},
        {" ;client_max_window_bits = \"9\"", "; client_max_window_bits=9"},
        {"; server_max_window_bits=8; client_no_context_takeover",
         "; client_no_context_takeover; server_max_window_bits=8"},
        {"; x=\"a,b\", other, permessage-deflate; server_no_context_takeover",
         "; server_no_context_takeover"},
        {"; server_max_window_bits", NULL},
        {"; server_max_window_bits=7", NULL},
        {"; server_max_window_bits=16", NULL},
        {"; client_max_window_bits=09", NULL},
        {"; client_max_window_bits; client_max_window_bits", NULL},
        {"; server_no_context_takeover=10", NULL},
        {";", NULL},
    };
    struct rig rig = {.options =
                          TWILL_WEBSOCKET_OPTIONS(.compression = TWILL_WEBSOCKET_DEFLATE_HISTORY)};
    rig_start(&rig);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char request[HEAD_SIZE];
        char answer[HEAD_SIZE] = PROOF "\r\n";
        snprintf(request, sizeof request, HANDSHAKE_START HANDSHAKE_REST OFFER "%s\r\n\r\n",
                 cases[i][0]);
        if (cases[i][1])
            snprintf(answer, sizeof answer, OFFER "%s\r\n", cases[i][1]);
        check_handshake(&rig, request, 101, answer);
    }
    rig_stop(&rig);
}

static void a_frame_sent_with_the_handshake_is_not_lost(void)
{
    struct rig rig = {0};
    rig_start(&rig);
    char head[HEAD_SIZE];
    twill_io *const io =
        hand_request(&rig, HANDSHAKE_START HANDSHAKE_REST "\r\n\x81\x81    A", head);
    hand_expect(io, 0x81, BYTES("a"));
    close_normally(io);
    rig_stop(&rig);
}

int main(void)
{
    const struct test tests[] = {
        SIMULATED_TEST(frames_get_the_same_answers_whole_or_byte_by_byte),
        FIBER_TEST(a_bad_frame_is_refused_before_it_ends, 2),
        FIBER_TEST(lengths_at_each_boundary_are_echoed, 2),
        FIBER_TEST(only_valid_close_codes_are_echoed, 2),
        FIBER_TEST(the_limit_bounds_what_decompression_yields, 2),
        FIBER_TEST(a_bad_handshake_is_told_its_fault, 2),
        FIBER_TEST(another_sites_origin_is_refused, 2),
        FIBER_TEST(the_first_valid_offer_of_compression_is_taken, 2),
        FIBER_TEST(a_frame_sent_with_the_handshake_is_not_lost, 2),
    };
    return RUN_TESTS(tests);
}
