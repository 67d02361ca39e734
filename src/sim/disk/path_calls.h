/* The calls that take a path, with Linux's errors in Linux's order. None of them waits. */
#ifndef TWILL_SIM_DISK_PATH_CALLS_H
#define TWILL_SIM_DISK_PATH_CALLS_H

#include <fcntl.h>

#include "io/file_request.h"
#include "sim/disk/tree.h"

static inline bool open_only_reads(int flags)
{
    return (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
}

int path_serve(struct tree *tree, const struct file_request *request);

/* Finds, makes or empties the file, as open(2) does. The caller gets a reference. */
int path_open(struct inode **out, struct tree *tree, const char *path, int flags,
              const twill_open_options *options);

#endif
