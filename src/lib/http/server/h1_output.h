/* What an HTTP/1 connection sends: buffered when small, and at the pace that the limits demand. */
#ifndef TWILL_HTTP_SERVER_H1_OUTPUT_H
#define TWILL_HTTP_SERVER_H1_OUTPUT_H

#include <twill/io.h>

#include "lib/http/buffer.h"
#include "lib/http/pace.h"

struct h1_output {
    twill_io *io;
    const struct pace_limits *limits;
    struct pace pace;
    struct buffer buffer;
    size_t partly_sent; /* of the n bytes of a call that has failed */
};

/* What the client can take at once goes even if the caller is cancelled. The rest stays buffered.
 */
int h1_output_flush(struct h1_output *output);

/* Adds n bytes and then the short text `tail`. After an error, some may be missing. */
int h1_output_write(struct h1_output *output, const void *bytes, size_t n, const char *tail,
                    bool flushes);

/* Sends what is buffered, and then n > 0 bytes of a file. After -ENOTSUP, none of those has gone.
 */
int h1_output_send_file(struct h1_output *output, twill_io *file, off_t at, size_t n);

/* Adds the connection's last bytes and flushes. A short response shares a packet with the close. */
int h1_output_write_last(struct h1_output *output, const void *bytes, size_t n);

#endif
