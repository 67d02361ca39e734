/* Reading an option of level SOL_SOCKET. */
#ifndef TWILL_IO_SOCKET_OPTION_H
#define TWILL_IO_SOCKET_OPTION_H

#include <sys/socket.h>

#include "os/system.h"

/* Returns the option's value, which is not negative, or an error. */
static inline int socket_option(int fd, int name)
{
    int value = 0;
    const int error =
        (int)SYSTEM(getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}));
    return error ? error : value;
}

#endif
