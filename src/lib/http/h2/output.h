/* Getting a session's frames to the peer. Every call needs the session's lock. */
#ifndef TWILL_HTTP_H2_OUTPUT_H
#define TWILL_HTTP_H2_OUTPUT_H

#include "lib/http/h2/session.h"

/* Sends the frames that are ready, and never waits. A little may be held while it is corked. */
void h2_send(struct h2_session *session);

/* The same, whatever the cork. */
void h2_send_now(struct h2_session *session);

/* For the reader: waits for the writer, without the lock, or stops it if the session has failed. */
void h2_end_output(struct h2_session *session);

/* Whether a GOAWAY has left the session nothing more to do. */
static inline bool h2_is_spent(const struct h2_session *session)
{
    return !nghttp2_session_want_read(session->nghttp2) &&
           !nghttp2_session_want_write(session->nghttp2);
}

/* nghttp2's send_data_callback. */
int h2_gather_data(nghttp2_session *nghttp2, nghttp2_frame *frame, const uint8_t *header,
                   size_t size, nghttp2_data_source *source, void *arg);

#endif
