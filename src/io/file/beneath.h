/*
 * Opening a relative path that must end inside a folder, whatever links it meets and whatever is
 * renamed meanwhile. Neither name is empty. Both calls return a descriptor or an error.
 */
#ifndef TWILL_IO_FILE_BENEATH_H
#define TWILL_IO_FILE_BENEATH_H

#include <sys/types.h>

/* It may wait for the disk. A path that ends outside gives -EXDEV. */
int open_beneath(const char *folder, const char *path, int flags, mode_t mode);

/* It uses only cached names. After any error but -ENOENT or -ENOTDIR, open_beneath may succeed. */
int open_beneath_cached(const char *folder, const char *path, int flags);

#endif
