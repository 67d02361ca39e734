/*
 * An HTTP/2 connection, as both ends have it. nghttp2 keeps the protocol's state, and does no I/O.
 *
 * One lock covers the session and its streams. Nobody waits for the peer while holding it.
 *
 * - The reader is the only fiber that reads. Between reads it has no stack and no buffer.
 * - Whoever has made frames writes them, without waiting. What the peer does not take at once goes
 *   to a writer fiber, which lasts until all is sent. So cancelling a stream cannot tear a frame.
 * - When a read has given streams work, the reader corks the session until each has had a turn.
 * What they send meanwhile leaves in one write.
 *
 * Every call here needs the lock, unless it says otherwise.
 */
#ifndef TWILL_HTTP_H2_SESSION_H
#define TWILL_HTTP_H2_SESSION_H

#include <nghttp2/nghttp2.h>

#include <twill.h>

#include "lib/http/buffer.h"
#include "lib/http/list.h"
#include "lib/http/pace.h"

struct h2_session;
struct h2_stream;

/* From `review`: close the connection; or leave it open, with no reader. */
#define H2_CLOSE ((twill_time)-1)
#define H2_REST ((twill_time)-2)

/* What differs between a server and a client. */
struct h2_role {
    bool is_server;
    uint32_t first_window; /* of each stream */

    /* These run inside nghttp2. Those with a result give 0 or -ENOMEM. */
    int (*begin_stream)(struct h2_session *session, int32_t id); /* only a server's */
    int (*take_pseudo_field)(struct h2_stream *stream, const char *name, const char *value,
                             size_t size);
    void (*take_head)(struct h2_stream *stream);
    void (*take_control_frame)(struct h2_session *session, const nghttp2_frame *frame);
    /* May be NULL. Nothing more can pass on the stream; this may release it. */
    void (*stream_closed)(struct h2_stream *stream);

    /* May be NULL. A sender is about to wait, unless this gives it an error. */
    int (*sender_waits)(struct h2_stream *stream);

    /* The reader calls these. The first follows each read, and may be NULL. */
    void (*dispatch)(struct h2_session *session);
    /* Returns the deadline of the reader's next wait, H2_CLOSE or H2_REST. */
    twill_time (*review)(struct h2_session *session);
    /* May be NULL. The reader is cancelled, and the session fails once this returns. */
    void (*take_leave)(struct h2_session *session);
    /* Called last, when no stream is open and there is no writer. It releases the lock. */
    void (*end)(struct h2_session *session);
};

struct h2_session {
    /* The role sets these, and zeroes the rest. */
    const struct h2_role *role;
    twill_io *io;
    twill_fiber *reader; /* while it is NULL, no writer is started */
    twill_runtime *runtime;
    struct pace_limits pace_limits;
    size_t max_headers;
    size_t max_streams;

    twill_mutex lock;
    nghttp2_session *nghttp2;
    int error;    /* once set, nothing more is sent */
    bool is_lost; /* at its end: the error came first, so the peer may lack some output */
    struct link streams;
    size_t window_lent; /* by how much the streams' windows have grown, in all */

    twill_cond progress; /* for the reader: the writer has sent more, or none is unstarted */
    bool reader_waits;
    bool last_read_was_full;
    bool has_woken;   /* a fiber, since the reader last yielded */
    size_t unstarted; /* fibers that were started for streams, and have yet to run */

    /* The header block that is arriving. */
    bool block_continues;
    struct h2_stream *block_stream; /* NULL if it is being skipped */
    size_t block_cost;
    twill_time block_deadline; /* the role's; each new block zeroes it */

    bool is_corked;
    bool write_has_failed;
    bool has_writer; /* which then owns `output` */
    twill_fiber *writer;

    struct buffer output;
    struct h2_batch *batch; /* while frames are being gathered */
    uint64_t data_sent;
};

/* Needs no lock. Queues the first frames. Returns 0 or -ENOMEM; free the session either way. */
int h2_session_init(struct h2_session *session);
void h2_session_free(struct h2_session *session);

/* The reader's body, which takes the lock itself. The second is a twill_ready_fn. */
void h2_session_run(struct h2_session *session, const struct buffer *input);
int h2_session_resume(void *arg, int status);

/* Takes in one read, without waiting. Returns whether there was input. */
bool h2_session_receive(struct h2_session *session);

/* Makes the reader call `review` soon. */
void h2_session_wake(struct h2_session *session);

/* Makes the reader end the session. The first error counts. */
void h2_session_fail(struct h2_session *session, int error);

/* Takes the result of an nghttp2 call that queues a frame which the session cannot do without. */
static inline void h2_session_require(struct h2_session *session, int result)
{
    if (result < NGHTTP2_ERR_FATAL)
        h2_session_fail(session, -ENOMEM);
}

/* Tells the peer that no later stream of its own will be served. */
static inline void h2_session_go_away(struct h2_session *session, uint32_t code)
{
    const int32_t last = nghttp2_session_get_last_proc_stream_id(session->nghttp2);
    h2_session_require(session, nghttp2_submit_goaway(session->nghttp2, 0, last, code, NULL, 0));
}

#endif
