/* The server's end of HTTP/2: h2.c runs the connection, and h2_request.c each request. */
#ifndef TWILL_HTTP_SERVER_H2_H
#define TWILL_HTTP_SERVER_H2_H

#include "lib/http/h2/stream.h"
#include "lib/http/server/connection.h"

enum h2_stop { H2_SERVING, H2_WARNED, H2_GONE_AWAY };

/* The session's lock covers all of this, and its streams' records. */
struct h2_server {
    struct h2_session session;
    struct connection *connection;
    struct link queue; /* requests whose handlers have yet to be started */
    size_t running;    /* handlers that have not returned, even if their streams are closed */
    bool has_settings;
    bool is_stopping;
    bool is_leaving; /* the reader waits for the last words of cancelled handlers */
    enum h2_stop stop;
    twill_time warning_deadline;
    twill_time idle_deadline; /* 0 until the connection is next seen idle */
};

struct h2_served {
    struct h2_stream stream;
    struct link in_queue;
    bool is_started;
    bool has_run;
    bool is_answered; /* though the end of the response may be held back */
    bool cancels_on_stop;
    twill_fiber *fiber; /* NULL once the connection's fiber has taken it to join */
    const char *method;
    const char *target;
    const char *authority;
    bool has_long_target;
    bool has_body;
    void *words[64]; /* the arena's start */
};

static inline struct h2_server *h2_server_of(struct h2_session *session)
{
    return container_of(session, struct h2_server, session);
}

/* Answers a request whose head has arrived. Returns whether the response was finished. No lock. */
bool h2_answer(struct h2_served *served);

#endif
