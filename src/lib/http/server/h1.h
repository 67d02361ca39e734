/* The HTTP/1 side of a connection, from when input arrives until it is idle again. */
#ifndef TWILL_HTTP_SERVER_H1_H
#define TWILL_HTTP_SERVER_H1_H

#include "lib/http/h1/body.h"
#include "lib/http/server/h1_output.h"
#include "lib/http/server/lookout.h"
#include "lib/http/server/request.h"

/* A body that the handler leaves unread is dropped up to this size. A larger one ends the
 * connection. */
enum { H1_MOST_DROPPED = 1024 * 1024 };

#define H1_STATUS_LINE_START "HTTP/1.1 "

/* What the watcher goes by. In H1_AWAITS_CHUNK, the next thing to be sent is a chunk's size. */
enum h1_phase { H1_AWAITS_HEAD, H1_AWAITS_CHUNK, H1_SENDING, H1_ANSWERED };

/* It lives on the fiber's stack. */
struct h1_session {
    twill_http_request request;
    struct h1_head head;
    struct h1_body body;
    struct pace body_pace;

    struct connection *connection;
    struct buffer input;
    bool owes_continue;
    bool keeps_alive;
    bool is_chunked; /* these three are of the response */
    bool ends_by_close;
    bool is_flushed;

    /* The watcher shares these. It sets the last three under the lock. */
    twill_mutex lock;
    struct h1_output output;
    _Atomic(enum h1_phase) phase;
    bool is_endless;
    size_t probed;      /* bytes of the next status line that are sent already */
    bool is_slow;       /* so a response is not held back for the next */
    bool client_closed; /* its own side, at least */

    struct duty duty;
    bool is_on_duty;
    bool body_had_arrived;   /* when the duty began. If not, the watcher waits for... */
    twill_sem body_has_come; /* ...this, before it reads. */
    bool has_early_byte;     /* that the watcher read, of the next request */
    char early_byte;
};

static inline struct h1_session *h1_session_of(twill_http_request *request)
{
    return container_of(request, struct h1_session, request);
}

/* Whether it has said that this request is its last, and has sent all of it and no more. */
static inline bool h1_client_is_done(const struct h1_session *session)
{
    return !session->head.keeps_alive && h1_body_has_ended(&session->body) &&
           buffer_size(&session->input) == 0;
}

/* A twill_ready_fn: the function of a connection's fiber. */
int h1_serve(void *arg, int status);

extern const struct protocol h1_protocol;

/* These begin and end the session's duty. Off duty, only the session reads. Returns 0 or -ENOMEM.
 */
void h1_watch_begin(struct h1_session *session, bool body_has_arrived);
int h1_watch_end(struct h1_session *session);

#endif
