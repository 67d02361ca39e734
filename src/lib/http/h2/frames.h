/* What a session does as nghttp2 reports each frame. */
#ifndef TWILL_HTTP_H2_FRAMES_H
#define TWILL_HTTP_H2_FRAMES_H

#include <nghttp2/nghttp2.h>

/* The callbacks take a struct h2_session as their argument. */
void h2_set_frame_callbacks(nghttp2_session_callbacks *callbacks);

#endif
