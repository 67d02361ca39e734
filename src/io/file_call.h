/* A system call on a file, with that call's own result, made so that it does not hold a worker. */
#ifndef TWILL_IO_FILE_CALL_H
#define TWILL_IO_FILE_CALL_H

#include "io/perform.h"

/* Linux cuts any call off at 2 GiB less a page, which is at least this. */
#define LONGEST_FILE_CALL ((ssize_t)0x7fff0000)

/*
 * The caller holds the handle. `ends` is its call if that needs the handle for nothing after this,
 * or NULL. A helper then detaches it, as the fiber may be paused or slow to run; but not after a
 * result of LONGEST_FILE_CALL or more.
 */
ssize_t file_call(twill_io *io, const struct operation *operation, struct io_call *ends,
                  twill_time deadline);

/* Hints that the next writes to the file will be synced too. */
void file_note_sync(twill_io *io);

/*
 * A read from the page cache alone. It may stop before the end of the file, and gives -EAGAIN if
 * not even the first byte is to be had at once.
 */
ssize_t file_read_cached(twill_io *io, const struct operation *read, twill_time deadline);

/*
 * How many of n > 0 bytes from an offset can be sent from the page cache: some, perhaps not all; 0
 * at the end of the file; or an error, which is -EAGAIN if the first cannot, or nobody can tell.
 */
ssize_t file_count_cached(twill_io *io, off_t at, size_t n, twill_time deadline);

/* -ETIMEDOUT is for the caller's deadline, so a network file system's or a device's is -EIO. */
static inline ssize_t file_result(ssize_t result)
{
    return result == -ETIMEDOUT ? -EIO : result;
}

#endif
