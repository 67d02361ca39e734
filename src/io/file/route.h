/* Takes a request to whoever serves it: a helper thread, or a simulated disk. */
#ifndef TWILL_IO_FILE_ROUTE_H
#define TWILL_IO_FILE_ROUTE_H

#include "io/file_request.h"

/* Each is a whole public call, and gives -EINVAL if the handle or the path is NULL. */
ssize_t route_to_file(twill_io *io, const struct file_request *request, twill_time deadline);
ssize_t route_to_path(const struct file_request *request, twill_time deadline);

#endif
