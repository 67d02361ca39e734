/*
 * Which parts of files were in the page cache a moment ago. Asking the kernel costs a tenth of
 * sending 64 KiB, and pages that have just been read are the last that it evicts. A wrong answer
 * only makes a worker wait for the disk.
 */
#ifndef TWILL_IO_WARM_FILES_H
#define TWILL_IO_WARM_FILES_H

#include <sys/stat.h>

#include "io/handle.h"

/* For a new handle, so that it shares what is known with others on that version of the file. */
void warm_files_identify(twill_io *io, const struct stat *status);

/* For fibers on workers. They do nothing for a handle that was not identified. */
bool warm_files_has(const twill_io *io, off_t at, size_t n);
void warm_files_add(const twill_io *io, off_t at, size_t n);

#endif
