/* A connection after its opening handshake, which is the same at both ends but for the masks. */
#ifndef TWILL_HTTP_WEBSOCKET_WEBSOCKET_H
#define TWILL_HTTP_WEBSOCKET_WEBSOCKET_H

#include <twill/http_websocket.h>

#include "lib/http/upgrade.h"
#include "lib/http/websocket/decoder.h"
#include "lib/http/websocket/sender.h"

/* Only the reader uses this. */
struct ws_receiver {
    struct ws_decoder decoder;
    struct buffer unread;
    struct pace pace;  /* of the frame under way */
    twill_time alarm;  /* when silence calls for a ping, or for giving up; 0 after any input */
    bool has_pinged;   /* in this silence */
    unsigned progress; /* the wire's, at that ping */
    atomic_int code;   /* as twill_websocket_close_code; the close timer reads it too */
    int error;         /* with WS_ABNORMAL */
    const char *reason;
};

struct twill_websocket {
    twill_io *io;
    bool is_client;           /* and so the owner of `io` */
    twill_websocket **holder; /* set to NULL by the close, unless it is NULL */
    int64_t ping_interval;
    int64_t close_timeout;
    _Atomic twill_time close_deadline; /* TWILL_FOREVER until this end begins to close */
    twill_fiber *close_timer;
    struct ws_receiver receiver;
    struct ws_sender sender;
    char protocol[];
};

/* What an opening handshake settled. */
struct ws_terms {
    bool is_client;
    const char *protocol; /* not NULL */
    struct ws_window sending;
    struct ws_window receiving;
    struct pace_limits limits; /* unless the options have a stall_timeout */
};

/* Copies and checks a caller's options, and fills in the defaults. Returns 0 or -EINVAL. */
int ws_read_options(twill_websocket_options *options, const twill_websocket_options *given);

/* NULL if there is no memory. Until it has been started, http_free frees it. */
twill_websocket *ws_new(const struct ws_terms *terms, const twill_websocket_options *options);
void ws_start(twill_websocket *ws, const struct upgraded *upgraded);

/* Posts a close, unless one has been, and returns whether it did. WS_NO_CODE sends no payload. */
bool ws_post_close(twill_websocket *ws, int code, const char *reason);

/* twill_websocket_close, with the code to send. WS_GOING_AWAY stands for a cancelled fiber. */
int ws_close(twill_websocket *ws, int code);

#endif
