#include "rig.h"

#include <stdlib.h>

void rig_simulate(const struct test *test)
{
    void (*body)(void) = test->body;
    CHECK_OK(twill_simulate(test_call_body, (void *)&body, test_seed()));
}

int rig_echo(twill_websocket *ws)
{
    const char *data;
    size_t size;
    int result;
    while ((result = twill_websocket_receive(ws, &data, &size, TWILL_FOREVER)) > 0)
        if ((result = twill_websocket_send(ws, result, data, size, TWILL_FOREVER)) != 0)
            break;
    return result;
}

static int handle(twill_http_request *request, void *arg)
{
    const struct rig *const rig = arg;
    twill_websocket *ws;
    int result = twill_websocket_accept(request, &ws, rig->options);
    if (result == 0)
        result = rig->talk ? rig->talk(ws) : rig_echo(ws);
    CHECK_OK(twill_chan_send(rig->results, &result, TWILL_NOWAIT));
    return result;
}

static int serve(void *arg)
{
    const struct rig *const rig = arg;
    return twill_http_serve(rig->server, rig->listener, rig->tls);
}

void rig_start(struct rig *rig)
{
    rig->results = must_make_chan(sizeof(int), 1024);
    CHECK_OK(twill_http_server_new(&rig->server, NULL));
    CHECK_OK(twill_http_route(rig->server, "/", handle, rig));
    CHECK_OK(twill_listen(&rig->listener, "127.0.0.1:0"));
    CHECK_OK(twill_io_local_address(rig->listener, rig->address, sizeof rig->address));
    snprintf(rig->url, sizeof rig->url, "%s://%s/", rig->tls ? "wss" : "ws", rig->address);
    rig->fiber = must_spawn(serve, rig);
}

int rig_result(struct rig *rig)
{
    int result = 0;
    CHECK_OK(twill_chan_recv(rig->results, &result, TWILL_FOREVER));
    return result;
}

void rig_stop(struct rig *rig)
{
    twill_http_stop(rig->server, TWILL_FOREVER);
    CHECK_OK(must_join(rig->fiber));
    twill_http_server_free(rig->server);
    twill_chan_free(rig->results);
}

void hand_write(twill_io *io, const void *bytes, size_t size)
{
    CHECK_EQ(twill_write(io, bytes, size, TWILL_FOREVER), size);
}

static void read_exactly(twill_io *io, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const ssize_t got = twill_read(io, (char *)bytes + done, size - done, TWILL_FOREVER);
        CHECK_GE(got, 1);
        done += (size_t)got;
    }
}

void hand_read_head(twill_io *io, char head[HEAD_SIZE])
{
    memset(head, 0, HEAD_SIZE);
    for (size_t size = 0; size < 4 || strcmp(head + size - 4, "\r\n\r\n") != 0; size++) {
        CHECK(size + 1 < HEAD_SIZE);
        read_exactly(io, head + size, 1);
    }
}

twill_io *hand_request(const struct rig *rig, const char *request, char head[HEAD_SIZE])
{
    twill_io *io = NULL;
    CHECK_OK(twill_connect(&io, rig->address, TWILL_FOREVER));
    hand_write(io, request, strlen(request));
    hand_read_head(io, head);
    return io;
}

twill_io *hand_open(const struct rig *rig, const char *lines)
{
    char request[HEAD_SIZE];
    char head[HEAD_SIZE];
    snprintf(request, sizeof request, HANDSHAKE_START HANDSHAKE_REST "%s\r\n", lines);
    twill_io *const io = hand_request(rig, request, head);
    CHECK_CONTAINS(head, "HTTP/1.1 101 ");
    return io;
}

size_t hand_format(uint8_t *frame, unsigned first_byte, const void *payload, size_t size)
{
    static const uint8_t mask[] = {0x37, 0xFA, 0x21, 0x3D};
    uint8_t *at = frame;
    *at++ = (uint8_t)first_byte;
    *at++ = (uint8_t)(0x80 | (size < 126 ? size : size < 65536 ? 126 : 127));
    for (int shift = size < 126 ? -8 : size < 65536 ? 8 : 56; shift >= 0; shift -= 8)
        *at++ = (uint8_t)((uint64_t)size >> shift);
    at = mempcpy(at, mask, sizeof mask);
    for (size_t i = 0; i < size; i++)
        *at++ = ((const uint8_t *)payload)[i] ^ mask[i % sizeof mask];
    return (size_t)(at - frame);
}

void hand_send(twill_io *io, unsigned first_byte, const void *payload, size_t size)
{
    uint8_t *const frame = malloc(size + 14);
    CHECK(frame);
    hand_write(io, frame, hand_format(frame, first_byte, payload, size));
    free(frame);
}

unsigned hand_receive(twill_io *io, void *payload, size_t *size)
{
    uint8_t header[10] = {0};
    read_exactly(io, header, 2);
    CHECK_LE(header[1], 127);
    const size_t extra = header[1] == 127 ? 8 : header[1] == 126 ? 2 : 0;
    read_exactly(io, header + 2, extra);
    uint64_t length = extra ? 0 : header[1];
    for (size_t i = 0; i < extra; i++)
        length = length << 8 | header[2 + i];
    CHECK_GE(length, extra == 8 ? 65536 : extra == 2 ? 126 : 0);
    CHECK_LE(length, *size);
    *size = (size_t)length;
    read_exactly(io, payload, *size);
    return header[0];
}

void hand_expect(twill_io *io, unsigned first_byte, const void *payload, size_t size)
{
    size_t got_size = size + 125;
    char *const got = malloc(got_size);
    CHECK(got);
    CHECK_EQ(hand_receive(io, got, &got_size), first_byte);
    CHECK_EQ(got_size, size);
    CHECK(memcmp(got, payload, size) == 0);
    free(got);
}

void hand_expect_close(twill_io *io, int code)
{
    uint8_t payload[125] = {0};
    size_t size = sizeof payload;
    CHECK_EQ(hand_receive(io, payload, &size), 0x88);
    CHECK_EQ(size > 0 ? payload[0] << 8 | payload[1] : 1005, code);
    CHECK_EQ(twill_read(io, payload, 1, TWILL_FOREVER), 0);
    CHECK_OK(twill_close(io));
}

char *rig_noise(size_t size)
{
    struct test_rng rng = test_rng_new(size);
    uint64_t *const words = malloc(size + sizeof *words);
    CHECK(words);
    for (size_t i = 0; i <= size / sizeof *words; i++)
        words[i] = test_rng_next(&rng);
    return (char *)words;
}

void rig_expect(twill_websocket *ws, int type, const void *data, size_t size)
{
    const char *got;
    size_t got_size;
    CHECK_EQ(twill_websocket_receive(ws, &got, &got_size, TWILL_FOREVER), type);
    CHECK_EQ(got_size, size);
    CHECK(memcmp(got, data, size) == 0 && got[size] == '\0');
}
