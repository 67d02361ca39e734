/* Making a handle for a descriptor that exists. Nothing about the descriptor is changed. */
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "io/environment.h"
#include "io/handle.h"
#include "io/socket_option.h"

/* Returns an io_kind or an error. */
static int kind_of(int fd, mode_t mode)
{
    if (S_ISREG(mode) || S_ISBLK(mode) || S_ISDIR(mode))
        return IO_FILE;
    const int flags = (int)SYSTEM(fcntl(fd, F_GETFL));
    if (flags < 0 || (flags & O_PATH))
        return flags < 0 ? flags : IO_FILE;
    if (!S_ISSOCK(mode))
        return S_ISFIFO(mode) ? IO_PIPE : IO_DEVICE;
    const int type = socket_option(fd, SO_TYPE);
    if (type != SOCK_STREAM)
        return type < 0 ? type : IO_DATAGRAM;
    const int protocol = socket_option(fd, SO_PROTOCOL);
    if (protocol != IPPROTO_TCP)
        return protocol < 0 ? protocol : IO_STREAM;
    return IO_TCP;
}

/* /dev/null, zero, full and urandom, whose numbers are fixed. */
static bool never_waits(const struct stat *status)
{
    const dev_t device = status->st_rdev;
    return S_ISCHR(status->st_mode) && (device == makedev(1, 3) || device == makedev(1, 5) ||
                                        device == makedev(1, 7) || device == makedev(1, 9));
}

static int adopt(twill_io **out, int fd, bool is_own, struct stat *status)
{
    int error = (int)SYSTEM(fstat(fd, status));
    const int kind = error ? error : kind_of(fd, status->st_mode);
    twill_io *io;
    if ((error = kind < 0 ? kind : io_new(&io, fd, (enum io_kind)kind)))
        return error;
    io->never_waits = never_waits(status);
    store_relaxed(&io->is_shared, !is_own);
    /* An epoll set may still have it from an earlier handle, and not report its end again. */
    store_relaxed(&io->readiness->reads_stop_early, true);
    *out = io;
    return 0;
}

int io_adopt_own(twill_io **out, int fd, struct stat *status)
{
    return adopt(out, fd, true, status ? status : &(struct stat){0});
}

int twill_io_adopt(twill_io **out, int fd)
{
    if (!out)
        return -EINVAL;
    return io_environment()->hides_kernel ? -ENOTSUP : adopt(out, fd, false, &(struct stat){0});
}
