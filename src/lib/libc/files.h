/* Calls on files. One that is likely to wait for a device goes to a helper, and runs to its end. */
#ifndef TWILL_LIBC_FILES_H
#define TWILL_LIBC_FILES_H

#include "caller.h"

/* Makes `call`, which writes to fd. */
ssize_t file_write(int fd, struct system_call *call);

#endif
