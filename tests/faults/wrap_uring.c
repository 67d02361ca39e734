/* liburing makes its system calls itself, and returns their errors negated. */
#include <errno.h>
#include <liburing.h>

#include "inject.h"

WRAP(int, io_uring_queue_init_params,
     (unsigned depth, struct io_uring *ring, struct io_uring_params *params))
{
    if (pretence.deepest_ring != 0 && depth > pretence.deepest_ring)
        return -ENOMEM;
    if (inject_fails(CALL("io_uring_setup", ENOMEM, false, false)))
        return -errno;
    pretence.last_ring_depth = depth;
    return __real_io_uring_queue_init_params(depth, ring, params);
}

WRAP_PLAIN(int, io_uring_submit, (struct io_uring * ring), (ring), -errno, EAGAIN, true)
WRAP_PLAIN(int, io_uring_get_events, (struct io_uring * ring), (ring), -errno, EPERM, false)
