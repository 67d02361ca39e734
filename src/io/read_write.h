/* What the calls that move bytes have in common. Each of these needs its side's lock. */
#ifndef TWILL_IO_READ_WRITE_H
#define TWILL_IO_READ_WRITE_H

#include "io/call.h"

/* Delivers bytes that a transfer has left behind. There are some. */
ssize_t io_read_staged(twill_io *io, const struct iovec *vector, size_t count);

/* What cut the last write short, if this write is to report it; otherwise 0. */
int io_take_write_error(twill_io *io, twill_time deadline);

#endif
