/* A WebSocket server for a test, and a peer that writes and reads frames by hand. */
#ifndef TWILL_TESTS_HTTP_WEBSOCKET_RIG_H
#define TWILL_TESTS_HTTP_WEBSOCKET_RIG_H

#include <stdio.h>
#include <string.h>

#include <twill/http.h>

#include "support/fibers.h"

enum { TEXT = TWILL_WEBSOCKET_TEXT, BINARY = TWILL_WEBSOCKET_BINARY };
enum { CONTINUE = TWILL_WEBSOCKET_CONTINUE, MORE = TWILL_WEBSOCKET_MORE };

/* A string literal as two arguments. */
#define BYTES(literal) literal, sizeof(literal) - 1

#define HANDSHAKE_START "GET / HTTP/1.1\r\nHost: here.test\r\n"
#define HANDSHAKE_UPGRADE "Upgrade: websocket\r\nConnection: Upgrade\r\n"
#define HANDSHAKE_VERSION "Sec-WebSocket-Version: 13\r\n"
#define HANDSHAKE_KEY "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n"
#define HANDSHAKE_REST HANDSHAKE_UPGRADE HANDSHAKE_VERSION HANDSHAKE_KEY
#define OFFER "Sec-WebSocket-Extensions: permessage-deflate"

#define SIMULATED_TEST(fn) ((struct test){.name = #fn, .body = (fn), .wrapper = rig_simulate})
void rig_simulate(const struct test *test);

struct rig {
    /* A test may set these before rig_start. */
    int (*talk)(twill_websocket *ws); /* default rig_echo */
    const twill_websocket_options *options;
    twill_tls_config *tls;

    twill_http_server *server;
    twill_io *listener;
    twill_fiber *fiber;
    twill_chan *results;
    char address[TWILL_ADDRESS_SIZE];
    char url[TWILL_ADDRESS_SIZE + 16];
};

int rig_echo(twill_websocket *ws);
void rig_start(struct rig *rig);
/* Waits for the next handler to end, and returns its result. */
int rig_result(struct rig *rig);
void rig_stop(struct rig *rig);

enum { HEAD_SIZE = 1024 };

void hand_write(twill_io *io, const void *bytes, size_t size);
void hand_read_head(twill_io *io, char head[HEAD_SIZE]);
/* Sends a request, and reads the head of the response. */
twill_io *hand_request(const struct rig *rig, const char *request, char head[HEAD_SIZE]);
/* Opens a WebSocket, with some more header lines. */
twill_io *hand_open(const struct rig *rig, const char *lines);
/* Returns the size of the masked frame, which needs up to 14 bytes more than its payload. */
size_t hand_format(uint8_t *frame, unsigned first_byte, const void *payload, size_t size);
void hand_send(twill_io *io, unsigned first_byte, const void *payload, size_t size);
/* Reads a frame with no mask, and returns its first byte. *size is the room, and then the size. */
unsigned hand_receive(twill_io *io, void *payload, size_t *size);
void hand_expect(twill_io *io, unsigned first_byte, const void *payload, size_t size);
/* Expects a close with that code and then the end, and closes io. */
void hand_expect_close(twill_io *io, int code);

/* Bytes that do not compress, to be freed. */
char *rig_noise(size_t size);
void rig_expect(twill_websocket *ws, int type, const void *data, size_t size);

#endif
