#include "lib/http/client/transport.h"

void client_abandon(twill_io *io)
{
    /* TLS waits for its output to arrive, unless the socket is set to close with a reset. */
    const int fd = twill_tls_ssl(io) ? twill_io_fd(io) : -ENOTSUP;
    const struct linger at_once = {.l_onoff = 1, .l_linger = 0};
    if (fd >= 0)
        (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    twill_io_abort(io);
    (void)twill_close(io);
}
