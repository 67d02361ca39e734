/*
 * One stream of a session: what has arrived, what waits to leave, and the flow control of both.
 * Every call needs the session's lock, and those that wait release it meanwhile.
 */
#ifndef TWILL_HTTP_H2_STREAM_H
#define TWILL_HTTP_H2_STREAM_H

#include "lib/http/fields.h"
#include "lib/http/h2/session.h"

/* Headers or trailers that have arrived. */
struct h2_fields {
    struct field_list list;
    size_t size;
    bool is_too_large; /* so some were dropped */
};

struct h2_stream {
    struct link link;
    struct h2_session *session;
    int32_t id;
    twill_time deadline; /* of every wait; 0 to go by the pace limits */
    twill_cond changed;
    unsigned waiters;
    bool is_closed;
    bool was_refused; /* the peer did not act on it */
    int error;        /* once it is closed: for whichever direction had not ended */

    struct arena arena; /* the reader allocates from it, until both lists are whole */
    struct h2_fields head;
    struct h2_fields trailers;
    bool has_head;
    bool has_received_end;
    struct buffer unread;
    size_t credited; /* of the unread bytes, those whose window has been given back */
    size_t window;
    size_t taken; /* since the window last grew */
    struct pace read_pace;

    /* The body goes on with `unsent`, and then with the bytes of a sender who waits. */
    struct buffer unsent;
    const char *loan;
    size_t loan_size;
    bool is_ending;
    const twill_http_field *ending_trailers;
    bool is_deferred; /* nghttp2 will not ask for data until it is told to */
    bool has_sent_head;
    bool has_sent_end;
    uint64_t data_sent;
    size_t partly_sent; /* of the bytes of a call that has failed */
    struct pace send_pace;
};

/* Counts a field, and returns whether to keep it. */
static inline bool h2_fields_admit(struct h2_fields *fields, size_t size, size_t limit)
{
    fields->size += size;
    fields->is_too_large = fields->size > limit;
    return !fields->is_too_large;
}

/* What a call on a closed stream gives. The close may be what cancelled the caller. */
static inline int h2_stream_failure(const struct h2_stream *stream)
{
    return twill_cancelled() ? -ECANCELED : stream->error;
}

static inline void h2_stream_notify(struct h2_stream *stream)
{
    if (stream->waiters == 0)
        return;
    stream->session->has_woken = true;
    twill_cond_broadcast(&stream->changed);
}

/* The caller then sets the id, and makes the stream nghttp2's user data for it. */
void h2_stream_init(struct h2_stream *stream, struct h2_session *session, struct arena arena);

/* Leaves the session, and frees what it holds. If it is still open, it queues a reset. */
void h2_stream_release(struct h2_stream *stream, uint32_t code);

/* These do nothing to a closed stream. The role may release the stream inside them. */
void h2_stream_close(struct h2_stream *stream, int error);
void h2_stream_reset(struct h2_stream *stream, uint32_t code, int error);

/* Waits for any change. Returns 0, -ETIMEDOUT, -ECANCELED or -EINTR. */
int h2_stream_wait(struct h2_stream *stream, twill_time deadline);

/*
 * The calls that wait for the peer fail with -ETIMEDOUT, -ECANCELED, -EINTR,
 * -ENOMEM or the stream's error.
 */

/* Reads up to n > 0 bytes, or returns 0 at the end; -EMSGSIZE if the trailers were too large. */
ssize_t h2_stream_read(struct h2_stream *stream, void *buf, size_t n);

/* Gives back the window of what is unread, so that the peer can go on. */
void h2_stream_credit_unread(struct h2_stream *stream);

/* It may buffer. These three reset the stream if they fail. */
int h2_stream_write(struct h2_stream *stream, const void *buf, size_t n);
/* Sends what is buffered, and then n >= 0 bytes from where they are. */
int h2_stream_send(struct h2_stream *stream, const void *buf, size_t n);
/* Sends n >= 0 bytes and the trailers, and waits until the session has them all. */
int h2_stream_finish(struct h2_stream *stream, const void *buf, size_t n,
                     const twill_http_field *trailers);

/* Lets what is buffered leave with the session's next write. */
void h2_stream_resume(struct h2_stream *stream);

/* For nghttp2 to take the stream's body from. */
nghttp2_data_provider h2_stream_provider(struct h2_stream *stream);

/* The session has taken so many bytes of `unsent` and of the loan. */
void h2_stream_note_sent(struct h2_stream *stream, size_t buffered, size_t lent);

#endif
