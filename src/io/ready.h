/* Asking whether a call on a handle would get anywhere, without making it. Nothing switches. */
#ifndef TWILL_IO_READY_H
#define TWILL_IO_READY_H

#include "io/handle.h"

enum { IO_NOT_READY = 1 };

/* These return 0 if it would, IO_NOT_READY, or an error. */
int io_check_descriptor(struct pollfd *entry);

/*
 * For TWILL_READABLE or TWILL_WRITABLE, on a handle that the caller holds. `is_drained` says that
 * the kernel need not be asked, as the caller is going to wait for the next edge.
 */
int io_check_handle(const twill_io *io, int op, bool is_drained);

#endif
