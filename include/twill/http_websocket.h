/*
 * WebSocket (RFC 6455) with permessage-deflate (RFC 7692), at both ends. Part of <twill/http.h>.
 *
 * One fiber or thread at a time may receive, beside any number that send. Pings are answered, and
 * the peer's close is noticed, only during a receive, so a connection that lasts needs a reader.
 */
#ifndef TWILL_HTTP_WEBSOCKET_H
#define TWILL_HTTP_WEBSOCKET_H

#include <twill/http_client.h>
#include <twill/http_request.h>

TWILL_BEGIN_DECLS

/** One end of a WebSocket connection. */
typedef struct twill_websocket twill_websocket;

/** The two types of message, and what twill_websocket_send needs to send one in fragments. */
enum {
    TWILL_WEBSOCKET_TEXT = 1,
    TWILL_WEBSOCKET_BINARY = 2,
    TWILL_WEBSOCKET_CONTINUE = 4,
    TWILL_WEBSOCKET_MORE = 8
};

/**
 * How to compress, if the peer agrees. By default each message is compressed on its own, so a
 * server holds no memory between messages. Keeping a history shrinks small messages that are alike.
 */
enum { TWILL_WEBSOCKET_DEFLATE, TWILL_WEBSOCKET_DEFLATE_HISTORY, TWILL_WEBSOCKET_UNCOMPRESSED };

/**
 * A connection's settings. Times are in ns, and TWILL_FOREVER turns one off. Write
 * TWILL_WEBSOCKET_OPTIONS(.protocols = "chat").
 */
typedef struct twill_websocket_options {
    size_t size;
    const char *protocols; /* subprotocols, best first, such as "v2.chat,v1.chat"; default none */
    /* A server's: origins to allow beside its own, such as "https://a.example", or "*" for all. */
    const char *origins;
    const twill_http_field *headers; /* a client's: a list to add to its request */
    size_t max_message;              /* bytes received, after decompression; default 16 MiB */
    int64_t compression;             /* default TWILL_WEBSOCKET_DEFLATE */
    int64_t ping_interval; /* silence before a ping, and then before giving up; default 30 s */
    int64_t stall_timeout; /* how far a frame may lag; default: the server's, or a client none */
    int64_t close_timeout; /* for the closing handshake; default 5 s */
    char *why; /* a client's: gets the cause if it cannot connect, cut to why_size bytes */
    size_t why_size;
} twill_websocket_options;
#define TWILL_WEBSOCKET_OPTIONS(...) TWILL_MAKE_OPTIONS(twill_websocket_options, __VA_ARGS__)

/**
 * In a handler: answers the request's handshake, with any headers that were added to the response.
 * `options` may be NULL. From now on twill_http_stop cancels the handler. If the handler returns
 * without twill_websocket_close, that is done for it, with the code 1011 after an error.
 *
 * It refuses a request by itself, with a response that names the cause, and then gives -EPROTO (400
 * or 426), -EACCES for another site's Origin (403), or -ENOTSUP over HTTP/2 (400). It also fails
 * with -EINVAL, and as twill_http_respond does.
 */
TWILL_API int twill_websocket_accept(twill_http_request *request, twill_websocket **out,
                                     const twill_websocket_options *options);

/**
 * Connects to a ws or wss URL with the client's TLS settings, and follows no redirect. `options`
 * may be NULL. The deadline covers only the handshake, and the connection may outlive the client.
 *
 * It fails as twill_http_fetch does, with -EACCES if the server answers 401 or 403, and with
 * -EPROTO for any other answer that is not a valid handshake. *out is then NULL.
 */
TWILL_API int twill_websocket_connect(twill_http_client *client, twill_websocket **out,
                                      const char *url, const twill_websocket_options *options,
                                      twill_time deadline);

/**
 * Waits for a whole message, and returns its type, or 0 once the peer has closed. The data has a
 * NUL after it, and lasts until the next receive or the close. Text is valid UTF-8.
 *
 * After -ETIMEDOUT, -ECANCELED or -EINTR nothing is lost. Other errors end the connection, and
 * last: -EPROTO, -EILSEQ for bad UTF-8 or compressed data, -EMSGSIZE past max_message, -ENOMEM,
 * -ECONNRESET if the peer left with no close, -ECONNABORTED if it stalled or fell silent, or the
 * transport's.
 */
TWILL_API int twill_websocket_receive(twill_websocket *ws, const char **data, size_t *size,
                                      twill_time deadline);

/**
 * Sends a message of a type. To send it in fragments, add TWILL_WEBSOCKET_MORE to all but the last,
 * and give TWILL_WEBSOCKET_CONTINUE as the type of all but the first. Other messages wait
 * meanwhile.
 *
 * It takes all of the data or none. If its wait is cut short part-way, it returns 0, and a copy of
 * the rest leaves in the background, or on a plain thread during later calls.
 *
 * After -ETIMEDOUT, -ECANCELED, -EINTR, -EINVAL, or -EILSEQ for text that is not UTF-8, nothing was
 * sent. It also fails with -EPIPE once either end has begun to close, -ECONNABORTED if the peer
 * reads too slowly, -ENOMEM, or the transport's error.
 */
TWILL_API int twill_websocket_send(twill_websocket *ws, int type, const void *data, size_t size,
                                   twill_time deadline);

/**
 * Sends a ping of up to 125 bytes, and does not wait for the answer. It fails as
 * twill_websocket_send does.
 */
TWILL_API int twill_websocket_ping(twill_websocket *ws, const void *data, size_t size,
                                   twill_time deadline);

/** Returns the subprotocol that the server chose, or "". */
TWILL_API const char *twill_websocket_protocol(const twill_websocket *ws);

/**
 * For the reader: returns the peer's close code, 1005 if it gave none, 1006 if the connection ended
 * otherwise, or 0 before a receive has met the end. Unless `reason` is NULL, *reason becomes the
 * peer's reason, or with 1006 the cause. It lasts as long as ws.
 */
TWILL_API int twill_websocket_close_code(const twill_websocket *ws, const char **reason);

/**
 * Begins the closing handshake, and does not wait. The reader gets what the peer has already sent,
 * and then the end, within close_timeout. `reason` is NULL or up to 123 bytes of UTF-8.
 *
 * Returns 0, -EPIPE if either end has begun to close, or -EINVAL for a bad reason or a code outside
 * 1000 to 1003, 1007 to 1014 and 3000 to 4999.
 */
TWILL_API int twill_websocket_shutdown(twill_websocket *ws, int code, const char *reason);

/**
 * Completes the closing handshake, dropping any messages that still arrive, and always frees. No
 * other call on ws may be under way. NULL is allowed.
 *
 * If the handshake has not begun, the code is 1000, or 1001 in a cancelled fiber. It waits for at
 * most close_timeout, and in a cancelled fiber at most 1 s.
 *
 * Returns 0 if both ends sent their close, and otherwise the error that ended the connection.
 */
TWILL_API int twill_websocket_close(twill_websocket *ws);

TWILL_END_DECLS

#endif
