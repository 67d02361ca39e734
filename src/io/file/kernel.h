/* The system calls behind each request, but for reads and writes: see io/file_call.h for those. */
#ifndef TWILL_IO_FILE_KERNEL_H
#define TWILL_IO_FILE_KERNEL_H

#include "io/file_request.h"

/* It blocks its thread. A PATH_ request ignores fd, and PATH_LIST also finishes the listing. */
ssize_t kernel_serve(int fd, const struct file_request *request);

#endif
