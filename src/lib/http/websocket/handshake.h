/* The headers of the opening handshake (RFC 6455, section 4). */
#ifndef TWILL_HTTP_WEBSOCKET_HANDSHAKE_H
#define TWILL_HTTP_WEBSOCKET_HANDSHAKE_H

#include <stdbool.h>
#include <stddef.h>

#define WS_VERSION "13"

/* In base64, and without the NUL that is written after each. */
enum { WS_KEY_LENGTH = 24, WS_PROOF_LENGTH = 28 };

/* Makes a Sec-WebSocket-Key. Returns 0 or -EIO. */
int ws_make_key(char *key);
bool ws_key_is_valid(const char *key);

/* Makes the Sec-WebSocket-Accept for a valid key. Returns 0 or -ENOMEM. */
int ws_make_proof(const char *key, char *proof);

/* Whether a list, which may be NULL, has the subprotocol. Letter case counts. */
bool ws_lists_protocol(const char *list, const char *name, size_t size);

/* Whether an Origin names the host and port that a Host does. */
bool ws_is_same_origin(const char *origin, const char *host, bool is_tls);

#endif
