/* Agreeing on permessage-deflate (RFC 7692, section 7.1) in Sec-WebSocket-Extensions. */
#ifndef TWILL_HTTP_WEBSOCKET_EXTENSION_H
#define TWILL_HTTP_WEBSOCKET_EXTENSION_H

#include "lib/http/websocket/websocket.h"

#define WS_DEFLATE_OFFER "permessage-deflate; client_max_window_bits"

enum { WS_ANSWER_SIZE = 160 };

/*
 * For a server: takes the first of the offers that is valid, sets the windows in `terms`, and
 * writes the answer. False if there is none. `offers` may be NULL.
 */
bool ws_answer_offers(const char *offers, bool keeps_history, struct ws_terms *terms,
                      char answer[WS_ANSWER_SIZE]);

/* For a client: sets the windows in `terms`. False unless it answers WS_DEFLATE_OFFER. */
bool ws_take_answer(const char *answer, bool keeps_history, struct ws_terms *terms);

#endif
