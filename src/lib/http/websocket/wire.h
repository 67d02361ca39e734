/* Writing whole frames to a connection, for one caller at a time. */
#ifndef TWILL_HTTP_WEBSOCKET_WIRE_H
#define TWILL_HTTP_WEBSOCKET_WIRE_H

#include <stdatomic.h>

#include <twill/io.h>

#include "lib/http/pace.h"
#include "lib/http/websocket/encoder.h"

struct ws_wire {
    /* The owner sets these three, and zeroes the rest. */
    twill_io *io;
    struct pace_limits limits;
    struct ws_encoder encoder;

    struct pace pace;
    struct buffer backlog; /* the rest of a frame whose write was cut short */
    int failure;           /* after which nothing is written */
    atomic_uint progress;  /* writes that had to wait and then went on; anyone may read it */
};

static inline bool ws_is_cut_short(ssize_t result)
{
    return result == -ETIMEDOUT || result == -ECANCELED || result == -EINTR;
}

/* Writes the backlog. Returns 0, `failure`, or what cut the wait short. */
int ws_wire_flush(struct ws_wire *wire, twill_time deadline);

/*
 * After a flush that returned 0: writes a frame, and keeps as the backlog what it cannot wait for.
 * Returns 0, `failure`, or the encoder's error.
 */
int ws_wire_write(struct ws_wire *wire, unsigned first_byte, const void *data, size_t size,
                  twill_time deadline);

void ws_wire_free(struct ws_wire *wire);

#endif
