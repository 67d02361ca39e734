/* An HTTP/1.1 connection after a 101, as a server or a client hands it to another protocol. */
#ifndef TWILL_HTTP_UPGRADE_H
#define TWILL_HTTP_UPGRADE_H

#include <twill/io.h>

#include "lib/http/buffer.h"

struct upgraded {
    twill_io *io;
    struct buffer unread; /* what came after the head; on the heap, and the receiver's to free */
};

#endif
