/* Open files and directories, and the calls on them. */
#ifndef TWILL_SIM_DISK_HANDLE_H
#define TWILL_SIM_DISK_HANDLE_H

#include "sim/disk/tree.h"

/* Opens a path, and adds the handle to a list. It does not wait. */
int handle_open(twill_io **out, struct tree *tree, struct list *handles, const char *path,
                int flags, const twill_open_options *options);

/* Each gives up its file and its lock, and gives -EBADF until it is closed or discarded. */
void handles_detach_all(struct list *handles);

#endif
