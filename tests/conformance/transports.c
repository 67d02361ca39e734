#include "transports.h"

struct stream connect_through(const char *address)
{
    twill_io *listener = NULL;
    char bound[TWILL_ADDRESS_SIZE];
    CHECK_OK(twill_listen(&listener, address));
    CHECK_OK(twill_io_local_address(listener, bound, sizeof bound));
    struct stream stream = {.writer = dial(bound)};
    CHECK_OK(twill_accept(listener, &stream.reader, TWILL_FOREVER));
    CHECK_OK(twill_close(listener));
    return stream;
}

/* Left to itself, the kernel would hold megabytes. */
static void limit_buffers(const twill_io *io)
{
    const int fd = twill_io_fd(io);
    const int size = MORE_THAN_FITS / 8;
    if (fd < 0)
        return;
    CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size));
    CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size));
}

struct stream open_tcp(void)
{
    const struct stream stream = connect_through("127.0.0.1:0");
    limit_buffers(stream.writer);
    limit_buffers(stream.reader);
    return stream;
}

struct stream open_socketpair(void)
{
    struct stream stream = {0};
    make_linked_handles(&stream.writer, &stream.reader);
    limit_buffers(stream.writer);
    limit_buffers(stream.reader);
    return stream;
}
