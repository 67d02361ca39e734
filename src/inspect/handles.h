/* What the handles that fibers wait on are connected to, as text. It costs I/O calls nothing. */
#ifndef TWILL_INSPECT_HANDLES_H
#define TWILL_INSPECT_HANDLES_H

#include <twill/io.h>

#include "inspect/snapshot.h"

/* Each adds to the waiter's line, or adds nothing if that fiber has moved on. */

/* As in ` (fd 7, local 127.0.0.1:80, peer 127.0.0.1:4242)`. The handle may be gone. */
void handle_describe(struct text *text, const twill_io *io, const struct snapshot *waiter);
/* As in ` to 127.0.0.1:80`, for a WAIT_CONNECT. */
void handle_describe_connect(struct text *text, const struct snapshot *waiter);

#endif
