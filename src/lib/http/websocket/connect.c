/* The client's side of the opening handshake (RFC 6455, section 4.1). */
#include <stdio.h>
#include <string.h>

#include "lib/http/client/upgrade.h"
#include "lib/http/fields.h"
#include "lib/http/websocket/extension.h"
#include "lib/http/websocket/handshake.h"

/* With a stall_timeout, the same least rate as a server has by default. */
#define NS_PER_BYTE (TWILL_SEC / 256)

static int fail(const twill_websocket_options *options, int error, const char *why)
{
    if (options->why)
        (void)snprintf(options->why, options->why_size, "%s", why);
    return error;
}

static bool is_ours_to_send(const char *header)
{
    static const char prefix[] = "sec-websocket-";
    return span_is(header, strnlen(header, sizeof prefix - 1), prefix);
}

static int make_headers(struct field_list *list, struct arena *arena, const char *key,
                        const twill_websocket_options *options)
{
    const bool compresses = options->compression != TWILL_WEBSOCKET_UNCOMPRESSED;
    const twill_http_field ours[] = {
        {"Sec-WebSocket-Version", WS_VERSION},
        {"Sec-WebSocket-Key", key},
        {"Sec-WebSocket-Protocol", options->protocols},
        {"Sec-WebSocket-Extensions", compresses ? WS_DEFLATE_OFFER : NULL}};
    int error = 0;
    for (size_t i = 0; i < COUNT_OF(ours) && !error; i++)
        if (ours[i].value && *ours[i].value)
            error = field_list_add(list, arena, ours[i].name, ours[i].value);
    for (const twill_http_field *field = options->headers; field && field->name && !error; field++)
        error = !field->value || is_ours_to_send(field->name)
                    ? -EINVAL
                    : field_list_add(list, arena, field->name, field->value);
    return error;
}

static int send_request(twill_http_client *client, twill_http_response **response, const char *url,
                        const char *key, const twill_websocket_options *options,
                        twill_time deadline, struct upgraded *upgraded)
{
    struct arena arena = {0};
    struct field_list headers = {0};
    int error = make_headers(&headers, &arena, key, options);
    if (error == -EINVAL)
        (void)fail(options, error, "a header has no value, or is one of Sec-WebSocket-*");
    else if (error)
        (void)fail(options, error, twill_strerror(error));
    else
        error = client_upgrade(client, response, url, "websocket",
                               TWILL_HTTP_FETCH_OPTIONS(.headers = field_list_fields(&headers),
                                                        .why = options->why,
                                                        .why_size = options->why_size),
                               deadline, upgraded);
    arena_free(&arena);
    return error;
}

static int check_answer(twill_http_response *response, const char *key,
                        const twill_websocket_options *options, struct ws_terms *terms)
{
    const int status = twill_http_response_status(response);
    if (status != 101) {
        char why[64];
        (void)snprintf(why, sizeof why, "the server answered %d, not 101", status);
        return fail(options, status == 401 || status == 403 ? -EACCES : -EPROTO, why);
    }
    if (!list_has(twill_http_response_header(response, "connection"), "upgrade"))
        return fail(options, -EPROTO, "the server's Connection header lacks Upgrade");
    char expected[WS_PROOF_LENGTH + 1];
    if (ws_make_proof(key, expected) != 0)
        return fail(options, -ENOMEM, twill_strerror(-ENOMEM));
    const char *const proof = twill_http_response_header(response, "sec-websocket-accept");
    if (!proof || strcmp(proof, expected) != 0)
        return fail(options, -EPROTO, "the server's Sec-WebSocket-Accept is wrong");

    const char *const protocol = twill_http_response_header(response, "sec-websocket-protocol");
    if (protocol && !ws_lists_protocol(options->protocols, protocol, strlen(protocol)))
        return fail(options, -EPROTO, "the server chose a subprotocol that was not offered");
    terms->protocol = protocol ? protocol : "";

    const char *const answer = twill_http_response_header(response, "sec-websocket-extensions");
    if (!ws_take_answer(answer, options->compression == TWILL_WEBSOCKET_DEFLATE_HISTORY, terms) ||
        (terms->sending.bits > 0 && options->compression == TWILL_WEBSOCKET_UNCOMPRESSED))
        return fail(options, -EPROTO, "the server chose an extension that was not offered");
    return 0;
}

int twill_websocket_connect(twill_http_client *client, twill_websocket **out, const char *url,
                            const twill_websocket_options *options, twill_time deadline)
{
    if (out)
        *out = NULL;
    twill_websocket_options settings = {0};
    if (ws_read_options(&settings, options) != 0 || !client || !out || !url)
        return fail(&settings, -EINVAL, "an argument or an option is not valid");
    char key[WS_KEY_LENGTH + 1];
    if (ws_make_key(key) != 0)
        return fail(&settings, -EIO, "there are no random bytes");
    twill_http_response *response = NULL;
    struct upgraded upgraded = {.io = NULL};
    int error = send_request(client, &response, url, key, &settings, deadline, &upgraded);
    if (error)
        return error;

    struct ws_terms terms = {.is_client = true, .limits = {TWILL_FOREVER, NS_PER_BYTE}};
    error = check_answer(response, key, &settings, &terms);
    if (!error && !(*out = ws_new(&terms, &settings)))
        error = fail(&settings, -ENOMEM, twill_strerror(-ENOMEM));
    twill_http_response_free(response);
    if (!error) {
        ws_start(*out, &upgraded);
    } else if (upgraded.io) {
        buffer_free(&upgraded.unread);
        twill_io_abort(upgraded.io);
        (void)twill_close(upgraded.io);
    }
    return error;
}
