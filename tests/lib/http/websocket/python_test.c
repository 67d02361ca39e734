/* Both ends against python3-websockets, with each way to compress. */
#include <stdlib.h>

#include "rig.h"

#define PYTHON "/usr/bin/python3"

enum { PEER_SETTINGS = 6 }; /* the last of which is no compression */

static twill_process *start(const char *const argv[], twill_io **output)
{
    twill_process *process = NULL;
    CHECK_OK(twill_process_start(&process, argv, TWILL_PROCESS_OPTIONS(.output_pipe = output),
                                 TWILL_FOREVER));
    return process;
}

static void expect_success(twill_process *process)
{
    int status = -1;
    CHECK_OK(twill_process_wait(process, &status, TWILL_FOREVER));
    CHECK_EQ(status, 0);
    twill_process_free(process);
}

static int echo_until_enough(twill_websocket *ws)
{
    const char *reason;
    CHECK_OK(rig_echo(ws));
    CHECK_EQ(twill_websocket_close_code(ws, &reason), 4321);
    CHECK_TEXT(reason, "enough");
    return twill_websocket_close(ws);
}

static void pythons_client_is_served(void)
{
    for (int mode = TWILL_WEBSOCKET_DEFLATE; mode <= TWILL_WEBSOCKET_DEFLATE_HISTORY; mode++) {
        struct rig rig = {.talk = echo_until_enough,
                          .options =
                              TWILL_WEBSOCKET_OPTIONS(.protocols = "echo", .compression = mode)};
        rig_start(&rig);
        expect_success(start((const char *[]){PYTHON, PEER, "client", rig.url, NULL}, NULL));
        for (int i = 0; i < PEER_SETTINGS; i++)
            CHECK_OK(rig_result(&rig));
        rig_stop(&rig);
    }
}

static void converse(twill_websocket *ws)
{
    enum { PERIOD = 700, SIZE = 200 * PERIOD };
    char *const data = rig_noise(SIZE);
    for (size_t i = PERIOD; i < SIZE / 2; i++)
        data[i] = data[i - PERIOD];
    for (size_t size = 0; size <= SIZE; size = 3 * size + 1) {
        CHECK_OK(twill_websocket_send(ws, BINARY, data, size, TWILL_FOREVER));
        rig_expect(ws, BINARY, data, size);
    }
    free(data);
    CHECK_OK(twill_websocket_send(ws, TEXT | MORE, BYTES("caf\xc3"), TWILL_FOREVER));
    CHECK_OK(twill_websocket_ping(ws, BYTES("there?"), TWILL_FOREVER));
    CHECK_OK(twill_websocket_send(ws, CONTINUE | MORE, BYTES("\xa9"), TWILL_FOREVER));
    CHECK_OK(twill_websocket_send(ws, CONTINUE, NULL, 0, TWILL_FOREVER));
    rig_expect(ws, TEXT, BYTES("caf\xc3\xa9"));
}

static void pythons_server_is_understood(void)
{
    twill_http_client *client = NULL;
    CHECK_OK(twill_http_client_new(&client, NULL));
    for (int i = 0; i < PEER_SETTINGS; i++) {
        const char setting[] = {(char)('0' + i), '\0'};
        twill_io *output = NULL;
        twill_process *const peer =
            start((const char *[]){PYTHON, PEER, "server", setting, NULL}, &output);
        char url[64] = "";
        CHECK_GE(twill_read(output, url, sizeof url - 1, TWILL_FOREVER), 1);
        const int mode = i == 2 ? TWILL_WEBSOCKET_DEFLATE : TWILL_WEBSOCKET_DEFLATE_HISTORY;
        twill_websocket *ws = NULL;
        CHECK_OK(twill_websocket_connect(
            client, &ws, url, TWILL_WEBSOCKET_OPTIONS(.protocols = "x, echo", .compression = mode),
            TWILL_FOREVER));
        CHECK_TEXT(twill_websocket_protocol(ws), "echo");
        converse(ws);
        CHECK_OK(twill_websocket_close(ws));
        expect_success(peer);
        CHECK_OK(twill_close(output));
    }
    twill_http_client_free(client);
}

int main(void)
{
    const struct test tests[] = {
        FIBER_TEST(pythons_client_is_served, 2),
        FIBER_TEST(pythons_server_is_understood, 2),
    };
    return RUN_TESTS(tests);
}
